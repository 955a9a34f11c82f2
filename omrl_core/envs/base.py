"""Task families, and environments that step many tasks at once."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from omrl_core.errors import OmrlError
from omrl_core.types import Array, Spec


class Step(NamedTuple):
    """One step of B environments. Time limits are the caller's: see `Spec.horizon`."""

    obs: Array  # [B, S] float32
    reward: Array  # [B]
    terminated: Array  # [B] bool
    dense_reward: Array | None = None  # [B], in sparse families
    success: Array | None = None  # [B] bool, in families that define it
    features: Array | None = None  # [B, F]: what `TaskFamily.reward` needs to know of the step


class BatchEnv(ABC):
    """B environments in lockstep, one per task. Actions are float32 in [-1, 1].

    An environment that has terminated ignores its actions until the next reset, and what it
    returns meanwhile means nothing.
    """

    @abstractmethod
    def reset(self, seeds: Array) -> Array:
        """Start B episodes. Each depends on its task, its seed and its actions alone."""

    @abstractmethod
    def step(self, actions: Array) -> Step: ...

    def reveal(self, obs: Array) -> Array:
        """Observations [B, ..., S] with what the family hides put back. For collectors alone."""
        return obs

    def render(self, index: int) -> Array:
        """A picture [height, width, 3], in uint8, of one of the environments."""
        raise OmrlError("this task family cannot be drawn. The MuJoCo families can.")


class TaskFamily(ABC):
    """A distribution of tasks. A task is a plain vector."""

    spec: Spec
    group = "custom"  # selects presets: point, locomotion, metaworld or custom
    protocol = "gcc"  # the paper whose task counts and split the family follows
    simulators: tuple[str, ...] = ()  # packages whose versions can change an episode
    shared_dynamics = False  # tasks differ only in `reward`, and steps report `features`
    essential = slice(None)  # the entries of an observation that suffice to act well

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def tasks(self, n: int, seed: int) -> Array:
        """[n, D] task vectors, which depend on `n` and `seed` alone."""

    @abstractmethod
    def make(self, tasks: Array) -> BatchEnv: ...

    @property
    def task_count(self) -> int:
        """How many tasks the family's paper draws."""
        return 40 if self.protocol == "retro" else 100

    @property
    def task_size(self) -> int:
        return self.tasks(1, seed=0).shape[1]

    def checked(self, tasks: object) -> Array:
        """Task vectors from a file or a user as an array [n, D], or an error."""
        try:
            array = np.array(tasks, float)
        except (TypeError, ValueError):
            array = np.empty(0)
        if array.shape[1:] != (self.task_size,) or not array.size or not np.isfinite(array).all():
            raise OmrlError(
                f"{self.name}: tasks are a list of vectors of {self.task_size} finite numbers."
            )
        return array

    def reward(self, task: Array, features: Array) -> Array:
        """The dense reward [...] that steps with these features [..., F] earn in tasks [..., D]."""
        raise NotImplementedError

    def describe(self, task: Array) -> Array:
        """Tasks [..., D] as a network should see them: an angle as a point on the circle, say."""
        return task

    def order(self, tasks: Array) -> Array | None:
        """[n]: the key by which `split=ood` sorts tasks [n, D], or None if they have no order."""
        return tasks[:, 0] if tasks.shape[1] == 1 else None

    def healthy(self, obs: Array) -> Array:
        """Which observations [..., S] are worth a collector's effort to learn from."""
        return np.ones(obs.shape[:-1], bool)

    def score(self, returns: Array, expert: float, random: float) -> Array:
        """Returns on the scale where the expert dataset is 1."""
        return (returns - random) / (expert - random)


class ArrayFamily(TaskFamily):
    """A family whose whole state is its observation, so that NumPy steps all tasks at once."""

    def start(self, task: Array, seeds: Array) -> Array:
        """First observations [B, S]."""
        return np.zeros((len(task), self.spec.obs))

    @abstractmethod
    def step(self, task: Array, obs: Array, action: Array) -> tuple[Array, Array]:
        """Next observations [B, S] and rewards [B]."""

    def outcome(self, task: Array, obs: Array, reward: Array) -> Step:
        """What the agent is told of a step. Override to add termination, success or sparsity."""
        return Step(obs, reward, np.zeros(len(obs), bool))

    def make(self, tasks: Array) -> BatchEnv:
        return _ArrayEnv(self, np.asarray(tasks))


class _ArrayEnv(BatchEnv):
    def __init__(self, family: ArrayFamily, tasks: Array) -> None:
        self.family, self.tasks = family, tasks

    def reset(self, seeds: Array) -> Array:
        self.obs = self.family.start(self.tasks, seeds).astype(np.float32)
        return self.obs.copy()

    def step(self, actions: Array) -> Step:
        obs, reward = self.family.step(self.tasks, self.obs, actions)
        self.obs = obs.astype(np.float32)
        return self.family.outcome(self.tasks, self.obs.copy(), reward)
