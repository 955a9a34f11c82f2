"""The harness that owns the test environments, counts episodes and runs the scored one.

A rule is a function `(agent, trial, *, option=default, ...) -> belief`. The annotation of `agent`
says which learners it fits, and `@uses` says what it may see; without it, only its own episodes.
A rule marked `@uses("zero-shot")` runs no episode, and returns the scored one's actor instead.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from omrl_core.adapt.contexts import random_trajectory, random_transitions
from omrl_core.agents.base import AdaptiveAgent, Agent
from omrl_core.data.dataset import Dataset
from omrl_core.envs.base import BatchEnv
from omrl_core.envs.rollout import Rollout, repeating, rollout
from omrl_core.errors import OmrlError
from omrl_core.types import Actor, Array, Behaviours, Context, Episodes

Source = Literal["online", "offline", "shifted", "zero-shot", "none", "true task"]


def uses[Rule: Callable[..., Any]](source: Source) -> Callable[[Rule], Rule]:
    def mark(rule: Rule) -> Rule:
        rule.source = source  # type: ignore[attr-defined]
        return rule

    return mark


def source_of(rule: Callable[..., Any]) -> Source:
    return getattr(rule, "source", "online")


@dataclass(frozen=True)
class Outcome:
    """Every episode run in the T test tasks. The last is the scored one."""

    rollouts: list[Rollout]
    uncertainty: dict[int, Array]  # by episode, where the rule measured one
    belief: Any
    context_size: Array  # [T]: transitions given or collected before scoring
    closed_loop: bool = False  # whether a training task's policy itself ran the context

    @property
    def returns(self) -> Array:
        """[T, episodes]."""
        return np.stack([run.episodes.returns for run in self.rollouts], 1)

    @property
    def scored(self) -> Array:
        return self.returns[:, -1]

    @property
    def success(self) -> Array | None:
        return self.rollouts[-1].success


class Trial:
    """A rule's whole access to T test tasks, which it meets side by side."""

    def __init__(
        self,
        agent: Agent,
        env: BatchEnv,
        tasks: Array,
        source: Source,
        episodes: int,
        seed: int,
        data: Dataset | None = None,
        progress: Callable[[float], None] = lambda fraction: None,
        described: Array | None = None,
        behaviours: Behaviours | None = None,
    ) -> None:
        """`data` is the test tasks' for an offline rule, and the training tasks' for a shifted.

        `behaviours` are those of the training tasks' data, where they are stored.
        """
        self.tasks, self.spec = len(tasks), agent.spec
        self.rng = np.random.default_rng([seed, 0])
        # Episodes that the rule may run; the scored one is the harness's.
        self.budget = {"online": episodes - 1, "shifted": 1}.get(source, 0)
        self._agent, self._env, self._source, self._seed = agent, env, source, seed
        self._grant = {"true task": tasks, "offline": data, "shifted": data}.get(source)
        self._described = described if source == "true task" else None
        self._behaviours, self._closed_loop = behaviours, False
        self._given = np.zeros(self.tasks)  # offline transitions
        self._progress, self._budget = progress, self.budget
        self._rollouts: list[Rollout] = []
        self._uncertainty: dict[int, Array] = {}

    @property
    def remaining(self) -> int:
        return self._budget - len(self._rollouts)

    def rollout(self, belief: Any, explore: bool = False) -> Episodes:
        """One episode in every task, with the agent's stochastic policy if `explore`."""
        return self.run(self._agent.actor(belief, self.rng if explore else None))

    def run(self, actor: Actor) -> Episodes:
        """One episode in every task, with any policy."""
        if self.remaining < 1:
            raise OmrlError(
                f"the rule asked for more than its {self.budget} adaptation episodes. "
                "Stop when `trial.remaining` is 0."
            )
        return self._play(actor, 1 + len(self._rollouts)).copy()

    def note_uncertainty(self, values: Array) -> None:
        """Keep a figure per task beside the latest episode, for the report."""
        self._uncertainty[len(self._rollouts) - 1] = values

    def offline(self, transitions: int | None = None) -> Context:
        """From each test task's dataset, that many random transitions, or else one trajectory."""
        data = self._granted("offline")
        if transitions is None:
            context = random_trajectory(data, self.rng)
        else:
            context = random_transitions(data, transitions, self.rng)
        self._given += context.weights.sum((1, 2), dtype=float)
        return context

    def foreign_actions(self) -> Array:
        """[T, H, A]: for each test task, the actions of an episode of some training task."""
        return self._granted("shifted").episodes(self._foreign()).actions

    def foreign_episode(self, open_loop: bool = False) -> Episodes:
        """One episode in every task, run by the policy that made a random training episode.

        If that policy is not stored, or with `open_loop`, the episode's actions are repeated.
        """
        if open_loop or self._behaviours is None:
            return self.run(repeating(self.foreign_actions()))
        self._closed_loop = True
        return self.run(self._behaviours(self._foreign(), self.rng))

    def true_tasks(self, described: bool = False) -> Array:
        """[T, D]: the task vectors, or their family's description of them for a network."""
        tasks = self._granted("true task")
        return self._described if described and self._described is not None else tasks

    def finish(self, belief: Any) -> Outcome:
        size = self._given + sum(run.episodes.lengths for run in self._rollouts)
        if self._source != "zero-shot":
            self._play(self._agent.actor(belief), 0)
        else:  # the belief to report is the one that the whole episode leads to
            scored, adaptive = self._play(belief, 0), isinstance(self._agent, AdaptiveAgent)
            belief = self._agent.infer(Context.of([scored]), self.rng) if adaptive else None
        sizes = size.round().astype(int)
        return Outcome(self._rollouts, self._uncertainty, belief, sizes, self._closed_loop)

    def _foreign(self) -> Array:
        """[T]: the numbers of random training episodes."""
        return self.rng.integers(len(self._granted("shifted").task), size=self.tasks)

    def _granted(self, source: Source) -> Any:
        if source != self._source:
            raise OmrlError(
                f'the rule is not marked @uses("{source}"), so it may not ask for that.'
            )
        return self._grant

    def _play(self, actor: Actor, episode: int) -> Episodes:
        """Every rule meets the same start states, and is scored from the same one."""
        seeds = np.random.default_rng([self._seed, 1, episode]).integers(1 << 31, size=self.tasks)
        self._rollouts.append(rollout(self._env, self.spec, actor, seeds))
        self._progress(len(self._rollouts) / (self._budget + 1))
        return self._rollouts[-1].episodes
