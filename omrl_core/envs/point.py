"""Point robots: walk from the origin to a hidden goal on the upper unit semicircle."""

import numpy as np

from omrl_core.envs.base import ArrayFamily, Step
from omrl_core.types import Array, Spec

STRIDE = 0.1
GOAL_RADIUS = 0.2


def _goals(angles: Array) -> Array:
    return np.stack([np.cos(angles), np.sin(angles)], -1)


class PointRobot(ArrayFamily):
    """GCC's version. The reward is minus the distance to the goal."""

    spec = Spec(obs=2, act=2, horizon=20)
    group = "point"
    shared_dynamics = True

    def tasks(self, n: int, seed: int) -> Array:
        """Seed 0 spaces the goals evenly, as GCC does; others draw one from each of n arcs."""
        if seed == 0:
            return _goals(np.linspace(0, np.pi, n))
        return _goals((np.arange(n) + np.random.default_rng(seed).random(n)) * np.pi / n)

    def order(self, tasks: Array) -> Array:
        """The goal's angle."""
        return np.arctan2(tasks[:, 1], tasks[:, 0])

    def step(self, task: Array, obs: Array, action: Array) -> tuple[Array, Array]:
        moved = obs + STRIDE * action
        return moved, self.reward(task, moved)

    def reward(self, task: Array, features: Array) -> Array:
        return -np.linalg.norm(features - task, axis=-1)

    def outcome(self, task: Array, obs: Array, reward: Array) -> Step:
        return super().outcome(task, obs, reward)._replace(features=obs)


class PointRobotSparse(PointRobot):
    """Rewarded only near the goal: 1 on it, falling to 0 at `GOAL_RADIUS`."""

    def outcome(self, task: Array, obs: Array, reward: Array) -> Step:
        sparse = np.maximum(0, 1 + reward / GOAL_RADIUS)
        return super().outcome(task, obs, sparse)._replace(dense_reward=reward)


class PointRobotShort(PointRobot):
    """RETRO's version: ten steps, and goals drawn independently."""

    spec = Spec(obs=2, act=2, horizon=10)
    protocol = "retro"

    def tasks(self, n: int, seed: int) -> Array:
        return _goals(np.random.default_rng(seed).uniform(0, np.pi, n))
