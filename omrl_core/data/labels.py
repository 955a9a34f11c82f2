"""The entries of an observation that label a training task, so that a network can memorise it.

In Reach, one is where the unused object lies, and another how far that task's agent opens its hand.
"""

import numpy as np

from omrl_core.data.dataset import Dataset
from omrl_core.types import Array

NONE, WHOLLY = 0.65, 0.75  # shares of an entry's variance that lie between tasks


def labelling(dataset: Dataset) -> Array:
    """[S]: from 0 for an entry that moves within a task, to 1 for one that hardly does."""
    ends = np.bincount(dataset.task, dataset.lengths + 1).cumsum().astype(int)
    each = np.split(dataset.obs, ends[:-1])
    within = np.mean([own.var(0, dtype=np.float64) for own in each], 0)
    between = np.var([own.mean(0, dtype=np.float64) for own in each], 0)
    share = between / (within + between + 1e-12)
    return np.interp(share, (NONE, WHOLLY), (0, 1)).round(2).astype(np.float32)
