"""What the benchmarks share: data of a family's size, and a clock."""

import time

import numpy as np

from omrl_core import names
from omrl_core.data.dataset import Dataset, Meta
from omrl_core.presets.tags import Tags

FAMILIES = {"point-robot": "point-robot", "ml1": "reach"}  # a small and a large problem


def random_data(name, tasks, episodes):
    family = names.family(name)
    return noise(name, family.spec, family.tasks(tasks, 100).tolist(), episodes)


def noise(name, spec, vectors, episodes):
    rng, tasks = np.random.default_rng(0), len(vectors)
    count = tasks * episodes
    return Dataset(
        Meta(name, "expert", spec.horizon, list(range(tasks)), name, vectors),
        rng.random((count * (spec.horizon + 1), spec.obs), np.float32),
        rng.random((count * spec.horizon, spec.act), np.float32),
        rng.random(count * spec.horizon, np.float32),
        np.full(count, spec.horizon),
        np.zeros(count, bool),
        np.repeat(np.arange(tasks), episodes),
        np.arange(count),
    )


def tags(name, preset="fast"):
    return Tags.of(names.family(name), "expert", preset, "gcc")


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
