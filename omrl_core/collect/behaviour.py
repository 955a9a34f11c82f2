"""A behaviour policy as a file: one agent's checkpoints, run with NumPy alone."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from omrl_core.collect.stages import MIXED
from omrl_core.envs.locomotion import Locomotion, View
from omrl_core.errors import OmrlError
from omrl_core.files import staged
from omrl_core.types import Array

LAYERS = 3
LOG_STD = (-5.0, 0.5)

NAMES = ("centre", "spread", *(f"{kind}{i}" for i in range(LAYERS) for kind in ("weight", "bias")))

Weights = Mapping[str, Array]  # by `NAMES`


@dataclass(frozen=True)
class Behaviour:
    checkpoints: Sequence[Weights]  # `MIXED` of them, from early to final
    record: Mapping[str, Any]  # what made them

    @property
    def origin(self) -> dict[str, Any]:
        return {key: self.record.get(key) for key in ("command", "commit", "cpu_seconds")}

    def write(self, path: Path) -> None:
        stacked = {k: np.stack([one[k] for one in self.checkpoints]) for k in self.checkpoints[0]}
        with staged(path) as draft:
            save_file(stacked, draft, {"record": json.dumps(self.record)})

    @staticmethod
    def read(path: Path) -> "Behaviour":
        try:
            with safe_open(path, "numpy") as file:
                record = dict(json.loads(file.metadata()["record"]))
                stacked = {name: file.get_tensor(name) for name in NAMES}
            return Behaviour([{k: v[i] for k, v in stacked.items()} for i in range(MIXED)], record)
        except (SafetensorError, LookupError, TypeError, ValueError):
            raise OmrlError(
                f"{path} is damaged, or is not a policy that the collector 'generalist' wrote."
            ) from None

    def check_fit(self, family: Locomotion, tasks: Array, path: Path) -> None:
        final = self.checkpoints[-1]
        sizes = len(final["centre"]), len(final[f"bias{LAYERS - 1}"]) // 2
        if sizes != (family.view(tasks).size, family.spec.act):
            raise OmrlError(
                f"{path} was trained on {self.record.get('family')}, and does not fit "
                f"{family.name}. Name a policy of the same robot."
            )


def halved(weights: Weights) -> Weights:
    """A checkpoint as it is stored: its matrices in float16."""
    return {k: v.astype(np.float16 if v.ndim > 1 else np.float32) for k, v in weights.items()}


def actor(
    weights: Sequence[Weights], view: View, noise: Array
) -> Callable[[Array, Array], tuple[Array, Array]]:
    """One episode of tanh-Gaussian policies: one for all tasks, or one for each.

    `noise` [H, T, A] is standard normal. The actor gives each action with noise, and without.
    """
    net = {k: np.stack([np.atleast_2d(w[k]) for w in weights], dtype="f") for k in weights[0]}
    draws = iter(noise)

    def act(obs: Array, reward: Array) -> tuple[Array, Array]:
        x = view.inputs(obs[:, None])
        x = (x.reshape(len(weights), -1, x.shape[-1]) - net["centre"]) / net["spread"]
        for i in range(LAYERS):
            x = (np.maximum(x, 0) if i else x) @ net[f"weight{i}"] + net[f"bias{i}"]
        mean, raw = x.reshape(len(obs), 2, -1).swapaxes(0, 1)
        both = np.stack([mean + np.exp(log_std(np.tanh(raw))) * next(draws), mean], 1)
        actions = np.tanh(both) @ view.motors
        return actions[:, 0], actions[:, 1]

    return act


def log_std(squashed: Array) -> Array:
    """From (-1, 1) to the range `LOG_STD`."""
    low, high = LOG_STD
    return low + (high - low) / 2 * (squashed + 1)
