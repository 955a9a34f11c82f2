"""The columns of the score file and of its side files, and the checks on their cells."""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from omrl_core import names
from omrl_core.errors import OmrlError, check_format
from omrl_core.report import csv_files
from omrl_core.report.algorithms import COLOURS
from omrl_core.report.limits import MAX_NAME, is_name, spelling
from omrl_core.report.version import FORMAT

SHIFTED = ("shifted", "shifted-closed-loop")
CONTEXTS = ("online", "offline", "zero-shot", *SHIFTED, "none")
SETS = ("test", "ood-near", "ood-far", "validation")
ALL_SEEN = ("cheetah-dir",)  # it has two tasks, so every test task is also a training task

KEY = ["family", "quality", "algo", "preset", "task_seed", "seed"]
# With KEY, these tell one run from another. A side file needs them only where KEY is not enough.
DETAILS = ["label", "data_seed", "context", "episodes", "protocol", "train_steps", "transitions"]
DETAILS += ["critic_reward", "collector", "data_preset", "context_size"]
RUN = [*KEY, *DETAILS]
METRICS = ["return", "score", "success"]
_FILLED = [*KEY, "task", "context", "episodes"]
SCORE_COLUMNS = ["format", *_FILLED, *METRICS, "protocol", "train_steps", "transitions"]
SCORE_COLUMNS += ["critic_reward", "split", "data_seed", "context_size", "collector"]
SCORE_COLUMNS += ["data_preset", "task_family", "seen", "label"]


@dataclass(frozen=True)
class Layout:
    """A kind of file. Its `index` columns tell one row of a run from another."""

    file: str
    index: tuple[str, ...]
    values: tuple[str, ...]
    of_sets: bool = False  # whether it has rows for every set of tasks, and every budget

    @property
    def columns(self) -> list[str]:
        return [*RUN, *self.index, *self.values]


SIDE_FILES = {
    "adaptation": Layout(
        "adaptation.csv", ("split", "task", "episode"), ("return", "score", "uncertainty"), True
    ),
    "curves": Layout("details/curves.csv", ("split", "step"), ("return", "score"), True),
    "embeddings": Layout("details/embeddings.csv", ("split", "task"), ("position", "z")),
    "paths": Layout(
        "details/paths.csv",
        ("source", "task", "episode"),
        ("return", "uncertainty", "goal_x", "goal_y", "x", "y"),
    ),
    # Algorithms share learners, so these list a learner under just one of its algorithms.
    "shift": Layout("details/representation_shift.csv", ("learner", "step"), ("shift",)),
    "costs": Layout("details/costs.csv", ("learner",), ("seconds", "device")),
    "losses": Layout("details/losses.csv", ("learner", "phase", "metric", "step"), ("value",)),
}
OF_LEARNERS = ("shift", "costs", "losses")


def _name(known: Container[str], needed: bool = True) -> Callable[[str], str]:
    """Built-in names take their one spelling, and the user's own stay as typed."""

    def tidy(cell: str) -> str:
        if needed and not cell:
            raise ValueError("but must be a name. Fill it in, or remove a line that is no result.")
        if cell and not is_name(cell):
            raise ValueError(f"but a name has 1 to {MAX_NAME} printable characters.")
        return spelling(cell) if spelling(cell) in known else cell

    return tidy


def _one_of(valid: tuple[str, ...]) -> Callable[[str], str]:
    def tidy(cell: str) -> str:
        if (plain := spelling(cell).replace(" ", "-")) and plain not in valid:
            raise ValueError(f"but must be one of {', '.join(valid)}.")
        return plain

    return tidy


def _vector(cell: str) -> str:
    try:
        [float(number) for number in cell.split()]
    except ValueError:
        raise ValueError("but must be numbers with spaces between them.") from None
    return cell


