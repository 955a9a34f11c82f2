"""Task parameters as a table: from a spreadsheet, pandas, `np.savetxt` or a keyboard."""

import csv
import re
from pathlib import Path
from typing import Any

from omrl_core.errors import OmrlError

LABELS = {"", "#", "task", "task_id", "task_idx", "id", "idx", "index", "name", "file", "folder"}
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?", re.I)


def parse(path: Path, text: str) -> list[Any] | dict[Any, Any]:
    """A row per task; by label, if a column names or numbers the tasks."""
    header, rows = _split(path, text)
    used = sorted({i for row in rows.values() for i, cell in enumerate(row) if cell})
    labels = []
    if len(used) > 1 and header:
        labels = [i for i in used if _is_label(header[i])]
    elif len(used) > 1 and all(_number(row[0]) is None for row in rows.values()):
        labels = [0]
    entries: dict[Any, Any] = {}
    for line, row in rows.items():
        values = {i: _number(row[i]) for i in used if i not in labels}
        if bad := [i for i, value in values.items() if value is None]:
            raise OmrlError(
                f"{path}, line {line}: '{row[bad[0]][:60]}' in column {bad[0] + 1} is not a "
                "number. Keep the parameters, and at most a column named task, name or index."
            )
        label = row[labels[-1]].removesuffix(".0") if labels else line
        if label in entries:
            raise OmrlError(f"{path}, line {line}: task '{label}' is listed twice. Keep one.")
        entries[label] = list(values.values())
    return entries if labels else list(entries.values())


def _split(path: Path, text: str) -> tuple[list[str], dict[int, list[str]]]:
    """The header, if there is one, and rows of one width by line number."""
    text = re.sub(r"[\[\]]", "", text).replace("−", "-").replace("\xa0", " ")
    # Tuples lose their brackets. A lone (0.5) may be a spreadsheet's negative, and is refused.
    text = re.sub(r"\(([^()\n]*(?:, |\.\d*,|,-?\d*\.)[^()\n]*)\)", r"\1", text)
    lines = {n: line for n, line in enumerate(text.splitlines(), 1) if line.strip(' \t,;|"')}
    data = [n for n, line in lines.items() if not line.startswith("#")]
    # A title can hold any mark, so the delimiter is sought in the lines that start like data.
    shown = [n for n in data if re.match(r'[\s"+.-]*[0-9]', lines[n])] + data[-2:]
    sample = " ".join(lines[n].strip() for n in shown)
    delimiter = next((mark for mark in ";\t|," if mark in sample), " ")
    cells = {n: _cells(line, delimiter) for n, line in lines.items()}
    # Titles may come first. The header is the line before the numbers, or pandas' own: ,0,1
    numeric = (n for n in data if any(_number(cell) is not None for cell in cells[n]))
    first = next((n for n in numeric if cells[n][:2] != ["", "0"]), None)
    if first is None:
        raise OmrlError(f"{path} is empty of numbers. Give a row of them for each task.")
    rows = {n: cells[n] for n in data if n >= first}
    width = max(i + 1 for row in rows.values() for i, cell in enumerate(row) if cell)
    before = [n for n in lines if n < first]
    naming = [
        n for n in before if len(cells[n]) >= width and any(map(_is_label, filter(None, cells[n])))
    ]
    above = max(naming or before, default=None)  # a row of units may follow the header
    header = cells[above] if above else []
    if above in data and len(header) < width and delimiter == ",":
        raise OmrlError(
            f"{path}: its header has {len(header)} cells and its rows have {width}. Name every "
            "column, and write decimals with a point."
        )
    padded = {n: row + [""] * (width - len(row)) for n, row in rows.items()}
    return header if len(header) >= width else [], padded


def _is_label(title: str) -> bool:
    return re.sub(r"[\s-]+", "_", title.lower()) in LABELS


def _cells(line: str, delimiter: str) -> list[str]:
    split = next(csv.reader([line.strip(" #")], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in split]


def _number(cell: str) -> float | None:
    cell = cell.replace(",", ".")  # a comma that did not end the cell marks decimals
    return float(cell) if _NUMBER.fullmatch(cell) else None
