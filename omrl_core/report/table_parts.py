"""The cells and notes that several tables share."""

from collections.abc import Callable, Iterable, Sequence

from omrl_core.report import statistics
from omrl_core.report.statistics import Array, Estimate
from omrl_core.report.study import Cell, Comparison, Study, counted, span
from omrl_core.report.table import Value, with_best

BOLD = "Bold marks the highest mean, controls aside; it is no test of significance."
SHARED = "An average compares algorithms only on the families that all of them have results for."


def described(study: Study, cells: Sequence[Cell], series: str) -> list[Value]:
    """The columns Algorithm, Context and Episodes."""
    return [series, *(span(study.values(c, cells, [series])) for c in ("context", "episodes"))]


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
