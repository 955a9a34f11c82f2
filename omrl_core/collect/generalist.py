"""One SAC agent for all of a robot's tasks, kept as a file. This trains the stored policies."""

import subprocess
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from omrl_core.collect.base import Order, with_options
from omrl_core.collect.generalist_agent import Settings
from omrl_core.collect.generalist_run import CURVE, Training
from omrl_core.collect.orders import collection
from omrl_core.collect.policies import Behaviour, actor
from omrl_core.data.dataset import Dataset
from omrl_core.envs.locomotion import Locomotion
from omrl_core.errors import OmrlError
from omrl_core.presets.tags import Tags

POLICY = "policy.safetensors"


@with_options(Settings)
def generalist(order: Order, settings: Settings) -> dict[str, Dataset]:
    family = order.family
    if not isinstance(family, Locomotion):
        raise OmrlError(f"{family.name} is not a locomotion family. Use the collector 'sac'.")
    training = Training(order, family, settings)
    training.run()
    behaviour = Behaviour(training.checkpoints, record(training))
    if order.out:
        behaviour.write(order.out / POLICY)
    rounds, view, shape = [], family.view(order.tasks), (family.spec.horizon, family.spec.act)
    for episode in range(order.episodes):
        streams = map(np.random.default_rng, order.seeds("expert actions", episode))
        noise = np.stack([rng.standard_normal(shape) for rng in streams], 1)
        rounds.append(order.run(actor(behaviour.checkpoints[-1:], view, noise), "expert", episode))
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
        "versions": {name: version(name) for name in ("omrl", "torch", *order.family.simulators)},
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
