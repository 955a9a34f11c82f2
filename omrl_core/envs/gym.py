"""Task families as Gymnasium environments. Importing this registers `omrl/<family>-v0`."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box

from omrl_core import names
from omrl_core.envs.base import BatchEnv, TaskFamily
from omrl_core.errors import OmrlError
from omrl_core.types import Array

ENTRY_POINT = "omrl_core.envs.gym:TaskEnv"


def spaces(family: TaskFamily | str) -> tuple[Box, Box]:
    """The observation space and the action space."""
    spec = (names.family(family) if isinstance(family, str) else family).spec
    return Box(-np.inf, np.inf, (spec.obs,), np.float32), Box(-1, 1, (spec.act,), np.float32)


def env_id(family: str) -> str:
    return f"omrl/{names.short(family)}-v0"


def env_spec(family: str, tasks: Sequence[Sequence[float]] | Array) -> EnvSpec:
    """What rebuilds these tasks from JSON alone. `family` is a name or a `module:object`."""
    kwargs = {"family": family, "tasks": np.asarray(tasks, float).tolist(), "task": 0}
    return EnvSpec(env_id(family), ENTRY_POINT, kwargs=kwargs)


class TaskEnv(gymnasium.Env[Array, Array]):
    """One task at a time, out of `tasks` (by default the benchmark's).

    `reset(options={"task": i})` changes the task until the next such call, and `reset(seed=s)`
    starts the episode that a dataset recorded with seed s.
    """

    def __init__(
        self, family: str, tasks: Sequence[Sequence[float]] | None = None, task: int = 0
    ) -> None:
        self.family = names.family(family)
        self.observation_space, self.action_space = spaces(self.family)
        if tasks is None:
            self.tasks = self.family.tasks(self.family.task_count, seed=0)
        else:
            self.tasks = self.family.checked(tasks)
        self.task = self._index(task)
        self._env: BatchEnv | None = None  # built at the first reset: a simulator is slow to load
        self._steps_left = 0

    def _index(self, task: object) -> int:
        if not (isinstance(task, Integral) and 0 <= int(task) < len(self.tasks)):
            raise OmrlError(f"task: {task!r} is not valid. Give 0 to {len(self.tasks) - 1}.")
        return int(task)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        task = self._index((options or {}).get("task", self.task))
        if self._env is None or task != self.task:
            self._env, self.task = self.family.make(self.tasks[[task]]), task
        self._steps_left = self.family.spec.horizon
        if seed is None:
            seed = int(self.np_random.integers(2**32))
        return self._env.reset(np.array([seed]))[0], {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if self._env is None or not self._steps_left:
            raise gymnasium.error.ResetNeeded("No episode is running. Call reset().")
        action = np.asarray(action, np.float32)
        if action.shape != self.action_space.shape or not np.isfinite(action).all():
            raise OmrlError(f"an action is {self.family.spec.act} finite numbers, not {action}.")
        step = self._env.step(action.clip(-1, 1)[None])
        terminated = bool(step.terminated[0])
        self._steps_left = 0 if terminated else self._steps_left - 1
        extras = {"success": step.success, "dense_reward": step.dense_reward}
        info = {name: values[0].item() for name, values in extras.items() if values is not None}
        reward = float(np.float32(step.reward[0]))  # as datasets store it
        return step.obs[0], reward, terminated, not terminated and not self._steps_left, info


for _name in names.BUILT_IN["family"]:
    gymnasium.register(env_id(_name), ENTRY_POINT, kwargs={"family": _name})
