"""The tables of every report, whatever was run: each family's results, and the settings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from omrl_core.report.caveats import SEEN
from omrl_core.report.outputs import slug
from omrl_core.report.papers.published import published
from omrl_core.report.series import on_other_data
from omrl_core.report.study import Cell, Study
from omrl_core.report.table import Table, Value
from omrl_core.report.table_parts import (
    CAPPED,
    GIVEN,
    SHARED,
    SIZE,
    best_of,
    budgets,
    contexts,
    described,
    mean_of,
    means,
    sharing,
)
from omrl_core.report.wording import set_name, span

MOST_COLUMNS = 8  # of families, where algorithms are the rows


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
            family = study.options.name(cell.family)
            rows.append([family, cell.quality, shown, *best_of(study, series, values)])
    footer: list[list[Value]] = []
    notes, used = [], []
    for quality, cells in study.by_quality.items():
        cells = [c for c in cells if any(len(study.sample(c, s, averaged)) for s in series)]
        if len(cells) > 1 and metric != "return":
            comparisons = study.comparisons(cells, series, averaged)
            notes += sharing(study, cells, comparisons)
            used += comparisons
            footer += [
                [mean_of(c.cells, averaged), quality, averaged, *means(study, c, series, averaged)]
                for c in comparisons
            ]
    general = [contexts(study, study.cells, series), *[SHARED] * bool(footer)]
    general += [CAPPED] * (averaged == "score" and any(len(c.cells) > 1 for c in used))
    notes = [*general, *notes, *budgets(study, used)]
    notes += [note for note in study.notes if note.startswith(SEEN) and study.seen()]
    return Table(name, title, ["Family", "Data", "Metric", *series], rows, notes, footer)


def title(study: Study) -> str:
    if (name := set_name(study.split, study.splits)) != "Test":
        return f"Results: {name if name.startswith('OOD') else name.lower()}"
    return "Results on test tasks" if study.seen() else "Results on held-out tasks"


def headline(study: Study) -> Table:
    name = "results" if study.split == study.splits[0] else f"results-{study.split}"
    return _by_family(study, name, title(study), None)


def by_algorithm(study: Study) -> Table:
    """Series down, each with what it was given, and the families and their means across."""
    columns: dict[str, list[Value]] = {}
    for cell in study.cells if len(study.cells) <= MOST_COLUMNS else ():
        values = [study.estimate(cell, name, study.metric(cell)) for name in study.series]
        columns[f"{study.title(cell)} {study.metric(cell)}"] = best_of(study, study.series, values)
    notes = [SIZE]
    for quality, cells in study.by_quality.items():
        for c in study.comparisons(cells) if len(cells) > 1 or not columns else ():
            heading = mean_of(c.cells) + f" ({quality})" * (len(study.by_quality) > 1)
            heading += "*" * sum(other.startswith(heading) for other in columns)
            columns[heading] = means(study, c, study.series, "score")
            notes += [*[CAPPED] * (len(c.cells) > 1), *sharing(study, cells, [c])]
    rows = [
        [*described(study, study.cells, name), *values]
        for name, *values in zip(study.series, *columns.values(), strict=True)
    ]
    titles = ["Algorithm", *GIVEN.values(), *columns]
    name = "algorithms" if study.split == study.splits[0] else f"algorithms-{study.split}"
    return Table(name, f"{title(study)}, by algorithm", titles, rows, list(dict.fromkeys(notes)))


def by_task_family(study: Study) -> Iterator[Table]:
    """A dataset that pools families, such as ML10, by the family of each test task."""
    scores = study.results.scores
    pooled = scores[(scores["task_family"] != "") & (scores["split"] == study.split)]
    for (family, quality), own in pooled.groupby(["family", "quality"]):
        cell = Cell(str(family), str(quality))
        if cell in study.cells:
            apart = replace(study.results, scores=own.assign(family=own["task_family"]))
            name, heading = f"families-{slug(str(cell))}", f"{study.title(cell)} by test family"
            yield _by_family(Study(apart, study.options), name, heading, study.metric(cell))


def single_metrics(study: Study) -> list[Table]:
    return [
        _by_family(study, "scores", "Normalised scores", "score"),
        _by_family(study, "returns", "Returns", "return"),
        _by_family(study, "success", "Success rates", "success"),
    ]


def settings(study: Study) -> Table:
    """What each series was given. Families that were treated alike share a row."""
    columns = GIVEN | {
        "preset": "Preset",
        **({"data_preset": "Data preset"} if len(on_other_data(study.runs)) else {}),
        "task_seed": "Task seed",
        "data_seed": "Data seed",
        "protocol": "Protocol",
        "collector": "Collector",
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
            [name, _families(study, cells), *(v or None for v in row)]
            for row, cells in alike.items()
        ]
    titles = ["Algorithm", "Families", *columns.values(), "Seeds", "Test tasks"]
    return Table("settings", "Settings of each algorithm", titles, rows, [SIZE])


def _families(study: Study, cells: Sequence[Cell]) -> str:
    ml1 = [cell for cell in cells if cell.in_metaworld and cell.quality == "expert"]
    if len(ml1) <= 4:
        return ", ".join(map(study.title, cells))
    others = [study.title(cell) for cell in cells if cell not in ml1]
    return ", ".join([*others, f"{len(ml1)} of Meta-World"])


def family(study: Study, cell: Cell) -> Table:
    """Everything about one family, for its section of the page."""
    series = study.series_in(cell)
    columns: dict[str, list[Value]] = {
        title: best_of(study, series, [study.estimate(cell, name, metric) for name in series])
        for title, metric in (("Return", "return"), ("Score", "score"), ("Success", "success"))
    }
    columns[f"Published {'score' if cell.in_metaworld else 'return'}"] = [
        None
        if "retro" in study.values("protocol", [cell], [name]) or not study.as_published
        else published(*cell, study.algo[name])
        for name in series
    ]
    columns = {title: values for title, values in columns.items() if any(values)}
    rows: list[list[Value]] = [
        [*described(study, [cell], name), study.seeds([cell], name), *values]
        for name, *values in zip(series, *columns.values(), strict=True)
    ]
    titles = ["Algorithm", *GIVEN.values(), "Seeds", *columns]
    return Table(slug(str(cell)), f"{cell.quality} data", titles, rows).explained()
