"""The tables of every report, whatever was run."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from omrl_core.report import published, statistics
from omrl_core.report.algorithms import CONTROLS
from omrl_core.report.outputs import slug
from omrl_core.report.statistics import Array, Estimate
from omrl_core.report.study import Cell, Comparison, Study, counted, span
from omrl_core.report.table import INTERVALS, Table, Value, with_best

MOST_PAIRED = 12
LEAST_GAP = 0.1
BOLD = "Bold marks the highest mean, controls aside; it is no test of significance."
SHARED = "An average compares algorithms only on the families that all of them have results for."


def best_of(study: Study, series: Sequence[str], values: list[Value]) -> list[Value]:
    rivals = [place for place, name in enumerate(series) if not study.is_control(name)]
    return with_best(values, rivals)


def means(
    study: Study,
    comparison: Comparison,
    series: Sequence[str],
    metric: str,
    statistic: Callable[[Sequence[Array]], Estimate] = statistics.mean,
) -> list[Value]:
    values: list[Value] = [
        statistic(study.samples(comparison.cells, name, metric))
        if name in comparison.series
        else None
        for name in series
    ]
    return best_of(study, series, values)


def contexts(study: Study, cells: Sequence[Cell], series: Sequence[str]) -> str:
    """A note on what each series was given in a test task."""
    alike: dict[str, list[str]] = {}
    for name in series:
        _, context, episodes = described(study, cells, name)
        given = f"{context}, {episodes} episodes" if episodes != "1" else str(context)
        alike.setdefault(given, []).append(name)
    listed = "; ".join(f"{given} for {', '.join(names)}" for given, names in alike.items())
    return f"Context: {listed}."


def sharing(study: Study, cells: Sequence[Cell], comparisons: Iterable[Comparison]) -> list[str]:
    """Notes on which families each average leaves out, and on the budgets that it spans."""
    notes = []
    for comparison in comparisons:
        used = [cell.family for cell in comparison.cells]
        left = [cell.family for cell in cells if cell not in comparison.cells]
        if left:
            verb, named = ("leaves out", left) if len(left) < len(used) else ("is of", used)
            average = f"The average over {counted(len(used))} ({cells[0].quality} data)"
            notes.append(f"{average} {verb} {', '.join(named)}.")
    return notes


def budgets(study: Study, comparisons: Iterable[Comparison]) -> list[str]:
    """A note on the conditions that differ between the families of one average."""
    differing = {
        column
        for comparison in comparisons
        for name in comparison.series
        for column in ("episodes", "train_steps", "transitions", "protocol")
        if len(set(study.values(column, comparison.cells, [name]))) > 1
    }
    note = f"Families within an average differ in: {span(differing)} (see the settings table)."
    return [note] if differing else []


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


def described(study: Study, cells: Sequence[Cell], series: str) -> list[Value]:
    """The columns Algorithm, Context and Episodes."""
    return [series, *(span(study.values(c, cells, [series])) for c in ("context", "episodes"))]


def aggregates(study: Study) -> Iterator[Table]:
    for scope, comparisons in study.scopes.items():
        if max(len(comparison.cells) for comparison in comparisons) < 2:
            continue
        rows: list[list[Value]] = []
        for c in comparisons:
            columns = [
                best_of(study, c.series, [statistic(study.samples(c.cells, s)) for s in c.series])
                for statistic in statistics.AGGREGATES.values()
            ]
            rows += [
                [*described(study, c.cells, name), len(c.cells), *values]
                for name, *values in zip(c.series, *columns, strict=True)
            ]
        cells = study.by_quality[comparisons[0].cells[0].quality]
        cells = [cell for cell in cells if cell.in_metaworld or "Meta-World" not in scope]
        notes = [
            "Brackets hold 95% stratified bootstrap intervals: seeds are resampled within each "
            "family. The capped mean limits each family's score to 1, so that beating a weak "
            f"expert does not outweigh other families. {BOLD}",
            f"{SHARED} Compare rows with the same number of families.",
            *sharing(study, cells, comparisons),
            *budgets(study, comparisons),
        ]
        titles = ["Algorithm", "Context", "Episodes", "Families", *statistics.AGGREGATES]
        yield Table(f"aggregates-{slug(scope)}", f"Aggregate scores, {scope}", titles, rows, notes)


def improvements(study: Study) -> Iterator[Table]:
    for scope, (widest, *_) in study.scopes.items():
        samples = {name: study.samples(widest.cells, name) for name in widest.series}
        series = sorted(samples, key=lambda name: -sum(x.mean() for x in samples[name]))
        if len(series) < 2 or len(widest.cells) < 2:
            continue
        series = series[:MOST_PAIRED]
        chance: dict[tuple[str, str], Estimate] = {}
        for place, a in enumerate(series):
            for b in series[place + 1 :]:
                chance[a, b] = p = statistics.improvement(samples[a], samples[b])
                chance[b, a] = Estimate(*(1 - x for x in (p.value, p.high, p.low) if x is not None))
        note = (
            "The chance that a run of the row's algorithm outscores a run of the column's, in one "
            f"of {counted(len(widest.cells), 'shared family', 'shared families')} picked at "
            "random. Ties count half. Brackets hold 95% stratified bootstrap intervals."
        )
        if len(samples) > len(series):
            note += f" Only the {MOST_PAIRED} algorithms with the highest mean are paired."
        rows: list[list[Value]] = [[a, *(chance.get((a, b)) for b in series)] for a in series]
        title = f"Probability of improvement, {scope}"
        yield Table(f"improvement-{slug(scope)}", title, ["Algorithm", *series], rows, [note])


def controls(study: Study) -> Iterator[Table]:
    """Each method between the policy that knows nothing of the task and the one that is told."""
    rows: list[list[Value]] = []
    for quality, cells in study.by_quality.items():
        for name in study.series:
            algo = study.algo[name]
            pair = [control + name.removeprefix(algo) for control in CONTROLS]
            pair = [s if s in study.algo else c for s, c in zip(pair, CONTROLS, strict=True)]
            trio = pair[0], name, pair[1]
            shared = [cell for cell in cells if all(len(study.sample(cell, s)) for s in trio)]
            if shared and algo not in CONTROLS:
                blind, own, oracle = (statistics.mean(study.samples(shared, s)) for s in trio)
                gap = oracle.value - blind.value
                closed = Estimate((own.value - blind.value) / gap) if gap >= LEAST_GAP else None
                rows.append([name, quality, len(shared), blind, own, oracle, closed])
    note = (
        "Mean scores on the families that an algorithm shares with both controls. blind is told "
        "nothing of the task and oracle is given its parameters. Gap closed is (algorithm − blind) "
        f"/ (oracle − blind), left out where oracle leads by less than {LEAST_GAP}."
    )
    titles = ["Algorithm", "Data", "Families", "blind", "Score", "oracle", "Gap closed"]
    yield Table("controls", "Each algorithm beside the controls", titles, rows, [note, INTERVALS])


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
