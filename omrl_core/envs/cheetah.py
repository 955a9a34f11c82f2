"""Half-Cheetah with a hidden target speed or direction."""

from collections.abc import Sequence

import numpy as np

from omrl_core.envs.locomotion import Locomotion
from omrl_core.envs.simulator import mujoco
from omrl_core.types import Array, Spec

TOP_SPEED = 3.0


class Cheetah(Locomotion):
    """Observes its joints, their velocities and the position of its torso."""

    spec = Spec(obs=20, act=6, horizon=200)
    xml = "half_cheetah.xml"
    control_cost = 0.05
    essential = slice(17)

    def observed(self, data: mujoco.MjData) -> Sequence[Array]:
        return data.qpos[1:], data.qvel, data.body("torso").xpos


class CheetahVel(Cheetah):
    protocol = "gcc"

    def tasks(self, n: int, seed: int) -> Array:
        """Seed 0 gives the speeds of GCC's and FOCAL's code."""
        rng = np.random.RandomState(1337) if seed == 0 else np.random.default_rng(seed)
        return rng.uniform(0, TOP_SPEED, (n, 1))

    def reward(self, task: Array, features: Array) -> Array:
        return features[..., 1] - np.abs(features[..., 0] - task[..., 0])


class CheetahDir(Cheetah):
    """There are only two tasks, so test tasks repeat training tasks."""

    def tasks(self, n: int, seed: int) -> Array:
        return np.random.default_rng(seed).choice([-1.0, 1.0], (n, 1))

    def order(self, tasks: Array) -> None:
        """Two tasks leave nothing out of range."""

    def reward(self, task: Array, features: Array) -> Array:
        return task[..., 0] * features[..., 0] + features[..., 1]
