"""Steps per core of every family. Meta-World's are timed beside stock, on the same actions."""

import time
from statistics import geometric_mean

import numpy as np
import pytest
from stock_metaworld import batch_episodes, stock_env, stock_episode

from omrl_core import names
from omrl_core.collect.base import Order
from omrl_core.collect.scripted import scripted_round
from omrl_core.collect.uniform import uniform_round
from omrl_core.envs.metaworld_names import GOALS, POOLS

BATCH = 10  # as in an evaluation


def order_for(name, count):
    family = names.family(name)
    return Order(family, family.tasks(count, seed=100), range(count), seed=100, episodes=1)


def cpu_time(work):
    start = time.process_time()
    return work(), time.process_time() - start


@pytest.fixture(scope="module")
def speedups():
    """Prints the geometric means, which `pytest -s` shows."""
    found = {"expert": [], "random": []}
    yield found
    for actions, ratios in found.items():
        if ratios:
            print(
                f"\n{actions} actions, {len(ratios)} families: {geometric_mean(ratios):.2f}x stock "
                f"({min(ratios):.2f}x to {max(ratios):.2f}x)"
            )


@pytest.mark.parametrize("name", GOALS)
@pytest.mark.parametrize("actions", ["expert", "random"])
def test_metaworld_episodes(benchmark, speedups, actions, name):
    order, stock = order_for(name, BATCH), stock_env(name)
    run = scripted_round(order, 0.1, 0) if actions == "expert" else uniform_round(order, "", 0)
    taken = run.episodes.actions
    fast, fast_time = benchmark.pedantic(cpu_time, [lambda: batch_episodes(order.env, taken)])
    plain, stock_time = cpu_time(
        lambda: [stock_episode(stock, *pair) for pair in zip(order.tasks, taken, strict=True)]
    )
    for ours, theirs in zip(fast, zip(*plain, strict=True), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    steps = taken[..., 0].size
    benchmark.extra_info.update(
        steps_per_second=steps / fast_time, stock_steps_per_second=steps / stock_time
    )
    speedups[actions].append(stock_time / fast_time)


@pytest.mark.parametrize(
    "name", [name for name in names.BUILT_IN["family"] if name not in GOALS | POOLS]
)
@pytest.mark.parametrize("count", [1, 20])
def test_random_episodes(benchmark, count, name):
    order = order_for(name, count)
    run = benchmark.pedantic(uniform_round, [order, "", 0], rounds=3, warmup_rounds=1)
    benchmark.extra_info["steps"] = int(run.episodes.lengths.sum())
    assert run.episodes.lengths.min() > 0
