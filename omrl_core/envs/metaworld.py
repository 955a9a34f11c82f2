"""Meta-World's 50 ML1 families, with the goal hidden."""

from functools import cached_property
from typing import NoReturn

import numpy as np
from gymnasium.spaces import Box

from omrl_core.envs.base import BatchEnv, Step, TaskFamily
from omrl_core.envs.camera import Camera, refuse_copy
from omrl_core.envs.metaworld_names import GOALS
from omrl_core.envs.sawyer import Sawyer, arms
from omrl_core.envs.sawyer_senses import FRAME
from omrl_core.errors import OmrlError, unknown
from omrl_core.types import Array, Spec

_FINGERS = np.array([1.0, -1.0])
_ROUNDING = 1e-3  # other projects store task vectors to three decimals


class MetaWorld(TaskFamily):
    """A task is Meta-World's `rand_vec`: the object's start, and in most families the goal."""

    spec = Spec(obs=39, act=4, horizon=500)
    group = "metaworld"
    simulators = ("metaworld", "mujoco")
    task_count = 50

    def __init__(self, name: str) -> None:
        if name not in GOALS:
            raise unknown("Meta-World family", name, GOALS)
        super().__init__(name)

    @cached_property
    def _task_space(self) -> Box:
        return arms(self.name, 1)[0]._random_reset_space

    @property
    def task_size(self) -> int:
        return self._task_space.low.size

    def tasks(self, n: int, seed: int) -> Array:
        """The first 50 are the training tasks of `metaworld.ML1(name, seed)`."""
        (arm,) = arms(self.name, 1)
        arm.np_random = np.random.RandomState(seed)
        return np.array([arm.draw_task() for _ in range(n)])

    def checked(self, tasks: object) -> Array:
        vectors, space = super().checked(tasks), self._task_space
        for task in vectors:
            if (task < space.low - _ROUNDING).any() or (task > space.high + _ROUNDING).any():
                raise OmrlError(
                    f"{self.name}: task {task.tolist()} is out of range. Give a Meta-World "
                    f"rand_vec between {space.low.tolist()} and {space.high.tolist()}."
                )
        return vectors

    def make(self, tasks: Array) -> BatchEnv:
        vectors = self.checked(tasks)
        built = arms(self.name, len(vectors))
        for arm, task in zip(built, vectors, strict=True):
            if not arm.set_vector(task):
                raise OmrlError(
                    f"{self.name}: task {task.tolist()} starts the object too near its goal, "
                    "which Meta-World does not allow. Give a vector that Meta-World drew."
                )
        return _Arms(built)

    def score(self, returns: Array, expert: float, random: float) -> Array:
        return returns / expert


class _Arms(BatchEnv):
    def __init__(self, arms: list[Sawyer]) -> None:
        self.arms, space = arms, arms[0].sawyer_observation_space
        self._low, self._high = space.low, space.high
        self._targets = [arm.inputs[0] for arm in arms]
        self._camera = Camera(distance=1.4, azimuth=165, elevation=-35, look_at=(0, 0.65, 0.1))
        self.reset(np.zeros(len(arms)))  # `reveal` needs the goals

    def __getstate__(self) -> NoReturn:
        refuse_copy()  # before Meta-World's own copying is reached

    def reset(self, seeds: Array) -> Array:
        """The task fixes the start, so seeds change nothing."""
        self._obs = np.array([arm.begin() for arm in self.arms])
        return self._obs.astype(np.float32)

    def step(self, actions: Array) -> Step:
        first = self.arms[0]
        targets = np.array(self._targets) + actions[:, :3] * first.action_scale
        targets = np.minimum(np.maximum(targets, first.mocap_low), first.mocap_high)
        obs = np.zeros_like(self._obs)
        obs[:, FRAME : 2 * FRAME] = self._obs[:, :FRAME]
        for arm, target, grip, row in zip(
            self.arms, targets, actions[:, 3:] * _FINGERS, obs, strict=True
        ):
            arm.advance(target, grip)
            arm.observe(row)
        self._obs, obs = obs, np.minimum(np.maximum(obs, self._low), self._high)
        outcomes = list(map(Sawyer.judge, self.arms, obs, actions))
        reward, success = np.array(outcomes, float).T
        return Step(obs.astype(np.float32), reward, np.zeros(len(obs), bool), success=success > 0)

    def render(self, index: int) -> Array:
        return self._camera.shoot(self.arms[index].model, self.arms[index].data)

    def reveal(self, obs: Array) -> Array:
        shown = obs.copy()
        for row, arm in zip(shown, self.arms, strict=True):
            row[..., -3:] = arm.goal_position
        return shown
