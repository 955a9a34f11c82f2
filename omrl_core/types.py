"""The values that environments, datasets and agents exchange. NumPy only."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Maps observations [B, S] and the rewards [B] that came with them (zeros after a reset) to
# actions [B, A] in [-1, 1]. An actor may keep state, so each batch of episodes gets a new one.
Actor = Callable[[Array, Array], Array]
# Maps the numbers [B] of a dataset's episodes to the stochastic policies that made them.
Behaviours = Callable[[Array, np.random.Generator], Actor]


@dataclass(frozen=True)
class Spec:
    """Observation size, action size and the longest episode."""

    obs: int
    act: int
    horizon: int


@dataclass(frozen=True)
class Episodes:
    """Episodes padded with zeros to one length H. `...` is [episodes] or [tasks, episodes]."""

    obs: Array  # [..., H + 1, S]
    actions: Array  # [..., H, A]
    rewards: Array  # [..., H]
    lengths: Array  # [...]; an episode of length 0 is padding
    terminated: Array  # [...]; False if a time limit ended the episode

    @property
    def valid(self) -> Array:
        """[..., H]: which steps happened."""
        return np.arange(self.rewards.shape[-1]) < self.lengths[..., None]

    @property
    def returns(self) -> Array:
        return self.rewards.sum(-1, dtype=np.float64)

    def __getitem__(self, index: Any) -> "Episodes":
        return Episodes(*(getattr(self, field.name)[index] for field in fields(self)))

    def copy(self) -> "Episodes":
        return Episodes(*(getattr(self, field.name).copy() for field in fields(self)))

    @staticmethod
    def stack(rounds: Sequence["Episodes"]) -> "Episodes":
        """[tasks, episodes] from rounds of one episode per task."""
        columns = ([getattr(one, field.name) for one in rounds] for field in fields(Episodes))
        return Episodes(*(np.stack(column, 1) for column in columns))


@dataclass(frozen=True)
class Context:
    """What an agent may infer each task from: episodes, and how often each step counts."""

    episodes: Episodes  # [tasks, episodes]
    weights: Array  # [tasks, episodes, H]

    @staticmethod
    def of(rounds: Sequence[Episodes], keep: Array | None = None) -> "Context":
        """Every step of some rounds, or only of the episodes marked in `keep` [tasks, rounds]."""
        episodes = Episodes.stack(rounds)
        steps = episodes.valid if keep is None else episodes.valid & keep[..., None]
        return Context(episodes, steps.astype(np.float32))
