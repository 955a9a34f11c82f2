"""How much of the action space the data tries in a state: how far a critic can be trusted.

On data that tries every action, the critic can rank them all. On an expert's it has seen one
action per state, and its slopes are artefacts that a free policy would follow.
"""

import numpy as np

from omrl_core.data.dataset import Dataset

TASKS, QUERIES, CANDIDATES = 16, 256, 4096  # at most, so that any dataset takes a moment
UNIFORM_STD = 3**-0.5
NARROW, BROAD = 0.1, 0.25  # coverages: most experts' lie below the first


def coverage(dataset: Dataset) -> float:
    """From 0 to 1: the volume that actions fill in a state of a task, over that of uniform ones.

    Their spread is measured between a step and the nearest state in the task's other episodes. A
    lone action counts twice, for an expert's noise alone fills a quarter of a line.
    """
    rng, scale = np.random.default_rng(0), dataset.obs.std(0, dtype=np.float64) + 1e-6
    episode, gaps = np.repeat(np.arange(len(dataset.task)), dataset.lengths), []
    for task in rng.permutation(dataset.task_count)[:TASKS]:
        rows = rng.permutation(np.flatnonzero(dataset.task[episode] == task))[:CANDIDATES]
        states = dataset.obs[rows + episode[rows]] / scale
        distance = np.square(states).sum(1) - 2 * states[:QUERIES] @ states.T
        distance[episode[rows[:QUERIES], None] == episode[rows]] = np.inf
        gap = dataset.actions[rows[:QUERIES]] - dataset.actions[rows[distance.argmin(1)]]
        gaps.append(gap[np.isfinite(distance.min(1))])
    if not len(pairs := np.concatenate(gaps)):  # one episode per task
        return 0.0
    spread = np.sqrt(np.square(pairs, dtype=np.float64).mean(0) / 2)
    shares = np.minimum(spread / UNIFORM_STD, 1)
    return float(np.resize(shares, max(2, len(shares))).prod())


def breadth(dataset: Dataset) -> float:
    """0 for narrow data, to 1 for broad. Rounded, so that no machine's arithmetic moves it."""
    return round(float(np.interp(coverage(dataset), (NARROW, BROAD), (0, 1))), 2)
