"""A table, and its Markdown and CSV forms."""

import csv
import io
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from omrl_core.report.csv_files import as_text
from omrl_core.report.papers.published import Published
from omrl_core.report.statistics import Estimate

MISSING = "–"
INTERVALS = "Brackets hold 95% intervals over training seeds."
BOLD = "Bold marks the highest mean, controls aside; it is no test of significance."
DASH = "A dash stands for what was not run or not recorded."


@dataclass(frozen=True)
class Best(Estimate):
    """The highest estimate of those that it is compared with. Shown in bold."""


Value = str | int | Estimate | Published | None


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    title: str
    columns: list[str]
    rows: list[list[Value]]
    notes: list[str] = field(default_factory=list)
    footer: list[list[Value]] = field(default_factory=list)  # averages, set off by a rule

    def kinds(self, column: int) -> set[type]:
        return {type(row[column]) for row in self.rows + self.footer}

    def explained(self) -> "Table":
        """With a note on the brackets, bold type and dashes that it really has."""
        values = [value for row in self.rows + self.footer for value in row]
        used = {
            INTERVALS: any(isinstance(v, Estimate) and v.low is not None for v in values),
            BOLD: any(isinstance(value, Best) for value in values),
            DASH: any(value is None for value in values),
        }
        key = " ".join(note for note, needed in used.items() if needed)
        return replace(self, notes=[note for note in (*self.notes, key) if note])

    def numeric(self) -> list[bool]:
        return [str not in self.kinds(column) for column in range(len(self.columns))]


def with_best(values: list[Value], rivals: Collection[int]) -> list[Value]:
    """The values, with the highest of those at the places `rivals` marked, as it is shown."""
    found = {i: v for i, v in enumerate(values) if i in rivals and isinstance(v, Estimate)}
    top = parts(max(found.values(), key=lambda v: v.value, default=None))[0]
    best = {i: Best(**vars(v)) for i, v in found.items() if parts(v)[0] == top and len(found) > 1}
    return [best.get(i, value) for i, value in enumerate(values)]


def parts(value: Value) -> tuple[str, str]:
    """A value as it is shown, and its interval."""
    if not isinstance(value, Estimate | Published):
        return MISSING if value is None else str(value), ""
    form = "z.1f" if abs(value.value) >= 100 else "z.2f"
    if isinstance(value, Published):
        interval = "" if value.half_width is None else f"± {value.half_width:{form}}"
    else:
        interval = "" if value.low is None else f"[{value.low:{form}}, {value.high:{form}}]"
    return f"{value.value:{form}}", interval


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_<>|&$~]|\](?=[(\[:])|^[#+>-])", r"\\\1", text)


def markdown(table: Table) -> str:
    def cell(value: Value) -> str:
        if isinstance(value, str):
            return markdown_text(value)
        shown, interval = parts(value)
        return f"{f'**{shown}**' if isinstance(value, Best) else shown} {interval}".strip()

    rows = [list(map(cell, table.columns))]
    rows += [list(map(cell, row)) for row in table.rows + table.footer]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    numeric = table.numeric()
    rows.insert(1, ["-" * (w - 1) + "-:"[right] for w, right in zip(widths, numeric, strict=True)])
    pads = [str.rjust if right else str.ljust for right in numeric]
    lines = [
        f"| {' | '.join(pad(c, w) for c, pad, w in zip(row, pads, widths, strict=True))} |"
        for row in rows
    ]
    blocks = [
        f"## {markdown_text(table.title)}",
        "\n".join(lines),
        *map(markdown_text, table.notes),
    ]
    return "\n\n".join(blocks) + "\n"


def comma_separated(table: Table) -> str:
    """The table with plain numbers: each interval takes columns of its own."""
    columns: list[list[str]] = []
    for place, title in enumerate(table.columns):
        values = [row[place] for row in table.rows + table.footer]
        kinds = table.kinds(place)
        extras = ["low", "high"] if kinds & {Estimate, Best} else []
        extras += ["half_width"] if Published in kinds else []
        columns.append([as_text(title), *(_plain(getattr(v, "value", v)) for v in values)])
        columns += [
            [as_text(f"{title} {extra}"), *(_plain(getattr(v, extra, None)) for v in values)]
            for extra in extras
        ]
    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows(zip(*columns, strict=True))
    return output.getvalue()


def _plain(value: object) -> str:
    if isinstance(value, float):
        return f"{round(value, 10):z.6g}"
    return "" if value is None else as_text(str(value))
