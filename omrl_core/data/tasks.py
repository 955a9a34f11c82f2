"""A task is a family and a vector. Its number only says where a dataset keeps it."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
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


def identity(task: Task, decimals: int | None = None) -> Hashable:
    """Equal for equal tasks, whether a file held them in single or double precision."""
    vector = np.array(task.vector) if decimals is None else np.round(task.vector, decimals)
    return task.family, tuple(vector.astype(np.float32).tolist())


def identities(meta: Meta) -> Array:
    """For each task, the position of the first that is equal to it."""
    first: dict[Hashable, int] = {}
    known = of(replace(meta, environment=meta.environment or meta.family))
    keys = list(map(identity, known)) or list(meta.task_ids)
    return np.array([first.setdefault(key, position) for position, key in enumerate(keys)])


def two_repeated(meta: Meta) -> bool:
    """Whether its tasks are repeats of no more than two, as in `cheetah-dir`.

    Such a dataset tests whether a method tells the two apart, which needs both in training.
    """
    found = identities(meta)
    return len(set(found)) <= min(2, len(found) - 1)


def among(tasks: Sequence[Task], others: Sequence[Task]) -> Array:
    """Which of `tasks` are one of `others`, also where a file has rounded either."""
    exact = set(map(identity, others))
    rounded = exact | {identity(other, decimals) for other in others for decimals in DECIMALS}
    return np.array(
        [identity(t) in rounded or any(identity(t, d) in exact for d in DECIMALS) for t in tasks],
        bool,
    )
