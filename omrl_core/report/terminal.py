"""The headline results as plain text, for the end of a run."""

from dataclasses import replace

from omrl_core.report import sets, summary_tables
from omrl_core.report.caveats import SEEN
from omrl_core.report.statistics import Estimate
from omrl_core.report.study import Study
from omrl_core.report.table import Table, Value, parts


def _cell(value: Value) -> str:
    shown = parts(value)[0]
    if isinstance(value, Estimate) and value.low is not None and value.high is not None:
        margin = max(value.high - value.value, value.value - value.low)
        return f"{shown} ±{margin:.{len(shown.partition('.')[2])}f}"
    return shown


def plain(table: Table) -> str:
    """A title and aligned columns. A heading's last word takes a second line if it is long."""
    columns, numeric = [], table.numeric()
    for place, title in enumerate(table.columns):
        cells = [_cell(row[place]) for row in table.rows]
        cut = len(title) > max(map(len, cells), default=0)
        breaks = [i for i, letter in enumerate(title) if letter == " " and cut]
        at = min(breaks, key=lambda i: max(i, len(title) - i), default=-1)
        cells = [title[: max(at, 0)], title[at + 1 :], *cells]
        pad = str.rjust if numeric[place] else str.ljust
        columns.append([pad(cell, max(map(len, cells))) for cell in cells])
    lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    spread = " (± reaches the far end of a 95% interval)" * any("±" in line for line in lines)
    return "\n".join([table.title + spread, *filter(None, lines)])


def headline(study: Study) -> str:
    if not study.cells:
        return "\n".join(["There are no scores.", *study.notes])
    (across,) = sets.tables(study)
    means = [row for row in across.rows if str(row[0]).startswith("Capped mean of")]
    table = replace(across, rows=means or across.rows)
    text = plain(table if table.rows else summary_tables.by_algorithm(study))
    return "\n".join([text, *(note for note in study.notes if note.startswith(SEEN))])
