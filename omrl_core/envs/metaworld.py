"""Meta-World's 50 ML1 families, with the goal hidden."""

from functools import cached_property

import numpy as np
from gymnasium.spaces import Box

from omrl_core.envs.base import BatchEnv, Step, TaskFamily
from omrl_core.envs.metaworld_names import GOALS
from omrl_core.errors import OmrlError, unknown
from omrl_core.types import Array, Spec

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
        self.goal = GOALS[name]

    def _arms(self, count: int) -> list:
        from omrl_core.envs.sawyer import arms  # slow to import, and planning does not need it

        return arms(self.name, count)

    @cached_property
    def _task_space(self) -> Box:
        return self._arms(1)[0]._random_reset_space

    @property
    def task_size(self) -> int:
        return self._task_space.low.size

    def tasks(self, n: int, seed: int) -> Array:
        """The first 50 are the training tasks of `metaworld.ML1(name, seed)`."""
        (arm,) = self._arms(1)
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
        built = self._arms(len(vectors))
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
    def __init__(self, arms: list) -> None:
        self.arms = arms

    def reset(self, seeds: Array) -> Array:
        """The task fixes the start, so seeds change nothing."""
        return np.array([arm.begin() for arm in self.arms], np.float32)

    def step(self, actions: Array) -> Step:
        obs, reward, success = zip(
            *(arm.advance(action) for arm, action in zip(self.arms, actions, strict=True)),
            strict=True,
        )
        return Step(
            np.array(obs, np.float32),
            np.array(reward, float),
            np.zeros(len(obs), bool),
            success=np.array(success, bool),
        )

    def reveal(self, obs: Array) -> Array:
        shown = obs.copy()
        for row, arm in zip(shown, self.arms, strict=True):
            row[..., -3:] = arm.goal_position
        return shown
