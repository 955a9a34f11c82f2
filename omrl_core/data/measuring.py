"""The reference returns of an imported dataset."""

from collections.abc import Sequence

import numpy as np

from omrl_core.data.formats.boundaries import Cut
from omrl_core.data.references import MOST_MISSING
from omrl_core.envs.base import TaskFamily
from omrl_core.envs.rollout import rollout
from omrl_core.types import Array

RANDOM_EPISODES = 100  # at least this many in all, and 3 in each task
MOST_PARTIAL = 0.05  # of a task's episodes; with more, the whole ones are no fair sample


def expert_returns(cuts: Sequence[Cut], horizon: int, terminals_end: bool) -> list[float] | None:
    """Each task's mean return over episodes that run as long as an evaluation, if all have some.

    A last row with no next observation is not stored, but its reward counts here.
    """
    means = []
    for cut in cuts:
        ends = np.flatnonzero(cut.ends)
        totals = np.diff(np.cumsum(cut.rows.rewards, dtype=np.float64)[ends], prepend=0)
        whole = (cut.steps >= (1 - MOST_MISSING) * horizon) | (cut.terminals & terminals_end)
        unfinished = cut.rows.ends & ~cut.rows.flagged & (not cut.task.episodic)
        partial = (~whole & ~unfinished & ~cut.echoes)[ends]
        whole = (whole & ~cut.echoes)[ends]
        if not whole.any() or partial.sum() > MOST_PARTIAL * (partial | whole).sum():
            return None
        means.append(float(totals[whole].mean()))
    return means


def random_returns(family: TaskFamily, tasks: Array) -> list[float] | None:
    """Each task's mean return under uniform actions, if the family's score needs it."""
    if np.isfinite(family.score(np.ones(1), 1.0, np.nan)).all():
        return None
    env, rng, count = family.make(tasks), np.random.default_rng(0), len(tasks)

    def uniform(obs: Array, rewards: Array) -> Array:
        return rng.uniform(-1, 1, (count, family.spec.act))

    rounds = max(3, -(-RANDOM_EPISODES // count))
    seeds = rng.integers(2**32, size=(rounds, count))
    returns = [rollout(env, family.spec, uniform, row).episodes.returns for row in seeds]
    return np.mean(returns, 0).tolist()
