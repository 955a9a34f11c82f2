"""Running a collector that a recipe names."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from omrl_core.collect.base import Order
from omrl_core.data.dataset import Dataset
from omrl_core.envs.base import TaskFamily
from omrl_core.resolve import load


def run_collector(
    family: TaskFamily,
    collector: Mapping[str, Any],
    tasks: int,
    start: int,
    stop: int,
    task_seed: int,
    **order: Any,
) -> dict[str, Dataset]:
    """Data for the tasks numbered `start` to `stop` - 1, of `tasks` in all."""
    vectors = np.asarray(family.tasks(tasks, task_seed), np.float64)[start:stop]
    request = Order(family, vectors, range(start, stop), task_seed, **order)
    return load(collector["use"])(request, **collector["options"])
