"""Splitting a dataset by task."""

import numpy as np

from omrl_core.data.dataset import Dataset
from omrl_core.errors import OmrlError


def held_out(tasks: int, test_tasks: int, seed: int) -> list[int]:
    """The positions of the test tasks."""
    if not 0 < test_tasks < tasks:
        raise OmrlError(
            f"test_tasks: {test_tasks} of {tasks} tasks leaves none to train or to test on. "
            f"The nearest valid value is {min(max(test_tasks, 1), tasks - 1)}."
        )
    return sorted(np.random.default_rng([seed, tasks]).permutation(tasks)[:test_tasks].tolist())


def split(dataset: Dataset, test_tasks: int, seed: int = 0) -> tuple[Dataset, Dataset]:
    """The training tasks' data and the test tasks'."""
    test = held_out(dataset.task_count, test_tasks, seed)
    return dataset.subset(np.setdiff1d(np.arange(dataset.task_count), test)), dataset.subset(test)
