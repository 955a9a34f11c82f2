"""TD3+BC (Fujimoto and Gu, 2021): a deterministic policy that trades Q against cloning."""

from collections.abc import Sequence

import torch
from torch import Tensor

from omrl_core.backbones.base import Backbone, Critic
from omrl_core.compute.batch import Batch, Draw, Metrics
from omrl_core.compute.layers import mean
from omrl_core.compute.optim import Adam, frozen_copy, soft_update
from omrl_core.compute.policy import Policy
from omrl_core.compute.speedups import ALL_SPEEDUPS
from omrl_core.compute.streams import Streams
from omrl_core.resolve import Count, Fraction, Positive, Weight


class Td3Bc(Backbone):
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
        alpha: Weight = 2.5,
        loosening: Positive = 1.0,  # on broad data, `alpha` is multiplied by this
        target_noise: Weight = 0.2,
        noise_clip: Weight = 0.5,
        policy_period: Count = 2,
    ) -> None:
        super().__init__(policy, rng, shared)
        self.discount, self.target_rate, self.alpha = discount, target_rate, alpha
        self.target_noise, self.noise_clip = target_noise, noise_clip
        self.policy_period, self.loosening = policy_period, loosening
        self.reward_scale = reward_scale
        self.q = Critic(policy, rng, width, depth, heads=2)
        self.q_target, self.policy_target = frozen_copy(self.q), frozen_copy(policy)
        self.critic_optimiser = Adam([*self.q.parameters(), *shared], lr)
        self.policy_optimiser = Adam(policy.parameters(), lr)

    def calibrate(self, breadth: float) -> None:
        self.alpha *= self.loosening**breadth

    def critic_loss(self, batch: Batch, z: Tensor) -> Tensor:
        with torch.no_grad():
            noise = self.target_noise * self.rng.normal_like(batch.actions)
            action = self.policy_target.mode(batch.next_obs, z)
            action = (action + noise.clamp(-self.noise_clip, self.noise_clip)).clamp(-1, 1)
            future = self.q_target.lowest(batch.next_obs, action, z)
            target = self.reward_scale * batch.rewards + self.discount * (1 - batch.done) * future
        return self.q.error(batch.obs, batch.actions, z, target)

    def policy_loss(self, batch: Batch, z: Tensor) -> Tensor:
        action = self.policy.mode(batch.obs, z)
        q = self.q(batch.obs, action, z)[:, 0]
        weight = self.alpha / mean(q.detach().abs()).clamp(min=1e-6)
        return mean((action - batch.actions).square()) - weight * mean(q)

    def kind(self, step: int) -> bool:
        """Whether this step trains the policy too."""
        return step % self.policy_period == 0

    def update(self, draw: Draw, z: Tensor, step: int) -> Metrics:
        batch = draw()
        metrics = {"critic_loss": self.critic_optimiser.minimise(self.critic_loss(batch, z))}
        if self.kind(step):
            loss = self.policy_loss(batch, z.detach())
            metrics["policy_loss"] = self.policy_optimiser.minimise(loss)
            soft_update(self.q_target, self.q, self.target_rate)
            soft_update(self.policy_target, self.policy, self.target_rate)
        return metrics
