"""What the formats have in common: each task is a table with a row per step."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from omrl_core.data.dataset import Dataset
from omrl_core.data.limits import MAX_WIDTH
from omrl_core.errors import OmrlError
from omrl_core.types import Array


@dataclass
class Log:
    """What an import or export has to tell the user."""

    rows: int = 0
    unused: Counter[str] = field(default_factory=Counter)  # rows, by reason
    counts: Counter[str] = field(default_factory=Counter)  # remarks, with `{}` for their count
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def remarks(self) -> list[str]:
        return [text.format(f"{n:,}") for text, n in (+self.counts).items()] + self.notes


@dataclass(frozen=True)
class Rows:
    """N steps in time order. An array is None if the files lack it."""

    obs: Array  # [N, S]
    actions: Array  # [N, A]
    rewards: Array  # [N]
    ends: Array  # [N] bool: the layout itself, such as a file's end, ends an episode here
    next_obs: Array | None = None
    terminals: Array | None = None
    timeouts: Array | None = None
    dense_rewards: Array | None = None
    seeds: Array | None = None  # the reset seed in an episode's first row, otherwise -1

    def arrays(self) -> dict[str, Array]:
        named = ((one.name, getattr(self, one.name)) for one in fields(self))
        return {name: array for name, array in named if array is not None}

    @property
    def flagged(self) -> Array:
        """[N]: the rows with a flag of either kind."""
        flags = [one for one in (self.terminals, self.timeouts) if one is not None]
        return np.logical_or.reduce([np.zeros_like(self.ends), *flags])

    def without(self, false: Array, reason: str, log: Log) -> "Rows":
        """Less rows that are no steps. An episode ends where they were."""
        log.rows += int(false.sum())
        log.unused[reason] += int(false.sum())
        return replace(self, ends=self.ends | np.append(false[1:], False)).take(~false)

    def take(self, order: Array) -> "Rows":
        return Rows(**{name: array[order] for name, array in self.arrays().items()})

    def with_end(self) -> "Rows":
        return replace(self, ends=np.append(self.ends[:-1], True))

    @staticmethod
    def of(arrays: Mapping[str, Any], places: Mapping[str, str]) -> "Rows":
        """From arrays as a file holds them. `places` names each one's file and key in errors."""
        found = {name: column(name, array, places[name]) for name, array in arrays.items()}
        count, width = found["obs"].shape
        for name, array in found.items():
            if len(array) != count:
                raise OmrlError(
                    f"{places[name]} has {len(array):,} rows, but {places['obs']} has {count:,}. "
                    "Every array needs one row per step."
                )
        if "next_obs" in found and found["next_obs"].shape[1] != width:
            raise OmrlError(
                f"{places['next_obs']} has {found['next_obs'].shape[1]} columns, but "
                f"{places['obs']} has {width}. They must match."
            )
        return Rows(**found, ends=np.zeros(count, bool)).with_end()

    @staticmethod
    def join(pieces: Mapping[str, "Rows"]) -> "Rows":
        """Separate recordings of one task, by the names that errors use, end to end."""
        check_sizes(pieces)
        parts = [piece.arrays() for piece in pieces.values()]
        shared = [name for name in parts[0] if all(name in part for part in parts)]
        return Rows(**{name: np.concatenate([part[name] for part in parts]) for name in shared})


@dataclass(frozen=True)
class Task:
    """One task's recording."""

    name: str  # of its file or folder
    rows: Rows
    vector: list[float] | None = None  # its parameters, if the files hold them
    places: Mapping[str, str] = field(default_factory=dict)  # as in `Rows.of`
    may_be_shifted: bool = False  # `next_obs` may be no more than `obs` moved up a row
    episodic: bool = False  # the files keep each episode apart, so `rows.ends` misses none
    bounds: tuple[Array, Array] | None = None  # of its actions, if the files state them


