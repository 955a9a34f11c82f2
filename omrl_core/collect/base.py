"""What a collector is asked for, and how it turns rollouts into datasets.

A collector is a function `(order, *, option=default, ...) -> {quality: Dataset}`.
"""

import inspect
import logging
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, wraps
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from omrl_core.data.dataset import Dataset, Meta
from omrl_core.envs.base import BatchEnv, TaskFamily
from omrl_core.envs.rollout import Rollout, rollout
from omrl_core.types import Actor, Array, Episodes


@dataclass(frozen=True)
class Order:
    """Data wanted for some of a family's tasks."""

    family: TaskFamily
    tasks: Array  # [T, D]
    task_ids: Sequence[int]  # their numbers among all the family's tasks
    seed: int
    episodes: int  # per task; `replay` keeps all that were run instead
    device: str = "cpu"
    scratch: Path | None = None  # a folder that outlives a kill, for resuming
    progress: Callable[[float], None] = lambda fraction: None
    warn: Callable[[str], None] = logging.getLogger("omrl").warning  # told of each poor expert
    data_seed: int = 0  # `seed` drew the tasks; this tells their datasets apart
    out: Path | None = None  # a folder for what is made beside the data, such as a policy

    @cached_property
    def env(self) -> BatchEnv:
        return self.family.make(self.tasks)

    def seeds(self, purpose: str, episode: int = 0) -> Array:
        """[T] seeds that depend on the task, not on which other tasks share the order."""
        label = zlib.crc32(purpose.encode())
        again = [self.data_seed] if self.data_seed else []
        entropy = ([self.seed, task, label, episode, *again] for task in self.task_ids)
        return np.array([np.random.SeedSequence(e).generate_state(1)[0] for e in entropy], np.int64)

    def run(self, actor: Actor, purpose: str, episode: int) -> Rollout:
        """One episode in every task."""
        return rollout(self.env, self.family.spec, actor, self.seeds(purpose, episode))

    def dataset(self, quality: str, rounds: Sequence[Rollout], **provenance: Any) -> Dataset:
        """`provenance` says what made the data, and is the same for every order of a family."""
        simulators = {name: version(name) for name in self.family.simulators}
        provenance |= {"data_seed": self.data_seed} if self.data_seed else {}
        meta = Meta(
            self.family.name,
            quality,
            self.family.spec.horizon,
            list(self.task_ids),
            tasks=self.tasks.tolist(),
            provenance={**provenance, "task_seed": self.seed, "simulators": simulators},
        )
        dense = [one.dense_rewards for one in rounds if one.dense_rewards is not None]
        return Dataset.from_episodes(
            meta,
            Episodes.stack([one.episodes for one in rounds]),
            np.stack([one.seeds for one in rounds], 1),
            np.stack(dense, 1) if dense else None,
        )


Collector = Callable[..., dict[str, Dataset]]


def with_options(settings: type) -> Callable[[Collector], Collector]:
    """Turn `function(order, settings)` into a collector whose options are a dataclass's fields."""

    def decorate(function: Collector) -> Collector:
        @wraps(function)
        def collector(order: Order, **options: Any) -> dict[str, Dataset]:
            return function(order, settings(**options))

        own = inspect.signature(function)
        parameters = [own.parameters["order"], *inspect.signature(settings).parameters.values()]
        vars(collector)["__signature__"] = own.replace(parameters=parameters)
        return collector

    return decorate
