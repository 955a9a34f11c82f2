"""Contract checks for a user's collector: `omrl check`."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from omrl_core import names
from omrl_core.collect.base import Order
from omrl_core.collect.orders import collection, traits
from omrl_core.collect.run import run_collector
from omrl_core.collect.stages import mixture
from omrl_core.data.dataset import Dataset
from omrl_core.envs.rollout import repeating, rollout
from omrl_core.errors import OmrlError
from omrl_core.presets.tags import Tags

TASKS, EPISODES, TASK_SEED = 3, 2, 100


def check(reference: str) -> Iterator[str]:
    """Yields each property that holds, and raises at the first that does not."""
    said = traits(reference)
    family = names.family(said.example)
    tags = Tags.of(family, "expert", "fast", family.protocol, smoke=True)
    recipe = collection(tags, {"collector": reference})["collector"]

    def run(quality: str, start: int = 0, **more: Any) -> Dataset:
        with TemporaryDirectory() as folder:
            out, scratch = Path(folder, "out"), Path(folder, "scratch")
            out.mkdir()
            scratch.mkdir()
            more |= {"out": out, "scratch": scratch, "warn": lambda message: None}
            more |= {"episodes": EPISODES} | ({} if said.trains else {"quality": quality})
            made = run_collector(family, recipe, TASKS, start, TASKS, TASK_SEED, **more)
            if missing := [name for name in said.files if not (out / name).exists()]:
                raise OmrlError(f"it did not write {missing[0]} to `order.out`.")
        return made[quality].checked(f"its {quality} data")

    data = {quality: run(quality) for quality in said.gives}
    yield f"it gives {', '.join(data)} data of {family.name}"
    counts = {"mixed": len(mixture(EPISODES))}
    full = (
        quality == "replay" or (np.bincount(one.task) == counts.get(quality, EPISODES)).all()
        for quality, one in data.items()
    )
    yield _holds(all(full), "each task has its episodes", "Run `order.episodes` rounds.")
    order = Order(family, family.tasks(TASKS, TASK_SEED), range(TASKS), TASK_SEED, EPISODES)
    real = all(_replays(order, one) for one in data.values())
    yield _holds(real, "its episodes replay in the environment", "Leave rollouts as they are.")

    quality, first = next(iter(data.items()))
    remedy = "Draw from `order.normal`, `order.streams` or `order.seeds` alone."
    yield _holds(_same(first, run(quality)), "the same seeds give the same data", remedy)
    other = not np.array_equal(first.seeds, run(quality, data_seed=1).seeds)
    yield _holds(other, "another data seed gives other episodes", "Run them with `order.run`.")
    if not said.all_tasks:
        apart = _same(first.subset([TASKS - 1]), run(quality, start=TASKS - 1), exactly=False)
        remedy += " Or say that it needs them all: @collector(..., all_tasks=True)."
        yield _holds(apart, "a task gets the same data beside others as alone", remedy)


def _holds(condition: bool, claim: str, remedy: str) -> str:
    if not condition:
        raise OmrlError(f"it is not so that {claim}. {remedy}")
    return claim


def _same(one: Dataset, other: Dataset, exactly: bool = True) -> bool:
    """Products of other shapes may round differently."""
    pairs = ((array, other.arrays()[name]) for name, array in one.arrays().items())
    tolerance = 0 if exactly else 1e-3
    return all(a.shape == b.shape and np.allclose(a, b, tolerance, tolerance) for a, b in pairs)


def _replays(order: Order, data: Dataset) -> bool:
    """Whether each task's first seed and actions give its recorded steps."""
    index = np.searchsorted(data.task, range(TASKS))
    recorded = data.episodes(index)
    again = rollout(order.env, data.spec, repeating(recorded.actions), data.seeds[index]).episodes
    return np.allclose(again.obs, recorded.obs) and np.allclose(again.rewards, recorded.rewards)