TEXTS: dict[str, Callable[[str], str]] = {
    "family": _name(names.BUILT_IN["family"]),
    "task_family": _name(names.BUILT_IN["family"], needed=False),
    "collector": _name(names.BUILT_IN["collector"], needed=False),
    "quality": _name(names.QUALITIES),
    "algo": _name(COLOURS),
    "learner": _name(COLOURS),
    "preset": _name(("fast", "paper")),
    "data_preset": _name(("fast", "paper"), needed=False),
    "context": _one_of(CONTEXTS),
    "split": _one_of(SETS),
    **dict.fromkeys(("label", "phase", "metric"), _name((), needed=False)),
    **dict.fromkeys(("protocol", "critic_reward", "source", "device"), str.lower),
    **dict.fromkeys(("z", "x", "y"), _vector),
}
_WHOLE = {"format", "task_seed", "seed", "task", "episodes", "episode", "step", "data_seed"}
_WHOLE |= {"train_steps", "transitions", "context_size", "seen"}


def refuse(bad: pd.Series, problem: str) -> None:
    """Stop at the first bad row. Frames are indexed by file and line."""
    if bad.any():
        raise OmrlError(f"{bad.idxmax()}: {problem}")


def typed(frame: pd.DataFrame, columns: Iterable[str]) -> pd.DataFrame:
    """These columns with their types, and what an absent or empty one stands for."""
    data: dict[str, Any] = {}
    for name in columns:
        if name in TEXTS:
            blank = "test" if name == "split" else ""
            cells = (
                frame[name].to_numpy(object, na_value="") if name in frame else [""] * len(frame)
            )
            if name == "data_preset":
                cells = [cell or own for cell, own in zip(cells, data["preset"], strict=True)]
            data[name] = pd.array([cell or blank for cell in cells], dtype="str")
            continue
        values = np.full(len(frame), np.nan)
        if name in frame:
            values = frame[name].to_numpy(float, na_value=np.nan)
        if name == "seen":
            values = np.where(np.isnan(values), data["family"].isin(ALL_SEEN), values)
        values = np.nan_to_num(values) if name == "data_seed" else values
        data[name] = pd.array(values, dtype="Int64") if name in _WHOLE else values
    return pd.DataFrame(data, index=frame.index)


def _read(
    path: Path, filled: list[str], named: list[str], columns: list[str], texts: dict = TEXTS
) -> pd.DataFrame:
    """`filled` columns need a value in each row, `named` ones a header, and the rest neither."""
    rest = [column for column in columns if column not in filled + named]
    frame = csv_files.read(path, filled + named, rest, texts)
    for column, values in frame.items():
        if column in filled:
            refuse(values.isna() | (values == ""), f"{column} is empty. Fill it in.")
        if column in _WHOLE:
            bad = values.notna() & ((values % 1 != 0) | ~values.between(0, 2**53))
            refuse(bad, f"{column} must be a whole number, 0 or more.")
    return typed(frame, columns)


def read_scores(path: Path) -> pd.DataFrame:
    scores = _read(path, _FILLED, METRICS[:2], SCORE_COLUMNS)
    versions = scores["format"].fillna(FORMAT)
    if len(scores):
        check_format(versions.idxmax(), int(versions.max()), FORMAT)
    refuse(scores[METRICS[:2]].isna().all(axis=1), "return and score are both empty. Give one.")
    refuse((scores["success"] < 0) | (scores["success"] > 1), "success must be from 0 to 1.")
    refuse(scores["seen"] > 1, "seen must be 0 or 1.")
    return scores.assign(format=FORMAT)


def read_side(kind: str, path: Path) -> pd.DataFrame:
    layout = SIDE_FILES[kind]
    # A recorded run keeps adaptation as means over the tasks, with `task` empty.
    filled = [column for column in layout.index if column not in ("task", "split", "phase")]
    named = [*layout.values, *(column for column in layout.index if column == "task")]
    texts = TEXTS | {"split": _one_of(("train", *SETS))}
    return _read(path, [*KEY, *filled], named, layout.columns, texts)


def no_side(kind: str) -> pd.DataFrame:
    return typed(pd.DataFrame(), SIDE_FILES[kind].columns)
