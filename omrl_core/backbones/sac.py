"""Soft actor-critic (Haarnoja et al., 2018), with nothing that holds the policy to the data.

Collectors and BOReL use it as it is. With `soft_backup` off and a temperature of 1 it is the
actor-critic of RETRO's released code.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from omrl_core.backbones.base import Backbone, Critic
from omrl_core.compute.batch import Batch, Draw, Metrics
from omrl_core.compute.layers import mean
from omrl_core.compute.optim import Adam, frozen_copy, soft_update
from omrl_core.compute.policy import Policy, Sample
from omrl_core.compute.speedups import ALL_SPEEDUPS
from omrl_core.compute.streams import Streams
from omrl_core.resolve import Count, Fraction, Positive, Weight


class Sac(Backbone):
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
        reward_scale: Positive = 1.0,
        target_rate: Fraction = 0.005,
        temperature: Positive = 0.2,
        learn_temperature: bool = False,
        soft_backup: bool = True,
        policy_period: Count = 1,
        action_penalty: Weight = 0.0,  # on ‖a‖², in the policy's loss and in units of entropy
    ) -> None:
        super().__init__(policy, rng, shared)
        self.discount, self.reward_scale, self.target_rate = discount, reward_scale, target_rate
        self.learn_temperature, self.soft_backup = learn_temperature, soft_backup
        self.policy_period, self.action_penalty = policy_period, action_penalty
        self.q = Critic(policy, rng, width, depth, heads=2)
        self.q_target = frozen_copy(self.q)
        start = torch.full((rng.members, 1, 1), math.log(temperature), device=rng.device)
        self.log_temperature = nn.Parameter(start)
        self.critic_optimiser = Adam([*self.q.parameters(), *shared], lr)
        self.policy_optimiser = Adam(policy.parameters(), lr)
        self.temperature_optimiser = Adam([self.log_temperature], lr)

    @property
    def temperature(self) -> Tensor:
        return self.log_temperature.detach().exp()

    def critic_loss(self, batch: Batch, z: Tensor) -> Tensor:
        with torch.no_grad():
            chosen = self.policy.sample(batch.next_obs, z, self.rng)
            future = self.q_target.lowest(batch.next_obs, chosen.action, z)
            if self.soft_backup:
                future -= self.temperature * chosen.log_prob
            target = self.reward_scale * batch.rewards + self.discount * (1 - batch.done) * future
        return self.q.error(batch.obs, batch.actions, z, target)

    def policy_loss(self, batch: Batch, z: Tensor, chosen: Sample) -> Tensor:
        cost = chosen.log_prob
        if self.action_penalty:
            cost = cost + self.action_penalty * chosen.action.square().sum(-1)
        return mean(self.temperature * cost - self.q.lowest(batch.obs, chosen.action, z))

    def kind(self, step: int) -> bool:
        """Whether this step trains the policy too."""
        return step % self.policy_period == 0

    def update(self, draw: Draw, z: Tensor, step: int) -> Metrics:
        batch = draw()
        metrics = {"critic_loss": self.critic_optimiser.minimise(self.critic_loss(batch, z))}
        if self.kind(step):
            metrics["policy_loss"] = self.update_policy(batch, z.detach())
        soft_update(self.q_target, self.q, self.target_rate)
        return metrics

    def update_policy(self, batch: Batch, z: Tensor) -> Tensor:
        chosen = self.policy.sample(batch.obs, z, self.rng)
        loss = self.policy_optimiser.minimise(self.policy_loss(batch, z, chosen))
        if self.learn_temperature:  # towards an entropy of -dim(a)
            excess = self.policy.act - chosen.log_prob.detach()
            self.temperature_optimiser.minimise(mean(self.log_temperature * excess))
        return loss
