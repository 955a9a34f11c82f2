"""What a collector is, what it is asked for, and how it turns rollouts into datasets.

A collector is a function `(order, *, option=default, ...) -> {quality: Dataset}` under
`@collector`, which says what it gives.
"""

import inspect
import logging
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from omrl_core.collect.catalogue import QUALITIES
from omrl_core.data.dataset import Dataset, Meta
from omrl_core.envs.base import BatchEnv, TaskFamily
from omrl_core.envs.rollout import Rollout, rollout
from omrl_core.errors import OmrlError, unknown
from omrl_core.presets.tags import Tags
from omrl_core.types import Array, Episodes

# As `Actor`, but it may give a pair: the action, and what it would have been without noise.
NoisyActor = Callable[[Array, Array], Array | tuple[Array, Array]]
Collector = Callable[..., dict[str, Dataset]]
Options = dict[str, Any]


@dataclass(frozen=True)
class Order:
    """Data wanted for some of a family's tasks."""

    family: TaskFamily
    tasks: Array  # [T, D]
    task_ids: Sequence[int]  # their numbers among all the family's tasks
    seed: int
    episodes: int  # per task; see `orders.episodes` for `replay` and `mixed`
    device: str = "cpu"
    scratch: Path | None = None  # a folder that outlives a kill, for resuming
    progress: Callable[[float], None] = lambda fraction: None
    warn: Callable[[str], None] = logging.getLogger("omrl").warning  # told of each poor expert
    data_seed: int = 0  # `seed` drew the tasks; this tells their datasets apart
    out: Path | None = None  # a folder for what is made beside the data, such as a policy
    quality: str = "expert"  # the one that is wanted of a collector that does not train

    @cached_property
    def env(self) -> BatchEnv:
        return self.family.make(self.tasks)

    def seeds(self, purpose: str, episode: int = 0) -> Array:
        """[T] seeds that depend on the task, not on which other tasks share the order."""
        label = zlib.crc32(purpose.encode())
        again = [self.data_seed] if self.data_seed else []
        entropy = ([self.seed, task, label, episode, *again] for task in self.task_ids)
        return np.array([np.random.SeedSequence(e).generate_state(1)[0] for e in entropy], np.int64)

    def normal(self, purpose: str, episode: int) -> Array:
        """[H, T, A]: standard normal noise for the actions of one episode in every task."""
        spec, streams = self.family.spec, self.streams(purpose, episode)
        return np.stack([rng.normal(size=(spec.horizon, spec.act)) for rng in streams], 1)

    def streams(self, purpose: str, episode: int) -> list[np.random.Generator]:
        return [np.random.default_rng(seed) for seed in self.seeds(f"{purpose} actions", episode)]

    def run(self, actor: NoisyActor, purpose: str, episode: int) -> Rollout:
        """One episode in every task."""
        noiseless: list[Array] = []

        def act(obs: Array, reward: Array) -> Array:
            action = actor(obs, reward)
            if not isinstance(action, tuple):
                return action
            noiseless.append(np.clip(action[1], -1, 1))
            return action[0]

        run = rollout(self.env, self.family.spec, act, self.seeds(purpose, episode))
        if not noiseless:
            return run
        errors = np.zeros_like(run.episodes.actions)
        errors[:, : len(noiseless)] = np.stack(noiseless, 1)
        errors -= run.episodes.actions
        return replace(run, noise=(np.square(errors).mean(-1) * run.episodes.valid).sum(-1))

    def dataset(self, quality: str, rounds: Sequence[Rollout], **provenance: Any) -> Dataset:
        """`provenance` says what made the data, and is the same for every order of a family."""
        simulators = {name: version(name) for name in self.family.simulators}
        provenance = {"action_noise": _action_noise(rounds), **provenance}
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


def _action_noise(rounds: Sequence[Rollout]) -> float | None:
    """The root mean square of what noise added to an action's entries, averaged over tasks."""
    noise = [run.noise for run in rounds if run.noise is not None]
    if len(noise) < len(rounds):
        return None
    steps = np.sum([run.episodes.lengths for run in rounds], 0)
    return float(np.sqrt(np.sum(noise, 0, float) / steps).mean())


def pooled_provenance(parts: Sequence[Dataset]) -> dict[str, Any]:
    """That of a dataset joined from these parts, each of which measured its own action noise."""
    noise = [part.meta.provenance.get("action_noise") for part in parts]
    weights = [part.task_count for part in parts]
    mean = None if None in noise else round(float(np.average(np.array(noise), weights=weights)), 3)
    return parts[0].meta.provenance | {"action_noise": mean}


@dataclass(frozen=True)
class Effort:
    """What a run does besides the episodes that it is ordered to keep."""

    episodes: float = 0  # per task, run and not kept in the quality that is wanted
    seconds: float = 0  # of one core, outside those episodes
    replay: int | None = None  # episodes per task in `replay`, where that is not the order's number


@dataclass(frozen=True)
class Traits:
    """What a collector says of itself."""

    gives: Sequence[str] = ("expert",)
    trains: bool = False  # one run then makes all that it gives, and may get a GPU
    all_tasks: bool = False  # one run must cover every task, for each task's data depends on all
    files: Sequence[str] = ()  # what it writes to `order.out`
    example: str = "point-robot"  # the family on which `omrl check` runs it
    version: int = 0  # the N of its datasets' ids, `-vN`
    # Called while planning, with the options. It may refuse the family, or add to the options.
    prepare: Callable[[Tags, Options], Options] = lambda tags, options: options
    # Called with the family, the order as `orders.orders` gives it, and the options.
    effort: Callable[..., Effort] = lambda *_: Effort()


def collector(*gives: str, **traits: Any) -> Callable[[Collector], Collector]:
    """Mark a function as a collector of these qualities. `Traits` lists what else it may say."""
    if not gives or not all(isinstance(quality, str) for quality in gives):
        raise OmrlError('@collector needs the qualities that it gives, as in @collector("expert").')
    for quality in gives:
        if quality not in QUALITIES:
            raise unknown("@collector", quality, QUALITIES)

    def decorate(function: Collector) -> Collector:
        vars(function)["traits"] = Traits(gives, **traits)
        return function

    return decorate


def is_collector(component: object) -> bool:
    return isinstance(getattr(component, "traits", None), Traits)


def with_options(settings: type) -> Callable[[Collector], Collector]:
    """Turn `function(order, settings)` into a collector whose options are a dataclass's fields."""

    def decorate(function: Collector) -> Collector:
        @wraps(function)
        def unpacked(order: Order, **options: Any) -> dict[str, Dataset]:
            return function(order, settings(**options))

        own = inspect.signature(function)
        parameters = [own.parameters["order"], *inspect.signature(settings).parameters.values()]
        vars(unpacked)["__signature__"] = own.replace(parameters=parameters)
        return unpacked

    return decorate
