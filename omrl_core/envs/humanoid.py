"""Humanoid with a hidden direction."""

from collections.abc import Sequence

import numpy as np

from omrl_core.envs.locomotion import Heading, View
from omrl_core.envs.simulator import mujoco
from omrl_core.types import Array, Spec

# In a mirror, each joint is this one, with this sign: the abdomen's three, the legs', the arms'.
_TWINS = np.r_[0:3, 7:11, 3:7, 14:17, 11:14]
_JOINT_SIGNS = np.array([-1, 1, -1, *[1] * 8, *[-1, -1, 1] * 2])
_MOTOR_SIGNS = _JOINT_SIGNS[np.r_[1, 0, 2:17]]  # the first two motors are in the other order


class HumanoidDir(Heading):
    """Keeps the 28 constant zeros that Humanoid-v5 drops, so that the papers' datasets fit."""

    spec = Spec(obs=376, act=17, horizon=200)
    xml = "humanoid.xml"
    reset_noise = 0.01
    gaussian_start = False
    speed_weight = 1.25
    control_cost = 0.1
    contact_forces = True
    essential = slice(45)
    alive_bonus = 1.0

    def observed(self, data: mujoco.MjData) -> Sequence[Array]:
        parts = data.qpos[2:], data.qvel, data.cinert, data.cvel, data.qfrc_actuator, data.cfrc_ext
        return [part.ravel() for part in parts]

    def tracked(self, data: mujoco.MjData) -> Array:
        return data.xipos.ravel()

    def position(self, tracked: Array) -> Array:
        """The centre of mass, over the ground."""
        mass, bodies = self.model.body_mass, tracked.reshape(len(tracked), -1, 3)
        return (mass[:, None] * bodies[..., :2]).sum(1) / mass.sum()

    def healthy(self, obs: Array) -> Array:
        """Clear of the height at which `humanoid-dir-pearl` ends."""
        return obs[..., 0] > 1.05

    def view(self, tasks: Array) -> View:
        """A goal on the right is seen in a mirror, so the agent need only learn to turn left."""
        seen, told, motors = super().view(tasks)
        entries = np.r_[0:5, 5 + _TWINS, 22:28, 28 + _TWINS]
        signs = np.r_[1, 1, -1, 1, -1, _JOINT_SIGNS, 1, -1, 1, -1, 1, -1, _JOINT_SIGNS]
        right = self.bearing(tasks) < 0
        seen[right] = seen[right][..., entries] * signs
        motors[right] = motors[right][..., _TWINS] * _MOTOR_SIGNS
        return View(seen, told, motors)

    def bonus(self, forces: Array) -> Array:
        return self.alive_bonus - np.minimum(5e-7 * np.square(forces).sum(-1), 10)


class HumanoidDirPearl(HumanoidDir):
    """PEARL's definition, which newer papers score on: a larger bonus, and falls."""

    alive_bonus = 5.0

    def fallen(self, obs: Array) -> Array:
        return (obs[:, 0] < 1) | (obs[:, 0] > 2)
