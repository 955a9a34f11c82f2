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
