"""A task is a family and a vector. Its number only says where a dataset keeps it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from omrl_core.data.dataset import Meta
from omrl_core.types import Array

DECIMALS = range(3, 7)  # to which other projects' files round task vectors


class Task(NamedTuple):
    family: str  # a built-in name, or module:object
    vector: Sequence[float]
    expert_return: float | None = None
    random_return: float | None = None


def of(meta: Meta) -> list[Task]:
    """A dataset's tasks; none if it does not say what they are."""
    if not (meta.environment and meta.tasks):
        return []
    unknown = [None] * len(meta.tasks)
    families = meta.families or [meta.environment] * len(meta.tasks)
    returns = meta.expert_returns or unknown, meta.random_returns or unknown
    return list(map(Task, families, meta.tasks, *returns))


def identities(meta: Meta) -> Array:
    """For each task, the position of the first that is equal to it."""
    if not meta.tasks:
        return np.arange(len(meta.task_ids))
    first: dict[object, int] = {}
    families = meta.families or [""] * len(meta.tasks)
    keys = zip(families, (tuple(np.array(v, np.float32)) for v in meta.tasks), strict=True)
    return np.array([first.setdefault(key, position) for position, key in enumerate(keys)])


def among(tasks: Sequence[Task], others: Sequence[Task]) -> Array:
    """Which of `tasks` are one of `others`, also where a file has rounded either."""

    def key(task: Task, decimals: int | None = None) -> object:
        vector = np.array(task.vector) if decimals is None else np.round(task.vector, decimals)
        return task.family, tuple(vector.astype(np.float32))

    exact = {key(other) for other in others}
    rounded = exact | {key(other, decimals) for other in others for decimals in DECIMALS}
    return np.array(
        [key(task) in rounded or any(key(task, d) in exact for d in DECIMALS) for task in tasks],
        bool,
    )
