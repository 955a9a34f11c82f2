"""Rough costs of jobs on one CPU core: they order the work, scale progress bars and size a run."""

import shutil
from collections.abc import Mapping
from typing import Any, NamedTuple

import psutil

from omrl_core.envs.base import TaskFamily
from omrl_core.errors import OmrlError
from omrl_core.types import Spec

from ..running.job import Job
from ..running.store import Store

FLOPS = 75e9
UPDATE_OVERHEAD = 1.5e-3  # seconds that an update spends outside its matrix products
STEP_SECONDS = {"point": 5e-6, "locomotion": 1.2e-4, "metaworld": 2.5e-4, "custom": 2e-5}
START_SECONDS = {"metaworld": 0.05}  # to build one environment
# Floating-point operations per weight and row in one update, for a backbone's critics together.
CRITIC_PASSES = {"Brac": 28, "Sac": 26, "Td3Bc": 20, "Iql": 24}
DUAL_PASSES = 62
PEAK_MEMORY = 4  # times a dataset's size, while it is joined or loaded


class Cost(NamedTuple):
    seconds: float
    bytes: int


def dataset_bytes(spec: Spec, steps: int) -> int:
    return 4 * steps * (spec.obs + spec.act + 1)


def copying(size: int) -> Cost:
    return Cost(0.5 + size / 5e7, size)


def collection(family: TaskFamily, order: Mapping[str, Any], quality: str) -> Cost:
    spec, options = family.spec, order["collector"]["options"]
    tasks, run = order["stop"] - order["start"], order["episodes"]
    kept, learning = run, 0.0
    if "iterations" in options:
        history = options["random_episodes"]
        history += options["iterations"] * options["episodes_per_iteration"]
        run = 2 * run + history + options["checkpoints"] * options["probe_episodes"]
        kept = history if quality == "replay" else kept
        agents = 1 if order["collector"]["use"].endswith("shared_sac") else tasks
        flops = agents * options["batch"] * 34 * _weights(spec, options)
        updates = options["iterations"] * options["updates_per_iteration"]
        learning = updates * (UPDATE_OVERHEAD + flops / FLOPS)
    size = dataset_bytes(spec, tasks * kept * spec.horizon)
    return Cost(learning + evaluation(family, tasks, run).seconds, size)


def training(recipe: Mapping[str, Any], spec: Spec) -> Cost:
    options = recipe["options"]
    rows, steps = options.get("tasks", 1) * options.get("batch", 256), options.get("steps", 1000)
    if "backbone" not in options:  # MACAW: two batches through two networks, twice differentiated
        weights = _weights(spec, options) * options.get("code", 1) * 2
        flops = 50 * rows * _weights(spec, options) + 100 * weights
        return Cost(
            steps * (3 * UPDATE_OVERHEAD + flops / FLOPS), 4 * weights * (1 + recipe["snapshots"])
        )
    backbone, weights = options["backbone"], _weights(spec, options["policy"])
    passes = CRITIC_PASSES.get(backbone["use"].partition(":")[2], 0)
    passes += DUAL_PASSES * (backbone["options"].get("divergence") == "dual")
    flops = rows * (6 * weights + passes * _weights(spec, backbone["options"]))
    if "encoder" in options:
        context = options["tasks"] * (options["context_size"] or spec.horizon)
        flops += 6 * context * _weights(spec, options["encoder"]) * len(options["objectives"])
    steps += sum(options.get(key, 0) for key in ("pretrain_steps", "model_steps")) / 2
    steps += options.get("vae_steps", 0) * min(options.get("window", 0), 2 * spec.horizon) / 15
    return Cost(steps * (UPDATE_OVERHEAD + flops / FLOPS), 5 * weights * (1 + recipe["snapshots"]))


def evaluation(family: TaskFamily, tasks: int, episodes: int) -> Cost:
    step = STEP_SECONDS.get(family.group, STEP_SECONDS["custom"])
    start = tasks * START_SECONDS.get(family.group, 0)
    return Cost(0.1 + start + episodes * family.spec.horizon * (tasks * step + 1e-4), 100_000)


def refuse_oversize(stages: Mapping[str, Mapping[str, Job]]) -> None:
    """Stop before a run that cannot end."""
    memory = psutil.virtual_memory().total
    for job in stages["split"].values():
        if PEAK_MEMORY * job.bytes > memory:
            raise OmrlError(
                f"{job.label} needs about {PEAK_MEMORY * job.bytes / 1e9:,.0f} GB of memory, and "
                f"this machine has {memory / 1e9:,.0f} GB. Lower collect.episodes or collect.tasks."
            )
    needed = sum(job.bytes for jobs in stages.values() for job in jobs.values())
    free = shutil.disk_usage(".").free
    if needed > free and needed > free + Store().size():
        raise OmrlError(
            f"this selection needs about {needed / 1e9:,.0f} GB of disk, and {free / 1e9:,.0f} GB "
            "is free. Select fewer families, lower collect.episodes, or run `omrl store --prune`."
        )


def _weights(spec: Spec, sizes: Mapping[str, Any]) -> int:
    width, depth = sizes.get("width", 0), sizes.get("depth", 1)
    return (spec.obs + spec.act + 8) * width + (depth - 1) * width**2
