"""The cells and notes that several tables share."""

from collections.abc import Callable, Iterable, Sequence

from omrl_core.report.series import on_other_data
from omrl_core.report.statistics import Array, Estimate
from omrl_core.report.study import Cell, Comparison, Study
from omrl_core.report.table import Value, with_best
from omrl_core.report.wording import counted, span

SHARED = "An average compares algorithms only on the families that all of them have results for."
CAPPED = (
    "A capped mean holds each family's score between −1 and 1, the expert's, so that a family "
    "with a weak expert does not outweigh the others."
)
GIVEN = {"context": "Context", "episodes": "Episodes", "context_size": "Context size"}
SIZE = (
    "Episodes counts all that are run in a test task, the scored one included, and context size "
    "the transitions given or collected before that one."
)


def described(study: Study, cells: Sequence[Cell], series: str) -> list[Value]:
    """The columns Algorithm and those of GIVEN."""
    return [series, *(span(study.values(column, cells, [series])) or None for column in GIVEN)]


def mean_of(cells: Sequence[Cell], metric: str = "score") -> str:
    """The name of what `Study.average` gives."""
    capped = metric == "score" and len(cells) > 1
    return f"{'Capped mean' if capped else 'Mean'} of {counted(len(cells))}"


def best_of(study: Study, series: Sequence[str], values: Sequence[Value]) -> list[Value]:
    rivals = [place for place, name in enumerate(series) if not study.is_control(name)]
    return with_best(list(values), rivals)


def means(
    study: Study,
    comparison: Comparison,
    series: Sequence[str],
    metric: str,
    statistic: Callable[[Sequence[Array]], Estimate] | None = None,
) -> list[Value]:
    """Each series' average, by `Study.average` unless another statistic is given."""

    def average(name: str) -> Estimate | None:
        if statistic:
            return statistic(study.samples(comparison.cells, name, metric))
        return study.average(comparison.cells, name, metric)

    return best_of(study, series, [average(s) if s in comparison.series else None for s in series])


def contexts(study: Study, cells: Sequence[Cell], series: Sequence[str]) -> str:
    """A note on what each series was given in a test task."""
    alike: dict[str, list[str]] = {}
    for name in series:
        _, context, episodes, size = described(study, cells, name)
        given = [str(context), *[f"{episodes} episodes"] * (episodes != "1")]
        given += [f"{size} transitions"] * (size is not None and context != "none")
        alike.setdefault(", ".join(given), []).append(name)
    listed = "; ".join(f"{given} for {', '.join(names)}" for given, names in alike.items())
    return f"Context: {listed}."


def sharing(study: Study, cells: Sequence[Cell], comparisons: Iterable[Comparison]) -> list[str]:
    """Notes on which families each average leaves out."""
    notes = []
    for comparison in comparisons:
        used = [cell.family for cell in comparison.cells]
        left = [cell.family for cell in cells if cell not in comparison.cells]
        if left:
            verb, named = ("leaves out", left) if len(left) < len(used) else ("is of", used)
            average = f"The average over {counted(len(used))} ({cells[0].quality} data)"
            notes.append(f"{average} {verb} {', '.join(map(study.options.name, named))}.")
    return notes


def budgets(study: Study, comparisons: Iterable[Comparison]) -> list[str]:
    """A note on the conditions that differ between the families of one average."""
    columns: tuple[str, ...]
    columns = ("episodes", "train_steps", "transitions", "protocol", "collector", "data_seed")
    columns += ("data_preset",) * bool(len(on_other_data(study.runs)))
    differing = {
        column
        for comparison in comparisons
        for name in comparison.series
        for column in columns
        if len(set(study.values(column, comparison.cells, [name]))) > 1
    }
    note = f"Families within an average differ in: {span(differing)} (see the settings table)."
    return [note] if differing else []
