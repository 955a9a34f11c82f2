"""A task family: slide along a line to a hidden point."""

import numpy as np

from omrl_core.envs.base import ArrayFamily
from omrl_core.types import Array, Spec


class Slide(ArrayFamily):
    spec = Spec(obs=1, act=1, horizon=20)
    group = "point"  # use the presets for small problems

    def tasks(self, n: int, seed: int) -> Array:
        return np.random.default_rng(seed).uniform(-1, 1, (n, 1))

    def step(self, task: Array, obs: Array, action: Array) -> tuple[Array, Array]:
        moved = obs + 0.1 * action
        return moved, -np.abs(moved - task)[:, 0]
