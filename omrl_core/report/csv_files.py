"""CSV files as the pipeline writes them and as spreadsheets save them."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from omrl_core.errors import OmrlError

MAX_BYTES = 100 * 2**20
HEADER_WITHIN = 30  # lines; a title or a `sep=;` line may come first

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—"}
_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,' ’\xa0\u202f])\d{3}(\1\d{3})*([.,]\d*)?")


class NoHeaderError(OmrlError):
    """The file does not have the columns that were asked for."""


def as_text(cell: str) -> str:
    """A cell that a spreadsheet will show and not evaluate. `text` undoes it."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def text(cell: str) -> str:
    cell = " ".join(unicodedata.normalize("NFC", cell).split())
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write(frame: pd.DataFrame, path: Path) -> None:
    """Write a frame so that names stay text in a spreadsheet and numbers read back exactly."""
    names = frame.select_dtypes(exclude="number")
    escaped = {str(c): names[c].map({v: as_text(v) for v in names[c].unique()}) for c in names}
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.assign(**escaped).to_csv(path, index=False, lineterminator="\n")


class Cells:
    """The named columns of some CSV files, as text, with the place that each row came from."""

    def __init__(self, paths: Iterable[Path], required: Sequence[str], optional: Sequence[str]):
        self.places: list[str] = []
        self.columns: dict[str, list[str]] = {name: [] for name in (*required, *optional)}
        for path in paths:
            self._add(path, required)

    def _add(self, path: Path, required: Sequence[str]) -> None:
        content = _content(path)
        start, delimiter, header = _header(path, content, required)
        if twice := [name for name in self.columns if header.count(name) > 1]:
            raise OmrlError(f"{path} has two columns named '{twice[0]}'. Keep one.")
        reader = csv.reader(
            islice(io.StringIO(content), start + 1, None), delimiter=delimiter, strict=True
        )
        least = 1 + max(header.index(name) for name in required)
        rows, file = [], str(path)
        try:
            for row in reader:
                if not "".join(row).strip():
                    continue
                place = f"{file}, line {start + 1 + reader.line_num}"
                if len(row) < least or "".join(row[len(header) :]).strip():
                    raise OmrlError(
                        f"{place} has {len(row)} cells and the header has {len(header)}. Remove "
                        f"the line if it is no result, or quote cells that hold '{delimiter}'."
                    )
                rows.append(row + [""] * (len(header) - len(row)))
                self.places.append(place)
        except csv.Error as error:
            line = start + 1 + reader.line_num
            raise OmrlError(f"{path}, line {line}: {error}. Check its quotation marks.") from None
        found = dict(zip(header, zip(*rows, strict=False), strict=False))
        for name, column in self.columns.items():
            column.extend(found.get(name, [""] * len(rows)))

    def frame(self, texts: Mapping[str, Callable[[str], str]]) -> pd.DataFrame:
        """The rows, indexed by place. Columns in `texts` are tidied and the rest are numbers."""
        distinct = {name: dict.fromkeys(column) for name, column in self.columns.items()}
        mark = _decimal_mark(c for name in distinct if name not in texts for c in distinct[name])
        data = {}
        for name, column in self.columns.items():
            values: dict[str, Any] = distinct[name]
            for cell in values:
                try:
                    values[cell] = texts[name](text(cell)) if name in texts else _number(cell, mark)
                except ValueError as error:
                    place = self.places[column.index(cell)]
                    raise OmrlError(f"{place}: {name} is {cell[:60]!r}, {error}") from None
            cells = [values[cell] for cell in column]
            data[name] = pd.array(cells, dtype="str") if name in texts else np.array(cells, float)
        return pd.DataFrame(data, index=pd.Index(self.places, dtype="str"))


def _content(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise OmrlError(f"{path} is over the limit of {MAX_BYTES >> 20} MB. Split it.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise OmrlError(f"Cannot read {path}: {error.strerror}. Give a CSV file.") from None
    except UnicodeDecodeError:
        raise OmrlError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None


def _header(path: Path, content: str, required: Sequence[str]) -> tuple[int, str, list[str]]:
    """The header's line, the delimiter and the column names."""
    lacking = list(required)
    for number, line in enumerate(islice(io.StringIO(content), HEADER_WITHIN)):
        for delimiter in ",;\t|":
            cells = line.lower().split(delimiter) if '"' not in line else _split(line, delimiter)
            names = [re.sub(r"[\s-]+", "_", cell.strip()) for cell in cells]
            absent = [name for name in required if name not in names]
            if not absent:
                return number, delimiter, names
            lacking = min(lacking, absent, key=len)
    raise NoHeaderError(
        f"{path} has no column {', '.join(map(repr, lacking))}. "
        f"It needs a header row with: {', '.join(required)}."
    )


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:10_000].lower()], delimiter=delimiter, skipinitialspace=True))


def _decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of the first number that can be read only one way, as 0,5 can and 1,234 cannot."""
    for cell in cells:
        cell = cell.strip().replace("−", "-")
        last = re.search(r"([.,])\d+([eE][+-]?\d+)?$", cell)
        if last and cell.count(last[1]) == 1 and not _EITHER_WAY.fullmatch(cell):
            return last[1]
    return None


def _number(cell: str, mark: str | None) -> float:
    cell = cell.strip().lower().replace("−", "-")
    if mark == "," or not _NUMBER.fullmatch(cell):
        if cell in _MISSING or cell in _TRUTH:
            return _TRUTH.get(cell, math.nan)
        if mark is None and _EITHER_WAY.fullmatch(cell):
            raise ValueError("whose comma may mark decimals or thousands. Use a decimal point.")
        if (grouped := _GROUPED.fullmatch(cell)) and grouped[1] != mark:
            cell = cell.replace(grouped[1], "")
        if {".": ",", ",": ".", None: ","}[mark] in cell and _NUMBER.match(cell):
            raise ValueError("but other numbers use another decimal mark. Use one throughout.")
        cell = cell.replace(",", ".")
    if not _NUMBER.fullmatch(cell) or not abs(number := float(cell)) < 1e100:
        raise ValueError("which is not a finite number. Write a plain one, such as 0.85.")
    return number
