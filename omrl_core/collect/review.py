"""Naming the tasks whose expert is poor. Their data is kept, as it is in the papers."""

from collections.abc import Sequence

import numpy as np

from omrl_core.collect.base import Order
from omrl_core.envs.rollout import Rollout
from omrl_core.types import Array


def _report(order: Order, index: int, fault: str) -> None:
    order.warn(f"{order.family.name}: the expert of task {order.task_ids[index]} {fault}.")


def review_success(order: Order, expert: Sequence[Rollout]) -> None:
    """Where a family defines success, an expert should reach it in half of its episodes."""
    wins = sum(run.success.astype(int) for run in expert if run.success is not None)
    if isinstance(wins, np.ndarray):
        for index in np.flatnonzero(2 * wins < len(expert)).tolist():
            _report(order, index, f"succeeds in {wins[index]} of {len(expert)} episodes")


def review_returns(order: Order, expert: Array, random: Array, best: Array) -> None:
    """A learned expert should clearly beat random actions, and keep half of its best gain."""
    for index, (final, start, peak) in enumerate(zip(expert, random, best, strict=True)):
        if final - start <= 0.2 * abs(start):
            _report(order, index, f"returns {final:.4g}, and random actions {start:.4g}")
        elif final - start < (peak - start) / 2:
            _report(order, index, f"returns {final:.4g}, and an earlier checkpoint {peak:.4g}")


def mean_returns(rounds: Sequence[Rollout], dense: bool = False) -> Array:
    """[T], in the reward that is reported or in the dense one, which SAC optimises."""
    return np.mean([(run.dense if dense else run.episodes.rewards).sum(-1) for run in rounds], 0)
