"""Ant with a hidden direction."""

from collections.abc import Sequence

import mujoco

from omrl_core.envs.locomotion import Heading
from omrl_core.types import Array, Spec


class AntDir(Heading):
    """The reward is the torso's speed in that direction, with no cost or bonus."""

    spec = Spec(obs=27, act=8, horizon=200)
    xml = "ant.xml"

    def observed(self, data: mujoco.MjData) -> Sequence[Array]:
        return data.qpos[2:], data.qvel

    def tracked(self, data: mujoco.MjData) -> Array:
        return data.body("torso").xpos[:2]

    def healthy(self, obs: Array) -> Array:
        """Neither leaping nor on its back, where an untrained ant spends half of its time."""
        upright = 1 - 2 * (obs[..., 2] ** 2 + obs[..., 3] ** 2)  # the cosine of the torso's tilt
        return (obs[..., 0] <= 1) & (upright >= 0.3)
