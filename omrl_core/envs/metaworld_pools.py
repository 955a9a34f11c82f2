"""ML10 and ML45: several Meta-World families as one, with no label to tell an agent which."""

import numpy as np

from omrl_core.envs import pool
from omrl_core.envs.base import BatchEnv, TaskFamily
from omrl_core.envs.metaworld import MetaWorld
from omrl_core.envs.metaworld_names import LONGEST_TASK, POOLS, numbered
from omrl_core.errors import OmrlError
from omrl_core.types import Array


class MetaWorldPool(TaskFamily):
    """Datasets keep each task's family and vector apart. Here the two are `numbered` as one."""

    spec, group, simulators = MetaWorld.spec, MetaWorld.group, MetaWorld.simulators
    task_size = 1 + LONGEST_TASK

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.members = [MetaWorld(member) for member in POOLS[name]]

    @property
    def task_count(self) -> int:
        return MetaWorld.task_count * len(self.members)

    def tasks(self, n: int, seed: int) -> Array:
        """The families take turns."""
        each = -(-n // len(self.members))
        own = [
            [numbered(self.name, family.name, task) for task in family.tasks(each, seed).tolist()]
            for family in self.members[:n]
        ]
        return np.stack(own, 1).reshape(-1, self.task_size)[:n]

    def checked(self, tasks: object) -> Array:
        vectors = super().checked(tasks)
        if not np.isin(vectors[:, 0], range(len(self.members))).all():
            raise OmrlError(
                f"{self.name}: a task starts with its family's number, 0 to "
                f"{len(self.members) - 1}, in the order {', '.join(POOLS[self.name])}."
            )
        return vectors

    def make(self, tasks: Array) -> BatchEnv:
        vectors = self.checked(tasks)
        families = [self.members[int(number)] for number in vectors[:, 0]]
        own = [row[1 : 1 + f.task_size] for f, row in zip(families, vectors, strict=True)]
        return pool.make(families, own)
