"""The agent of `gcc-plus`. Its latent is a place: the state in which a task pays best.

A task's goal g is the mean state after its best-rewarded steps. Part of g follows from an episode's
first state, so z is the rest: g = z + s₀W. The policy sees s and g − s.
"""

import bisect
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from omrl_core.agents.base import squash
from omrl_core.agents.latent import LatentAgent, Tracker
from omrl_core.compute.policy import Policy
from omrl_core.compute.streams import Streams
from omrl_core.types import Actor, Array, Context, Episodes, Spec


def best_place(next_obs: Array, rewards: Array, share: float) -> Array:
    """The mean of the observations [N, S] that came with this best share of the rewards [N]."""
    return next_obs[rewards >= np.quantile(rewards, 1 - share, method="lower")].mean(0)


class RunningBestPlace:
    """`best_place` of all the steps so far, without going through them again."""

    def __init__(self, share: float) -> None:
        self.share, self.rewards, self.cut = share, list[float](), np.inf
        # By reward, and for all rewards from `cut` up: the observations' sum, then their count.
        self.sums: dict[float, Array] = defaultdict(lambda: np.zeros(1))
        self.best: Array = np.zeros(1)

    def add(self, next_obs: Array, reward: float) -> Array:
        entry = np.append(next_obs, np.float64(1))
        self.sums[reward] = self.sums[reward] + entry
        self.best = self.best + entry * (reward >= self.cut)
        bisect.insort(self.rewards, reward)
        cut = self.rewards[int((len(self.rewards) - 1) * (1 - self.share))]
        for crossed in {self.cut, cut, reward}:  # the cut moves by one rank at most
            joins = (crossed >= cut) - (crossed >= self.cut)
            self.best = self.best + joins * self.sums[crossed]
        self.cut = cut
        return self.best[:-1] / self.best[-1]


def towards(obs: Tensor, goal: Tensor) -> Tensor:
    """The policy's input."""
    return torch.cat([obs, goal - obs], -1)


class GoalAgent(LatentAgent):
    """States and goals are normalised."""

    slope: Tensor  # [P, S, S]: W
    returns: Tensor  # [P, training tasks]: the mean return of each one's data

    def __init__(
        self,
        spec: Spec,
        rng: Streams,
        *,
        tasks: int,
        encoder: Mapping[str, Any],
        policy: Mapping[str, Any],
    ) -> None:
        super().__init__(spec, tasks, spec.obs, rng)
        self.share = encoder["share"]
        self.policy = Policy(rng, 2 * spec.obs, spec.act, 0, **policy)
        shapes = {"slope": (self.latent, self.latent), "returns": (tasks,)}
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(rng.members, *shape, device=rng.device))

    def goal(self, z: Tensor, first_obs: Array) -> Tensor:
        return z + self.normaliser.obs(first_obs) @ self.slope[0]

    def infer(self, context: Context, rng: np.random.Generator) -> Tensor:
        obs, rewards = context.episodes.obs, context.episodes.rewards
        places = [
            best_place(obs[task, :, 1:][counted], rewards[task][counted], self.share)
            for task, counted in enumerate(context.weights > 0)
        ]
        return self.latents(places, obs[:, 0, 0])

    def latents(self, places: list[Array], first_obs: Array) -> Tensor:
        return self.normaliser.obs(np.array(places)) - self.goal(torch.zeros(()), first_obs)

    def tracker(self, rng: np.random.Generator) -> Tracker:
        running: dict[int, RunningBestPlace] = defaultdict(lambda: RunningBestPlace(self.share))
        first_obs: Array | None = None

        def observe(step: Episodes) -> Tensor:
            nonlocal first_obs
            first_obs = step.obs[:, 0] if first_obs is None else first_obs
            each = enumerate(zip(step.obs[:, 1], step.rewards[:, 0].tolist(), strict=True))
            return self.latents([running[task].add(*seen) for task, seen in each], first_obs)

        return observe

    def actor(self, belief: Tensor, rng: np.random.Generator | None = None) -> Actor:
        return self.touring(belief.expand(self.spec.horizon, *belief.shape), rng)

    def actor_from(self, first_obs: Array, belief: Tensor) -> Actor:
        return self.touring(belief[None], first_obs=first_obs)

    def touring(
        self, tour: Tensor, rng: np.random.Generator | None = None, first_obs: Array | None = None
    ) -> Actor:
        """The policy under a z [H, T, Z] for each step."""
        goals = None if first_obs is None else self.goal(tour, first_obs)
        step = -1

        @torch.no_grad()
        def act(obs: Array, reward: Array) -> Array:
            nonlocal goals, step
            goals = self.goal(tour, obs) if goals is None else goals
            step = min(step + 1, len(tour) - 1)
            mean, log_std = self.policy(towards(self.normaliser.obs(obs), goals[step])[None], None)
            return squash(mean[0], log_std[0], rng)

        return act
