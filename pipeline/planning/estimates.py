"""Rough costs of jobs on one CPU core: they order the work, scale progress bars and size a run."""

import shutil
from collections.abc import Mapping
from typing import Any, NamedTuple

import psutil

from omrl_core.collect import costs, orders
from omrl_core.envs.base import TaskFamily
from omrl_core.errors import OmrlError
from omrl_core.presets import recipes
from omrl_core.types import Spec

from ..running.job import Job
from ..running.store import Store

MODEL_BYTES = 500_000
COPIES = 3  # of every file: in the job store, in the workspace and in DVC's cache
PEAK_MEMORY = 4  # times a dataset's size, while it is joined or loaded


class Cost(NamedTuple):
    seconds: float
    bytes: int


def dataset_bytes(spec: Spec, steps: int) -> int:
    return 4 * steps * (spec.obs + spec.act + 1)


def copying(size: int) -> Cost:
    return Cost(0.5 + size / 5e7, size)


def collection(family: TaskFamily, order: Mapping[str, Any], quality: str) -> Cost:
    steps = (
        (order["stop"] - order["start"])
        * orders.episodes(family, order, quality)
        * family.spec.horizon
    )
    return Cost(orders.seconds(family, order), dataset_bytes(family.spec, steps))


def training(recipe: Mapping[str, Any], spec: Spec) -> Cost:
    return Cost(recipes.seconds(recipe, spec), MODEL_BYTES * (1 + recipe["snapshots"]))


def evaluation(family: TaskFamily, tasks: int, episodes: int) -> Cost:
    return Cost(costs.rolling(family, tasks, episodes), 100_000)


def refuse_oversize(stages: Mapping[str, Mapping[str, Job]]) -> None:
    """Stop before a run that cannot end."""
    memory = psutil.virtual_memory().total
    for job in stages["split"].values():
        if PEAK_MEMORY * job.bytes > memory:
            raise OmrlError(
                f"{job.label} needs about {PEAK_MEMORY * job.bytes / 1e9:,.0f} GB of memory, and "
                f"this machine has {memory / 1e9:,.0f} GB. Lower collect.episodes or collect.tasks."
            )
    needed = COPIES * sum(job.bytes for jobs in stages.values() for job in jobs.values())
    free = shutil.disk_usage(".").free
    store = Store()
    if needed > free and needed > free + COPIES * store.size(store.keys()):
        raise OmrlError(
            f"this selection needs about {needed / 1e9:,.0f} GB of disk, and {free / 1e9:,.0f} GB "
            "is free. Select fewer families, lower collect.episodes, or run `omrl store --prune`."
        )
