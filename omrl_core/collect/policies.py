"""A behaviour policy as a file: one agent's checkpoints, run with NumPy alone."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from omrl_core.envs.locomotion import View
from omrl_core.files import staged
from omrl_core.types import Actor, Array

LAYERS = 3
LOG_STD = (-5.0, 0.5)

Weights = Mapping[str, Array]  # `centre`, `spread`, and `weight<i>` and `bias<i>` for each layer


@dataclass(frozen=True)
class Behaviour:
    checkpoints: Sequence[Weights]  # from early to final
    record: Mapping[str, Any]  # what made them

    def write(self, path: Path) -> None:
        stacked = {k: np.stack([one[k] for one in self.checkpoints]) for k in self.checkpoints[0]}
        with staged(path) as draft:
            save_file(stacked, draft, {"record": json.dumps(self.record)})

    @staticmethod
    def read(path: Path) -> "Behaviour":
        with safe_open(path, "numpy") as file:
            stacked = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            record = json.loads(file.metadata()["record"])
        count = len(stacked["centre"])
        return Behaviour([{k: v[i] for k, v in stacked.items()} for i in range(count)], record)


def halved(weights: Weights) -> Weights:
    """A checkpoint as it is stored: its matrices in float16."""
    return {k: v.astype(np.float16 if v.ndim > 1 else np.float32) for k, v in weights.items()}


def actor(weights: Sequence[Weights], view: View, noise: Array) -> Actor:
    """One episode of tanh-Gaussian policies: one for all tasks, or one for each.

    `noise` [H, T, A] is standard normal.
    """
    net = {k: np.stack([np.atleast_2d(w[k]) for w in weights], dtype="f") for k in weights[0]}
    draws = iter(noise)

    def act(obs: Array, reward: Array) -> Array:
        x = view.inputs(obs[:, None])
        x = (x.reshape(len(weights), -1, x.shape[-1]) - net["centre"]) / net["spread"]
        for i in range(LAYERS):
            x = (np.maximum(x, 0) if i else x) @ net[f"weight{i}"] + net[f"bias{i}"]
        mean, raw = x.reshape(len(obs), 2, -1).swapaxes(0, 1)
        action = np.tanh(mean + np.exp(log_std(np.tanh(raw))) * next(draws))
        return (action[:, None] @ view.motors)[:, 0]

    return act


def log_std(squashed: Any) -> Any:
    """From (-1, 1) to the range `LOG_STD`, for arrays and tensors alike."""
    low, high = LOG_STD
    return low + (high - low) / 2 * (squashed + 1)
