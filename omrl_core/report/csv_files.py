"""CSV files: the pipeline's own, which are read as they are, and users', as spreadsheets save."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from omrl_core.errors import OmrlError

MAX_BYTES = 2**31
MAX_COLUMNS = 10_000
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
    names = {c: frame[c].unique() for c, kind in frame.dtypes.items() if kind == "str"}
    risky = {c: own for c, own in names.items() if any(map(_FORMULA.match, own))}
    escaped = {str(c): frame[c].map({v: as_text(v) for v in own}) for c, own in risky.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.assign(**escaped).to_csv(path, index=False, lineterminator="\n")


def read_own(paths: Iterable[Path], texts: Collection[str]) -> pd.DataFrame:
    """Files that the pipeline wrote, as one frame. Its column `file` numbers them.

    A run leaves thousands, so those that share a header are parsed together.
    """
    bodies: dict[bytes, list[bytes]] = {}
    for number, path in enumerate(paths):
        header, *lines = path.read_bytes().splitlines()
        bodies.setdefault(b"file," + header, []).extend(b"%d,%b" % (number, x) for x in lines)
    frames = [
        pd.read_csv(
            io.BytesIO(b"\n".join([header, *own])),
            dtype=dict.fromkeys(texts, "str"),
            keep_default_na=False,
            na_values={c: ["", "nan"] for c in header.decode().split(",") if c not in texts},
        )
        for header, own in bodies.items()
    ]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()


def read(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str],
    texts: Mapping[str, Callable[[str], str]],
) -> pd.DataFrame:
    """A user's file, indexed by file and line. Columns in `texts` are tidied; the rest are numbers.

    A tidying function raises ValueError with the end of a sentence that names the cell.
    """
    cells = _cells(path, required, optional)
    distinct = {str(name): cells[name].unique().tolist() for name in cells}
    mark = _decimal_mark(c for name in distinct if name not in texts for c in distinct[name])
    columns = {}
    for name, own in distinct.items():
        values: dict[str, Any] = {}
        for cell in own:
            try:
                values[cell] = texts[name](text(cell)) if name in texts else _number(cell, mark)
            except ValueError as error:
                place = (cells[name] == cell).idxmax()
                raise OmrlError(f"{place}: {name} is {cell[:60]!r}, {error}") from None
        columns[name] = cells[name].map(values).astype("str" if name in texts else float)
    return pd.DataFrame(columns)


def _cells(path: Path, required: Sequence[str], optional: Sequence[str]) -> pd.DataFrame:
    """The named columns as text, without blank rows."""
    content = _content(path)
    start, delimiter, header = _header(path, content, required)
    if twice := [name for name in (*required, *optional) if header.count(name) > 1]:
        raise OmrlError(f"{path} has two columns named '{twice[0]}'. Keep one.")
    lines = content.split("\n")[start:]
    if (width := 1 + max(line.count(delimiter) for line in lines)) > MAX_COLUMNS:
        raise OmrlError(f"{path} has over {MAX_COLUMNS:,} columns. Keep one row for each result.")
    try:
        cells = pd.read_csv(
            io.StringIO("\n".join(lines)),
            sep=delimiter,
            names=range(width),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )[1:]
    except pd.errors.ParserError:
        raise OmrlError(f"{path} has a cell that never ends. Check its quotation marks.") from None
    cells.index = pd.Index([f"{path}, line {start + 1 + row}" for row in cells.index], dtype="str")
    filled = cells.to_numpy() != ""
    if len(long := filled[:, len(header) :].any(1).nonzero()[0]):
        raise OmrlError(
            f"{cells.index[long[0]]} has {1 + filled[long[0]].nonzero()[0][-1]} cells and the "
            f"header has {len(header)}. Remove the line if it is no result, or quote cells that "
            f"hold '{delimiter}'."
        )
    named = {name: header.index(name) for name in (*required, *optional) if name in header}
    return cells.loc[filled.any(1), list(named.values())].set_axis(list(named), axis=1)


def _content(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise OmrlError(f"{path} is over the limit of {MAX_BYTES >> 30} GB. Split it.")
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
