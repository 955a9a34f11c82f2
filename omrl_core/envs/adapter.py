"""Any Gymnasium environment with a task parameter, as a task family."""

import inspect
from abc import abstractmethod
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from omrl_core.envs.base import BatchEnv, Step, TaskFamily
from omrl_core.errors import OmrlError
from omrl_core.resolve import Count, checked
from omrl_core.types import Array, Spec


class GymFamily(TaskFamily):
    """Give `tasks` and `env`. Observations are flattened, and actions rescaled from [-1, 1]."""

    simulators: tuple[str, ...] = ("gymnasium",)
    horizon: int | None = None  # by default, the environment's `max_episode_steps`

    @abstractmethod
    def env(self, task: Array, **kwargs: Any) -> gymnasium.Env[Any, Any]:
        """A new environment for one task [D]. `kwargs` holds `render_mode`, when it is drawn."""

    @cached_property
    def spec(self) -> Spec:  # type: ignore[override]
        env = self.built(self.tasks(1, seed=0)[0])
        env.close()
        if not (limit := self.horizon or _time_limit(env)):
            raise OmrlError(
                f"{self.name}: its environment has no time limit. Set `horizon` in the class, "
                "as in `horizon = 200`."
            )
        return Spec(*_sizes(env), checked(Count, limit, f"{self.name}.horizon"))

    def built(self, task: Array, **kwargs: Any) -> gymnasium.Env[Any, Any]:
        """`env`, or an error if omrl cannot run it."""
        if np.ndim(task) != 1:
            raise OmrlError(f"{self.name}: `tasks` must give one row per task, of shape (n, D).")
        env = self.env(task, **kwargs)
        if not isinstance(env, gymnasium.Env):
            raise OmrlError(f"{self.name}: `env` must return a Gymnasium environment, not {env!r}.")
        if not isinstance(env.observation_space, Box):
            raise OmrlError(
                f"{self.name}: its observations are {env.observation_space}, not a Box. "
                "Wrap the environment in gymnasium.wrappers.FlattenObservation."
            )
        if not (isinstance(env.action_space, Box) and env.action_space.dtype.kind == "f"):
            raise OmrlError(
                f"{self.name}: its actions are {env.action_space}, and omrl's methods need "
                "continuous ones: a Box of floats."
            )
        if not env.action_space.is_bounded():
            raise OmrlError(
                f"{self.name}: its actions have no bounds to rescale to. Give them some with "
                "gymnasium.wrappers.TransformAction."
            )
        return env

    def make(self, tasks: Array) -> BatchEnv:
        return _Gyms(self, self.checked(tasks))


def _time_limit(env: gymnasium.Env[Any, Any]) -> int | None:
    return env.spec.max_episode_steps if env.spec else None


def _sizes(env: gymnasium.Env[Any, Any]) -> tuple[int, int]:
    return gymnasium.spaces.flatdim(env.observation_space), gymnasium.spaces.flatdim(
        env.action_space
    )


class _Gyms(BatchEnv):
    def __init__(self, family: GymFamily, tasks: Array) -> None:
        self.family, self.tasks = family, tasks
        self.envs: list[Any] = [family.built(task) for task in tasks]
        for env in self.envs:
            limit = _time_limit(env)
            if _sizes(env) != (family.spec.obs, family.spec.act):
                raise OmrlError(f"{family.name}: its tasks differ in the size of their spaces.")
            if limit and limit < family.spec.horizon:
                raise OmrlError(
                    f"{family.name}: its environment stops after {limit} steps, short of the "
                    f"horizon of {family.spec.horizon}. Pass max_episode_steps to gymnasium.make."
                )
        self.low, self.high = (
            np.array([getattr(env.action_space, end).ravel() for env in self.envs], float)
            for end in ("low", "high")
        )
        self.drawn: dict[int, Any] = {}  # a twin that renders, for each one that has been drawn

    def __getstate__(self) -> None:
        """Gymnasium's MuJoCo environments would silently start anew."""
        raise OmrlError(f"{self.family.name}: a batch of Gymnasium environments cannot be copied.")

    def reset(self, seeds: Array) -> Array:
        self.seeds, self.actions = [int(seed) for seed in seeds], list[Array]()
        self.followed: dict[int, int] = {}  # how many of this episode's actions each twin has had
        first = [env.reset(seed=seed)[0] for env, seed in zip(self.envs, self.seeds, strict=True)]
        self.obs = np.array(first, np.float32).reshape(len(first), -1)
        self.lengths, self.ended = np.zeros(len(first), int), np.zeros(len(first), bool)
        return self.obs.copy()

    def step(self, actions: Array) -> Step:
        scaled = (self.low + self.high + actions * (self.high - self.low)) / 2
        self.actions.append(scaled.clip(self.low, self.high))
        rewards, cut = np.zeros(len(actions)), np.zeros(len(actions), bool)
        successes: dict[int, bool] = {}
        self.lengths += ~self.ended
        for i in np.flatnonzero(~self.ended).tolist():
            obs, rewards[i], terminated, truncated, info = self._act(self.envs[i], i, -1)
            self.obs[i], self.ended[i] = np.ravel(obs), terminated
            cut[i] = truncated and not terminated
            if (success := info.get("success", info.get("is_success"))) is not None:
                successes[i] = bool(success)
        if cut.any() and len(self.actions) < self.family.spec.horizon:
            raise OmrlError(
                f"{self.family.name}: its environment cut an episode short at step "
                f"{len(self.actions)} of {self.family.spec.horizon}. Only the horizon may "
                "truncate; report any other ending as `terminated`, or lower `horizon`."
            )
        success = np.array([successes.get(i, False) for i in range(len(actions))])
        return Step(
            self.obs.copy(), rewards, self.ended.copy(), None, success if successes else None
        )

    def _act(self, env: Any, index: int, step: int) -> Any:
        space = env.action_space
        return env.step(self.actions[step][index].astype(space.dtype).reshape(space.shape))

    def _twin(self, index: int) -> gymnasium.Env[Any, Any]:
        family = self.family
        if len(inspect.signature(family.env).parameters) > 1:
            twin = family.built(self.tasks[index], render_mode="rgb_array")
            if twin.render_mode == "rgb_array":
                return twin
        raise OmrlError(f"{family.name}: to be drawn, `env` must take and pass on **kwargs.")

    def render(self, index: int) -> Array:
        """A twin repeats the episode, so that collection pays nothing for being drawable."""
        if "rgb_array" not in self.envs[index].metadata.get("render_modes", ()):
            return super().render(index)
        if index not in self.drawn:
            self.drawn[index] = self._twin(index)
        twin = self.drawn[index]
        if index not in self.followed:
            twin.reset(seed=self.seeds[index])
        for step in range(self.followed.get(index, 0), self.lengths[index]):
            self._act(twin, index, step)
        self.followed[index] = self.lengths[index]
        try:
            return np.asarray(twin.render(), np.uint8)
        except gymnasium.error.DependencyNotInstalled as error:
            raise OmrlError(f"{self.family.name} cannot be drawn: {error}") from None
