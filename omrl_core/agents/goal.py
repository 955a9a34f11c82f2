"""The agent of `gcc-plus`. Its latent is a place: the state in which a task pays best.

A task's goal g is the mean state after its best-rewarded steps. Part of g follows from an episode's
first state, so z is the rest: g = z + s₀W. The policy sees s and g − s.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from omrl_core.agents.base import squash
from omrl_core.agents.latent import LatentAgent
from omrl_core.compute.policy import Policy
from omrl_core.compute.streams import Streams
from omrl_core.types import Actor, Array, Context


def best_place(next_obs: Array, rewards: Array, share: float) -> Array:
    """The mean of the observations [N, S] that came with this best share of the rewards [N]."""
    return next_obs[rewards >= np.quantile(rewards, 1 - share, method="lower")].mean(0)


def towards(obs: Tensor, goal: Tensor) -> Tensor:
    """The policy's input."""
    return torch.cat([obs, goal - obs], -1)


class GoalAgent(LatentAgent):
    """States and goals are normalised."""

    slope: Tensor  # [P, S, S]: W
    returns: Tensor  # [P, training tasks]: the mean return of each one's data

    def build(self, rng: Streams, encoder: Mapping[str, Any], policy: Mapping[str, Any]) -> None:
        self.latent, self.share = self.spec.obs, encoder["share"]
        self.policy = Policy(rng, 2 * self.spec.obs, self.spec.act, 0, **policy)
        shapes = {"slope": (self.latent, self.latent), "returns": (self.config["tasks"],)}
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
        return self.normaliser.obs(np.array(places)) - self.goal(torch.zeros(()), obs[:, 0, 0])

    def actor(self, belief: Tensor, rng: np.random.Generator | None = None) -> Actor:
        return self.touring(belief.expand(self.spec.horizon, *belief.shape), rng)

    def touring(self, tour: Tensor, rng: np.random.Generator | None = None) -> Actor:
        """The policy under a z [H, T, Z] for each step."""
        goals: Tensor | None = None
        step = -1

        @torch.no_grad()
        def act(obs: Array, reward: Array) -> Array:
            nonlocal goals, step
            goals = self.goal(tour, obs) if goals is None else goals
            step = min(step + 1, len(tour) - 1)
            mean, log_std = self.policy(towards(self.normaliser.obs(obs), goals[step])[None], None)
            return squash(mean[0], log_std[0], rng)

        return act
