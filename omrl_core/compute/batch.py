"""The transitions that every loss receives."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

Metrics = dict[str, Tensor]  # each [P], detached


class Batch(NamedTuple):
    """P members x T tasks x N transitions. Plain learners and agents get no P axis."""

    obs: Tensor  # [P, T, N, S]
    actions: Tensor  # [P, T, N, A]
    rewards: Tensor  # [P, T, N]
    next_obs: Tensor  # [P, T, N, S]
    done: Tensor  # [P, T, N]: 1 where the episode terminated; a time limit is 0


Draw = Callable[[], Batch]  # a fresh batch from the same tasks


class Windows(NamedTuple):
    """P members x T tasks x N windows of L consecutive steps. Padding is all zeros."""

    obs: Tensor  # [P, T, N, L, S]
    actions: Tensor  # [P, T, N, L, A]
    rewards: Tensor  # [P, T, N, L], as are the rest
    next_obs: Tensor  # [P, T, N, L, S]
    done: Tensor
    mask: Tensor  # True at the steps that happened
    timesteps: Tensor  # each step's number in its episode, from 0
    returns_to_go: Tensor  # from this step to the episode's end: observed, undiscounted, unscaled

    @property
    def transitions(self) -> Batch:
        return Batch(*self[:5])
