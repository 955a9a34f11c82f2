"""One SAC agent for all of a robot's tasks, kept as a file. This trains the stored policies."""

import subprocess
from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from omrl_core.collect.base import Effort, Order, collector, with_options
from omrl_core.collect.behaviour import Behaviour
from omrl_core.collect.costs import rolling, updating
from omrl_core.collect.generalist_agent import Settings
from omrl_core.collect.generalist_run import CURVE, Training
from omrl_core.collect.orders import collection
from omrl_core.collect.stored import played, robot
from omrl_core.data.dataset import Dataset
from omrl_core.envs.base import TaskFamily
from omrl_core.envs.locomotion import Heading
from omrl_core.errors import OmrlError
from omrl_core.presets.tags import Tags

POLICY = "policy.safetensors"


def _effort(family: TaskFamily, order: Mapping[str, Any], options: Mapping[str, Any]) -> Effort:
    updates, robots = options["updates"], options["robots"]
    rounds = updates * options["steps_per_update"] / robots / family.spec.horizon
    return Effort(0, rolling(family, robots, rounds) + updating(family, 1, updates, options) / 2)


@collector("expert", trains=True, all_tasks=True, files=[POLICY], version=1, effort=_effort)
@with_options(Settings)
def generalist(order: Order, settings: Settings) -> dict[str, Dataset]:
    """The collector `stored` makes the other qualities from the file."""
    if settings.facing and not isinstance(order.family, Heading):
        raise OmrlError(f"collect.generalist.facing: {order.family.name} cannot turn. Set it to 0.")
    training = Training(order, robot(order.family), settings)
    training.run()
    behaviour = Behaviour(training.checkpoints, record(training))
    if order.out:
        behaviour.write(order.out / POLICY)
    rounds = played(replace(order, quality="expert", progress=lambda fraction: None), [behaviour])
    return {"expert": order.dataset("expert", rounds, collector="generalist", **vars(settings))}


def record(training: Training) -> dict[str, Any]:
    """The command, commit and compute that made the agent, and where each checkpoint stands."""
    order, curve = training.order, np.array(training.curve)
    rounds = curve[np.searchsorted(curve[:, 0], training.marks)].round(1).tolist()
    return {
        "family": order.family.name,
        "command": command(order, training.settings),
        "commit": commit(),
        "cpu_seconds": round(curve[-1, 2]),
        "settings": vars(training.settings),
        "versions": {name: version(name) for name in ("omrl", "numpy", *order.family.simulators)},
        "checkpoints": [
            dict(zip(CURVE, row, strict=True)) | {"updates": mark}
            for row, mark in zip(rounds, training.marks, strict=True)
        ],
    }


def command(order: Order, settings: Settings) -> str:
    tags = Tags.of(order.family, "expert", "fast", order.family.protocol)
    usual = collection(tags, {"collector": "generalist"})["collector"]["options"]
    chosen = {
        "family": order.family.name,
        "task_seed": order.seed,
        **({"data_seed": order.data_seed} if order.data_seed else {}),
        "collect.collector": "generalist",
        "collect.episodes": order.episodes,
        **{f"++collect.generalist.{k}": v for k, v in vars(settings).items() if v != usual[k]},
    }
    return " ".join(["dvc exp run collect", *(f"-S {k}={v}" for k, v in chosen.items())])


def commit() -> str | None:
    """That of the code which is running; None for an installed package."""
    root = Path(__file__).parents[2]
    if not (root / ".git").exists():
        return None
    return subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=root, text=True).strip()
