"""The transitions that every loss receives."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

Metrics = dict[str, Tensor]  # each [P], detached


class Batch(NamedTuple):
    """P members x T tasks x N transitions."""

    obs: Tensor  # [P, T, N, S]
    actions: Tensor  # [P, T, N, A]
    rewards: Tensor  # [P, T, N]
    next_obs: Tensor  # [P, T, N, S]
    done: Tensor  # [P, T, N]: 1 where the episode terminated; a time limit is 0


Draw = Callable[[], Batch]  # a fresh batch from the same tasks