def check_sizes(recordings: Mapping[str, Rows]) -> None:
    (first, model), *others = recordings.items()
    for name, rows in others:
        for key, a, b in (
            ("observations", rows.obs, model.obs),
            ("actions", rows.actions, model.actions),
        ):
            if a.shape[1] != b.shape[1]:
                raise OmrlError(
                    f"{name}: its {key} have {a.shape[1]} columns, but those of {first} have "
                    f"{b.shape[1]}. A dataset has one size for all."
                )


def follows(after: Array, before: Array) -> Array:
    """[N]: whether two sets of observations are the same but for rounding."""
    return np.asarray(np.isclose(after, before, rtol=1e-5, atol=1e-7).all(1))


def jumps(before: Array, after: Array) -> Array:
    """[N]: the largest change in each observation, where 1 is an entry's mean change."""
    moves = np.abs(after - before)
    return np.asarray((moves / (moves.mean(0) + 1e-12)).max(1))


def by_task(dataset: Dataset) -> Iterator[tuple[Rows, Sequence[float] | None]]:
    """Each task of a dataset as rows, with its parameters."""
    bounds = np.searchsorted(dataset.task, np.arange(dataset.task_count + 1))
    for task in range(dataset.task_count):
        episodes = np.arange(bounds[task], bounds[task + 1])
        episode = np.repeat(episodes, dataset.lengths[episodes])
        steps = dataset.starts[episodes[0]] + np.arange(len(episode))
        position = steps - dataset.starts[episode]
        ends = position == dataset.lengths[episode] - 1
        rows = Rows(
            dataset.obs[steps + episode],
            dataset.actions[steps],
            dataset.rewards[steps],
            ends,
            next_obs=dataset.obs[steps + episode + 1],
            terminals=ends & dataset.terminated[episode],
            timeouts=ends & ~dataset.terminated[episode],
            dense_rewards=None if dataset.dense_rewards is None else dataset.dense_rewards[steps],
            seeds=np.where(position == 0, dataset.seeds[episode], -1),
        )
        yield rows, dataset.meta.tasks[task] if dataset.meta.tasks else None


def column(name: str, values: Any, place: str) -> Array:
    """Values as the field `name` of `Rows`, or an error."""
    try:
        array = np.asarray(values)
        if array.dtype == object:
            array = np.asarray(array.tolist())
    except ValueError:
        array = np.empty(1, object)
    if array.dtype.kind not in "biuf":
        raise OmrlError(
            f"{place} is ragged or not numeric. Every row needs the same count of numbers."
        )
    if array.ndim == 0 or array.size == 0:
        raise OmrlError(f"{place} is empty: its shape is {array.shape}. It needs one row per step.")
    vectors, width = name in ("obs", "next_obs", "actions"), array.size // len(array)
    if (
        array.squeeze().ndim > 2
        or width not in (*array.shape[1:], 1)
        or width > (MAX_WIDTH if vectors else 1)
    ):
        wanted = f"one flat vector of at most {MAX_WIDTH:,} numbers" if vectors else "one number"
        raise OmrlError(f"{place} has shape {array.shape}. It needs {wanted} per step.")
    if name == "seeds":
        return array.ravel().astype(np.int64)
    with np.errstate(over="ignore"):
        array = array.reshape(len(array), width).astype(np.float32, copy=False)
    if len(bad := np.flatnonzero(~np.isfinite(array).all(1))):
        raise OmrlError(
            f"{place} holds NaN or infinite values, first in row {bad[0]} ({len(bad):,} of "
            f"{len(array):,} rows). Repair or remove those episodes."
        )
    if name not in ("terminals", "timeouts"):
        return array if vectors else array[:, 0]
    if len(bad := np.flatnonzero((array != 0) & (array != 1))):
        raise OmrlError(f"{place} holds {array[bad[0], 0]:g} in row {bad[0]}. A flag is 0 or 1.")
    return array[:, 0] == 1
