"""Task families as Gymnasium environments. Importing this registers `omrl/<family>-v0`."""

import json
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box

from omrl_core import names
from omrl_core.envs.base import ArrayFamily, BatchEnv, TaskFamily
from omrl_core.envs.gym_spec import ENTRY_POINT, env_id, fields
from omrl_core.errors import OmrlError, unknown
from omrl_core.types import Array


def spaces(family: TaskFamily | str) -> tuple[Box, Box]:
    """The observation space and the action space."""
    spec = (names.family(family) if isinstance(family, str) else family).spec
    return Box(-np.inf, np.inf, (spec.obs,), np.float32), Box(-1, 1, (spec.act,), np.float32)


def env_spec(family: str, tasks: Sequence[Sequence[float]] | Array) -> EnvSpec:
    """What rebuilds these tasks from JSON alone. `family` is a name or a `module:object`."""
    horizon = names.family(family).spec.horizon
    return EnvSpec.from_json(json.dumps(fields(family, np.asarray(tasks, float).tolist(), horizon)))


class TaskEnv(gymnasium.Env[Array, Array]):
    """One task at a time, out of `tasks` (by default the benchmark's).

    `reset(options={"task": i})` changes the task until the next such call, and `reset(seed=s)`
    starts the episode that a dataset recorded with seed s. A copy or a pickle goes on exactly.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012

    def __init__(
        self,
        family: str,
        tasks: Sequence[Sequence[float]] | None = None,
        task: int = 0,
        render_mode: str | None = None,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise unknown("render_mode", render_mode, ["rgb_array"])
        self._name, self.family, self.render_mode = family, names.family(family), render_mode
        if isinstance(self.family, ArrayFamily) and render_mode is None:
            self.metadata = {"render_modes": []}  # or Gymnasium's checker would try to draw it
        self.observation_space, self.action_space = spaces(self.family)
        if tasks is None:
            self.tasks = self.family.tasks(self.family.task_count, seed=0)
        else:
            self.tasks = self.family.checked(tasks)
        self.task = self._index(task)
        self._env: BatchEnv | None = None  # built at the first reset: a simulator is slow to load
        self._steps_left = 0
        self._spec: EnvSpec | None = None

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        """The time limit is this environment's own, and other libraries look for it here."""
        self._spec = spec and replace(spec, max_episode_steps=self.family.spec.horizon)

    def __getstate__(self) -> dict[str, Any]:
        """A simulator is not copied: an episode follows from its task, seed and actions."""
        return vars(self) | {"family": None, "_env": self._env is not None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, family=names.family(state["_name"]), _env=None)
        if not state["_env"]:
            return
        self._env, self._actions = self.family.make(self.tasks[[self.task]]), [*state["_actions"]]
        obs = self._env.reset(np.array([self._seed]))
        for action in self._actions:
            obs = self._env.step(action.copy()).obs
        if not np.array_equal(obs[0], self._obs, equal_nan=True):
            raise OmrlError(
                f"{self.family.name} cannot be copied in mid-episode, because the same seed and "
                "actions gave another observation. Draw all its randomness from the seed."
            )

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
        self._seed, self._actions = seed, []
        self._obs = self._env.reset(np.array([seed]))[0].copy()
        return self._obs.copy(), {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if self._env is None or not self._steps_left:
            raise gymnasium.error.ResetNeeded("No episode is running. Call reset().")
        action = np.asarray(action, np.float32)
        if action.shape != self.action_space.shape or not np.isfinite(action).all():
            raise OmrlError(f"an action is {self.family.spec.act} finite numbers, not {action}.")
        self._actions.append(action.clip(-1, 1)[None])
        step = self._env.step(self._actions[-1].copy())
        self._obs = step.obs[0].copy()
        terminated = bool(step.terminated[0])
        self._steps_left = 0 if terminated else self._steps_left - 1
        extras = {"success": step.success, "dense_reward": step.dense_reward}
        info = {name: values[0].item() for name, values in extras.items() if values is not None}
        reward = float(np.float32(step.reward[0]))  # as datasets store it
        return step.obs[0], reward, terminated, not terminated and not self._steps_left, info

    def render(self) -> Any:
        if self.render_mode is None:
            gymnasium.logger.warn("Nothing was drawn. Pass render_mode='rgb_array' to make.")
            return None
        if self._env is None:
            raise gymnasium.error.ResetNeeded("No episode has started. Call reset().")
        return self._env.render(0)

    def close(self) -> None:
        self._env = None  # and with it the graphics context


for _name in names.BUILT_IN["family"]:
    gymnasium.register(env_id(_name), ENTRY_POINT, kwargs={"family": _name})
