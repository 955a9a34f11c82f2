"""Offline contexts: samples of each task's dataset."""

import numpy as np

from omrl_core.data.dataset import Dataset
from omrl_core.types import Context


def random_trajectory(data: Dataset, rng: np.random.Generator) -> Context:
    counts = np.bincount(data.task)
    return Context.of([data.episodes(np.cumsum(counts) - counts + rng.integers(counts))])


def random_transitions(data: Dataset, n: int, rng: np.random.Generator) -> Context:
    """n transitions per task, drawn with replacement, within the episodes that they come from."""
    counts = np.bincount(data.task, data.lengths).astype(np.int64)[:, None]
    rows = np.cumsum(counts)[:, None] - counts + rng.integers(counts, size=(len(counts), n))
    episodes = np.searchsorted(data.starts, rows, "right") - 1
    width = max(len(set(row)) for row in episodes)
    index = np.repeat(episodes[:, :1], width, 1)
    weights = np.zeros((*index.shape, data.meta.horizon), np.float32)
    for task, (drawn, row) in enumerate(zip(episodes, rows, strict=True)):
        distinct, slot = np.unique(drawn, return_inverse=True)
        index[task, : len(distinct)] = distinct
        np.add.at(weights[task], (slot, row - data.starts[drawn]), 1)
    return Context(data.episodes(index), weights)
