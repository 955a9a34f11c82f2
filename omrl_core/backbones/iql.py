"""Implicit Q-learning (Kostrikov et al., 2022): no value is asked of an action outside the data."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from omrl_core.backbones.base import Backbone, Critic
from omrl_core.compute.batch import Batch, Draw, Metrics
from omrl_core.compute.layers import MLP, mean
from omrl_core.compute.optim import Adam, frozen_copy, soft_update
from omrl_core.compute.policy import HALF_LOG_2PI, Policy
from omrl_core.compute.speedups import ALL_SPEEDUPS
from omrl_core.compute.streams import Streams
from omrl_core.resolve import Count, Fraction, Positive, Weight

MAX_WEIGHT = 100
MIN_LOG_STD = -5


class Iql(Backbone):
    speedups = ALL_SPEEDUPS

    def __init__(
        self,
        policy: Policy,
        rng: Streams,
        shared: Sequence[Tensor],
        *,
        width: Count = 256,
        depth: Count = 2,
        lr: Positive = 3e-4,
        discount: Fraction = 0.99,
        target_rate: Fraction = 0.005,
        expectile: Fraction = 0.7,
        beta: Weight = 3.0,
    ) -> None:
        super().__init__(policy, rng, shared)
        self.discount, self.target_rate = discount, target_rate
        self.expectile, self.beta = expectile, beta
        self.q = Critic(policy, rng, width, depth, heads=2)
        self.q_target = frozen_copy(self.q)
        self.v = MLP(rng, policy.obs, 1, width, depth, policy.latent)
        self.critic_optimiser = Adam([*self.q.parameters(), *self.v.parameters(), *shared], lr)
        self.policy_optimiser = Adam(policy.parameters(), lr)

    def advantage(self, batch: Batch, z: Tensor) -> Tensor:
        return self.q_target.lowest(batch.obs, batch.actions, z) - self.v(batch.obs, z).squeeze(-1)

    def critic_loss(self, batch: Batch, z: Tensor, advantage: Tensor) -> Tensor:
        with torch.no_grad():
            future = self.v(batch.next_obs, z).squeeze(-1)
            target = batch.rewards + self.discount * (1 - batch.done) * future
        side = torch.where(advantage > 0, self.expectile, 1 - self.expectile)
        return self.q.error(batch.obs, batch.actions, z, target) + mean(side * advantage.square())

    def policy_loss(self, batch: Batch, z: Tensor, advantage: Tensor) -> Tensor:
        """Advantage-weighted likelihood, under a Gaussian centred on the squashed mean."""
        centre, log_std = self.policy(batch.obs, z)
        log_std = log_std.clamp(min=MIN_LOG_STD)
        gap = (batch.actions - centre.tanh()) / log_std.exp()
        weight = (self.beta * advantage).clamp(max=math.log(MAX_WEIGHT)).exp()
        return mean(weight * (gap.square() / 2 + log_std + HALF_LOG_2PI).sum(-1))

    def update(self, draw: Draw, z: Tensor, step: int) -> Metrics:
        batch = draw()
        advantage = self.advantage(batch, z.detach())
        critic = self.critic_optimiser.minimise(self.critic_loss(batch, z, advantage))
        loss = self.policy_loss(batch, z.detach(), advantage.detach())
        soft_update(self.q_target, self.q, self.target_rate)
        return {"critic_loss": critic, "policy_loss": self.policy_optimiser.minimise(loss)}
