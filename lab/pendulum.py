"""A task family from a Gymnasium environment: swing a pendulum up under a hidden gravity."""

from typing import Any

import gymnasium
import numpy as np

from omrl_core.envs.adapter import GymFamily
from omrl_core.types import Array


class Pendulum(GymFamily):
    def tasks(self, n: int, seed: int) -> Array:
        return np.random.default_rng(seed).uniform(2, 16, (n, 1))

    def env(self, task: Array, **kwargs: Any) -> gymnasium.Env:
        return gymnasium.make("Pendulum-v1", g=task[0], **kwargs)
