"""Ant with a hidden direction."""

from collections.abc import Sequence

import numpy as np

from omrl_core.envs.locomotion import Heading, View, turn
from omrl_core.envs.simulator import mujoco
from omrl_core.types import Array, Spec

# Each leg's hip, then its ankle, going round the torso. Two of the ankles bend the other way.
_JOINT_SIGNS = np.array([1, 1, 1, -1, 1, -1, 1, 1])
_MOTOR_SIGNS = np.roll(_JOINT_SIGNS, 2)  # the motors start at the last leg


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

    def view(self, tasks: Array) -> View:
        """Ant's four legs are alike, so the one nearest to the goal is called its front."""
        seen, told, motors = super().view(tasks)
        quarters = np.floor(self.bearing(tasks) / (np.pi / 2)).astype(int)
        front = (quarters + 0.5) * np.pi / 2
        turn(seen, 1, 4, front / 2)  # the torso's quaternion
        turn(seen, 2, 3, -front / 2)
        turn(seen, 16, 17, -front)  # its angular velocity
        for task, shift in enumerate(2 * quarters):
            for joints in (seen[task, :, 5:13], seen[task, :, 19:27]):
                joints[:] = np.roll(joints * _JOINT_SIGNS, -shift, -1) * _JOINT_SIGNS
            motors[task] = np.roll(motors[task] * _MOTOR_SIGNS, shift, -1) * _MOTOR_SIGNS
        return View(seen, told, motors)


class AntDirPearl(AntDir):
    """PEARL's definition, which newer papers score on: a bonus, two costs, and falls."""

    control_cost = 0.5
    contact_forces = True

    def bonus(self, forces: Array) -> Array:
        return 1 - 5e-4 * np.square(forces.clip(-1, 1)).sum(-1)

    def fallen(self, obs: Array) -> Array:
        return (obs[:, 0] < 0.2) | (obs[:, 0] > 1)
