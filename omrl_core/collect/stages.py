"""Which stages of a policy's training make `medium` and `mixed` data."""

from collections.abc import Sequence

import numpy as np

from omrl_core.types import Array

MIXED = 18  # checkpoints in a mixed dataset


def marks(last: int, count: int = MIXED) -> list[int]:
    """When to keep checkpoints: most often early on, where the return changes fastest."""
    return np.ceil(last * np.linspace(0, 1, count + 1)[1:] ** 2).astype(int).tolist()


def mixture(episodes: int) -> list[int]:
    """For each episode of a task's mixed data, its stage: from 0, the earliest, to `MIXED` - 1.

    Every stage gets as many, so `episodes` is rounded to a multiple of `MIXED`. Fewer than that
    are one each from evenly spaced stages.
    """
    if episodes < MIXED:
        return np.linspace(MIXED - 1, 0, episodes).round().astype(int)[::-1].tolist()
    return np.arange(MIXED).repeat((episodes + MIXED // 2) // MIXED).tolist()


def halfway(curve: Sequence[Array], random: Array, final: Array) -> Array:
    """[T]: in each task, the checkpoint whose return is nearest to halfway from random to final."""
    return np.abs(np.array(curve) - (random + final) / 2).argmin(0)
