"""The tables of every report, whatever was run: each family's results, and the settings."""

from collections.abc import Sequence

from omrl_core.report import published
from omrl_core.report.outputs import slug
from omrl_core.report.study import Cell, Study, counted, span
from omrl_core.report.table import INTERVALS, Table, Value
from omrl_core.report.table_parts import (
    BOLD,
    SHARED,
    best_of,
    budgets,
    contexts,
    described,
    means,
    sharing,
)


def _by_family(study: Study, name: str, title: str, metric: str | None) -> Table:
    """Families down and series across. Without `metric`, each row shows its paper's."""
    averaged = metric or "score"
    series = [
        s
        for s in study.series
        if not metric or any(map(len, study.samples(study.cells, s, metric)))
    ]
    rows: list[list[Value]] = []
    for cell in study.cells:
        shown = metric or study.metric(cell)
        values: list[Value] = [study.estimate(cell, s, shown) for s in series]
        if any(values):
            rows.append([*cell, shown, *best_of(study, series, values)])
    footer: list[list[Value]] = []
    notes, used = [], []
    for quality, cells in study.by_quality.items():
        cells = [c for c in cells if any(len(study.sample(c, s, averaged)) for s in series)]
        if len(cells) > 1 and metric != "return":
            comparisons = study.comparisons(cells, series, averaged)
            notes += sharing(study, cells, comparisons)
            used += comparisons
            footer += [
                [
                    f"Mean of {counted(len(c.cells))}",
                    quality,
                    averaged,
                    *means(study, c, series, averaged),
                ]
                for c in comparisons
            ]
    general = [
        contexts(study, study.cells, series),
        f"{INTERVALS} {BOLD}",
        *[SHARED] * bool(footer),
    ]
    notes = [*general, *notes, *budgets(study, used)]
    return Table(name, title, ["Family", "Data", "Metric", *series], rows, notes, footer)


def headline(study: Study) -> Table:
    return _by_family(study, "results", "Results on held-out tasks", None)


def single_metrics(study: Study) -> list[Table]:
    return [
        _by_family(study, "scores", "Normalised scores", "score"),
        _by_family(study, "returns", "Returns", "return"),
        _by_family(study, "success", "Success rates", "success"),
    ]


def settings(study: Study) -> Table:
    """What each series was given. Families that were treated alike share a row."""
    columns = {
        "context": "Context",
        "episodes": "Episodes",
        "preset": "Preset",
        "task_seed": "Task seed",
        "protocol": "Protocol",
        "train_steps": "Training steps",
        "transitions": "Transitions per task",
    }
    rows: list[list[Value]] = []
    for name in study.series:
        alike: dict[tuple[str, ...], list[Cell]] = {}
        for cell in study.cells:
            if tasks := study.values("tasks", [cell], [name]):
                given = [span(study.values(column, [cell], [name])) for column in columns]
                sizes = study.seeds([cell], name), span(map(len, tasks))
                alike.setdefault((*given, *sizes), []).append(cell)
        rows += [
            [name, _families(cells), *(v or None for v in row)] for row, cells in alike.items()
        ]
    note = "Episodes counts every episode run in a test task, the scored one included."
    titles = ["Algorithm", "Families", *columns.values(), "Seeds", "Test tasks"]
    return Table("settings", "Settings of each algorithm", titles, rows, [note])


def _families(cells: Sequence[Cell]) -> str:
    ml1 = [cell for cell in cells if cell.in_metaworld and cell.quality == "expert"]
    if len(ml1) <= 4:
        return ", ".join(map(str, cells))
    return ", ".join(
        [*(str(cell) for cell in cells if cell not in ml1), f"{len(ml1)} of Meta-World"]
    )


def family(study: Study, cell: Cell) -> Table:
    """Everything about one family, for its section of the page."""
    series = study.series_in(cell)
    columns: dict[str, list[Value]] = {
        title: best_of(study, series, [study.estimate(cell, name, metric) for name in series])
        for title, metric in (("Return", "return"), ("Score", "score"), ("Success", "success"))
    }
    columns[f"Published {'score' if cell.in_metaworld else 'return'}"] = [
        None
        if "retro" in study.values("protocol", [cell], [name])
        else published.published(*cell, study.algo[name])
        for name in series
    ]
    columns = {title: values for title, values in columns.items() if any(values)}
    rows: list[list[Value]] = [
        [*described(study, [cell], name), study.seeds([cell], name), *values]
        for name, *values in zip(series, *columns.values(), strict=True)
    ]
    titles = ["Algorithm", "Context", "Episodes", "Seeds", *columns]
    return Table(slug(str(cell)), f"{cell.quality} data", titles, rows)
