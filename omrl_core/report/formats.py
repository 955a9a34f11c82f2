"""The columns of the score file and of its side files, and the checks on their cells."""

import unicodedata
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from omrl_core import names
from omrl_core.errors import OmrlError, check_format
from omrl_core.report.algorithms import COLOURS
from omrl_core.report.csv_files import Cells

FORMAT = 1
CONTEXTS = ("online", "offline", "shifted", "none")
MAX_NAME = 200

KEY = ["family", "quality", "algo", "preset", "task_seed", "seed"]
# With KEY, these tell one run from another. A side file needs them only where KEY is not enough.
DETAILS = ["context", "episodes", "protocol", "train_steps", "transitions", "critic_reward"]
METRICS = ["return", "score", "success"]
SCORE_COLUMNS = ["format", *KEY, "task", *DETAILS[:2], *METRICS, *DETAILS[2:]]


@dataclass(frozen=True)
class Layout:
    """A kind of file. Its `index` columns tell one row of a run from another."""

    file: str
    index: tuple[str, ...]
    values: tuple[str, ...]


SIDE_FILES = {
    "adaptation": Layout("adaptation.csv", ("task", "episode"), ("return", "score", "uncertainty")),
    "curves": Layout("details/curves.csv", ("step",), ("return", "score")),
    "embeddings": Layout("details/embeddings.csv", ("split", "task"), ("position", "z")),
    "paths": Layout(
        "details/paths.csv",
        ("source", "task", "episode"),
        ("return", "uncertainty", "goal_x", "goal_y", "x", "y"),
    ),
    # Algorithms share learners, so these two list a learner under just one of its algorithms.
    "shift": Layout("details/representation_shift.csv", ("learner", "step"), ("shift",)),
    "costs": Layout("details/costs.csv", ("learner",), ("seconds", "device")),
}


def _name(known: Container[str]) -> Callable[[str], str]:
    """Built-in names take their one spelling, and the user's own stay as typed."""

    def tidy(cell: str) -> str:
        if not 0 < len(cell) <= MAX_NAME or not cell.isprintable():
            raise ValueError(f"but a name has 1 to {MAX_NAME} printable characters.")
        plain = names.canonical(unicodedata.normalize("NFKC", cell).rstrip("."))
        return plain if plain in known else cell

    return tidy


def _context(cell: str) -> str:
    if cell and cell.lower() not in CONTEXTS:
        raise ValueError(f"but must be one of {', '.join(CONTEXTS)}.")
    return cell.lower()


def _vector(cell: str) -> str:
    try:
        [float(number) for number in cell.split()]
    except ValueError:
        raise ValueError("but must be numbers with spaces between them.") from None
    return cell


_TEXTS: dict[str, Callable[[str], str]] = {
    "family": _name(names.BUILT_IN["family"]),
    "quality": _name(names.QUALITIES),
    "algo": _name(COLOURS),
    "learner": _name(COLOURS),
    "preset": _name(("fast", "paper")),
    "context": _context,
    **dict.fromkeys(("protocol", "critic_reward", "split", "source", "device"), str.lower),
    **dict.fromkeys(("z", "x", "y"), _vector),
}
_WHOLE = {"format", "task_seed", "seed", "task", "episodes", "episode", "step"}
_WHOLE |= {"train_steps", "transitions"}


def refuse(bad: pd.Series, problem: str) -> None:
    """Stop at the first bad row. Frames are indexed by file and line."""
    if bad.any():
        raise OmrlError(f"{bad.idxmax()}: {problem}")


def _read(
    paths: Iterable[Path], filled: list[str], named: list[str], rest: list[str]
) -> pd.DataFrame:
    """`filled` columns need a value in each row, `named` ones a header, and the `rest` neither."""
    frame = Cells(paths, filled + named, rest).frame(_TEXTS)
    for column in frame:
        values = frame[column]
        if column in filled:
            refuse(values.isna() | (values == ""), f"{column} is empty. Fill it in.")
        if column in _WHOLE:
            bad = values.notna() & ((values % 1 != 0) | ~values.between(0, 2**53))
            refuse(bad, f"{column} must be a whole number, 0 or more.")
            frame[column] = values.astype("Int64")
    return frame


def read_scores(paths: list[Path]) -> pd.DataFrame:
    filled = [*KEY, "task", *DETAILS[:2]]
    scores = _read(paths, filled, METRICS[:2], ["format", "success", *DETAILS[2:]])
    versions = scores["format"].fillna(FORMAT)
    if len(scores):
        check_format(versions.idxmax(), int(versions.max()), FORMAT)
    refuse(scores[METRICS[:2]].isna().all(axis=1), "return and score are both empty. Give one.")
    refuse((scores["success"] < 0) | (scores["success"] > 1), "success must be from 0 to 1.")
    return scores.assign(format=FORMAT)[SCORE_COLUMNS]


def read_side(kind: str, paths: list[Path]) -> pd.DataFrame:
    layout = SIDE_FILES[kind]
    # A recorded run keeps adaptation as means over the tasks, with `task` empty.
    filled = [column for column in layout.index if column != "task"]
    named = [column for column in (*layout.index, *layout.values) if column not in filled]
    return _read(paths, [*KEY, *filled], named, DETAILS)


def side_of(kind: str, rows: list[dict[str, object]]) -> pd.DataFrame:
    """What `read_side` would give for a file of these rows."""
    blank = read_side(kind, [])
    frame = pd.DataFrame(rows, columns=blank.columns).astype(blank.dtypes.to_dict())
    return frame.fillna({column: "" for column in blank if column in _TEXTS})
