"""A multi-task dataset in memory: flat arrays, whatever the episodes' lengths."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from omrl_core.errors import OmrlError
from omrl_core.types import Array, Episodes, Spec

FORMAT = 1


@dataclass(frozen=True)
class Meta:
    """What a dataset says of itself. Plain JSON values; lists have one entry per task."""

    family: str
    quality: str
    horizon: int
    task_ids: list[int]  # each task's number in the whole dataset; a subset keeps them
    environment: str | None = None  # the task family that can run these tasks
    tasks: list[list[float]] | None = None  # task vectors for `environment`
    expert_returns: list[float] | None = None  # mean return of the expert dataset
    random_returns: list[float] | None = None  # mean return of uniform actions
    provenance: dict[str, Any] = field(default_factory=dict)
    families: list[str] | None = None  # each task's own family, where a dataset pools several
    sets: list[str] | None = None  # each task's side of the benchmark split: train or test
    described: list[list[float]] | None = None  # `TaskFamily.describe` of each; only splits have it

    def plain(self) -> dict[str, Any]:
        """As JSON. Unused optional lists are left out, so that older checksums still hold."""
        return {k: v for k, v in asdict(self).items() if v is not None or k not in _OPTIONAL}


_OPTIONAL = ("families", "sets", "described")
_PER_TASK = ("task_ids", "tasks", "expert_returns", "random_returns", *_OPTIONAL)


@dataclass(frozen=True)
class Dataset:
    """E episodes of N steps in all, ordered by task and, within a task, by time."""

    meta: Meta
    obs: Array  # [N + E, S] float32: each episode has one more observation than actions
    actions: Array  # [N, A] float32 in [-1, 1]
    rewards: Array  # [N] float32
    lengths: Array  # [E] int64
    terminated: Array  # [E] bool; False if a time limit or the recording's end cut the episode
    task: Array  # [E] int64: a position in the lists of `meta`
    seeds: Array  # [E] int64: the reset seed, or -1 if unknown
    dense_rewards: Array | None = None  # [N] float32, in sparse families

    @property
    def spec(self) -> Spec:
        return Spec(self.obs.shape[1], self.actions.shape[1], self.meta.horizon)

    @property
    def task_count(self) -> int:
        return len(self.meta.task_ids)

    @cached_property
    def starts(self) -> Array:
        """[E]: each episode's first row in `actions`. Its first in `obs` is that plus its index."""
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def returns(self) -> Array:
        return np.add.reduceat(self.rewards.astype(np.float64), self.starts)

    @property
    def task_returns(self) -> Array:
        return np.bincount(self.task, self.returns) / np.bincount(self.task)

    def episodes(self, index: Array) -> Episodes:
        """The episodes numbered in `index`, of any shape, padded to the horizon."""
        lengths, steps = self.lengths[index], np.arange(self.meta.horizon + 1)
        rows = self.starts[index][..., None] + steps
        seen = steps <= lengths[..., None]
        taken = seen[..., 1:]
        step_rows = rows[..., :-1] * taken
        return Episodes(
            self.obs[(rows + index[..., None]) * seen] * seen[..., None],
            self.actions[step_rows] * taken[..., None],
            self.rewards[step_rows] * taken,
            lengths,
            self.terminated[index],
        )

    def subset(self, tasks: Sequence[int] | Array) -> "Dataset":
        """The tasks at these positions, in the dataset's order, and no trace of the others."""
        kept = np.unique(tasks)
        episodes = np.isin(self.task, kept)
        steps = np.repeat(episodes, self.lengths)
        lists = {name: getattr(self.meta, name) for name in _PER_TASK}
        narrowed: dict[str, Any] = {k: v and [v[i] for i in kept] for k, v in lists.items()}
        return Dataset(
            replace(self.meta, **narrowed),
            self.obs[np.repeat(episodes, self.lengths + 1)],
            self.actions[steps],
            self.rewards[steps],
            self.lengths[episodes],
            self.terminated[episodes],
            np.searchsorted(kept, self.task[episodes]),
            self.seeds[episodes],
            None if self.dense_rewards is None else self.dense_rewards[steps],
        )

    def arrays(self) -> dict[str, Array]:
        names = "obs actions rewards lengths terminated task seeds dense_rewards".split()  # noqa: SIM905
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    @staticmethod
    def join(parts: Sequence["Dataset"]) -> "Dataset":
        """Datasets of different tasks of one family, as one."""
        lists: dict[str, Any] = {
            name: getattr(parts[0].meta, name)
            and [entry for part in parts for entry in getattr(part.meta, name)]
            for name in _PER_TASK
        }
        arrays = {k: np.concatenate([getattr(p, k) for p in parts]) for k in parts[0].arrays()}
        offsets = np.cumsum([0] + [part.task_count for part in parts[:-1]])
        arrays["task"] += np.repeat(offsets, [len(part.task) for part in parts])
        return Dataset(replace(parts[0].meta, **lists), **arrays)

    @staticmethod
    def from_episodes(
        meta: Meta, episodes: Episodes, seeds: Array, dense_rewards: Array | None = None
    ) -> "Dataset":
        """From [tasks, episodes] episodes, with seeds and dense rewards of the same shape."""
        taken, real = episodes.valid, episodes.lengths > 0
        return Dataset(
            meta,
            episodes.obs[np.concatenate([real[..., None], taken], -1)],
            episodes.actions[taken],
            episodes.rewards[taken],
            episodes.lengths[real],
            episodes.terminated[real],
            real.nonzero()[0],
            seeds[real].astype(np.int64),
            None if dense_rewards is None else dense_rewards[taken],
        )

    def checked(self, source: object) -> "Dataset":
        """This dataset, or an error that names `source` and the first thing wrong with it."""
        if fault := self._fault():
            raise OmrlError(f"{source}: {fault}. Collect, download or import it again.")
        return self

    def _fault(self) -> str | None:
        episodes, steps = len(self.lengths), int(self.lengths.sum())
        if not episodes:
            return "it holds no episodes"
        rows = {"obs": steps + episodes, "actions": steps, "rewards": steps, "dense_rewards": steps}
        for name, array in self.arrays().items():
            if len(array) != rows.get(name, episodes):
                return f"'{name}' has {len(array)} rows, not {rows.get(name, episodes)}"
            if not np.isfinite([array.min(), array.max()]).all():
                return f"'{name}' holds NaN or infinite values"
        if self.lengths.min() < 1 or self.lengths.max() > self.meta.horizon:
            return f"an episode is empty or longer than the horizon, {self.meta.horizon}"
        if np.abs(self.actions).max() > 1:
            return "'actions' leave [-1, 1]"
        for name in _PER_TASK:
            if (values := getattr(self.meta, name)) and len(values) != self.task_count:
                return f"'{name}' lists {len(values)} tasks, not {self.task_count}"
        if (np.diff(self.task) < 0).any() or self.task[0] < 0 or self.task[-1] >= self.task_count:
            return "its episodes are out of task order, or name a task that it does not list"
        if len(missing := np.setdiff1d(np.arange(self.task_count), self.task)):
            return f"task {self.meta.task_ids[missing[0]]} has no episodes"
        return None
