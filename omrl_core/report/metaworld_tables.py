"""Meta-World's families in groups: by what they hide, and by whether tuning saw them."""

from collections.abc import Iterator

from omrl_core.envs.metaworld_names import BY_GOAL, GOALS
from omrl_core.report import statistics
from omrl_core.report.study import Cell, Comparison, Study
from omrl_core.report.table import Table, Value
from omrl_core.report.table_parts import SHARED, contexts, means

TUNING = {
    *("reach", "push", "sweep", "pick-place", "peg-insert-side"),
    *("assembly", "box-close", "door-open", "stick-pull", "button-press"),
}
GROUPS = {
    "all": set(GOALS),
    **{goal: set(names) for goal, names in BY_GOAL.items()},
    "tuning": TUNING,
    "untuned": set(GOALS) - TUNING,
}
MEASURES = {
    "goals": ("Uncapped mean scores", "score", statistics.mean),
    "capped": ("Mean scores with each family capped at 1", "score", statistics.capped_mean),
    "success": ("Success rates", "success", None),
}
NOTE = (
    "hidden: the first observation does not tell the goal. visible: the object's position gives it "
    "away. constant: all tasks share one goal. Only the first kind needs the task to be inferred. "
    "tuning: the ten families on whose other tasks settings may be chosen. untuned: the rest."
)


def _averages(study: Study, cells: list[Cell], series: list[str], metric: str) -> list[Comparison]:
    """The whole group, and narrower averages for algorithms that ran on only part of it."""
    whole = [name for name in series if all(map(len, study.samples(cells, name, metric)))]
    narrower = [c for c in study.comparisons(cells, series, metric) if c.cells != cells]
    return [Comparison(cells, whole)] * bool(cells and whole) + narrower


def by_group(study: Study) -> Iterator[Table]:
    ml1 = [cell for cell in study.cells if cell.in_metaworld]
    if len({cell.family for cell in ml1}) < 2:
        return
    for name, (title, metric, statistic) in MEASURES.items():
        series = [s for s in study.series if any(map(len, study.samples(ml1, s, metric)))]
        rows: list[list[Value]] = [
            [label, quality, len(c.cells), *means(study, c, series, metric, statistic)]
            for quality, cells in study.by_quality.items()
            for label, group in GROUPS.items()
            for c in _averages(study, [x for x in cells if x.family in group], series, metric)
        ]
        notes = [NOTE, contexts(study, ml1, series), SHARED]
        titles = ["Goal", "Data", "Families", *series]
        yield Table(
            f"metaworld-{name}", f"Meta-World by group: {title.lower()}", titles, rows, notes
        )
