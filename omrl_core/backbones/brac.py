"""BRAC (Wu et al., 2019) as FOCAL runs it: an actor-critic held to the data by a KL divergence.

`dual` is the authors' estimate of the divergence, made by a critic of its own. `primal` computes
KL(π ‖ π_β) directly, for a π_β of width `behaviour_std` around the logged action, and so needs no
further network. Where the data mixes behaviours, a Gaussian π_β draws the policy to their mean,
which may be none of them, and a Laplace one to their median.
"""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import softplus

from omrl_core.backbones.base import Backbone, Critic
from omrl_core.compute.batch import Batch, Draw, Metrics
from omrl_core.compute.layers import MLP, mean
from omrl_core.compute.optim import Adam, frozen_copy, soft_update
from omrl_core.compute.policy import HALF_LOG_2PI, Policy, Sample
from omrl_core.compute.speedups import ALL_SPEEDUPS
from omrl_core.compute.streams import Streams
from omrl_core.resolve import Count, Fraction, Positive, Weight


class Brac(Backbone):
    speedups = ALL_SPEEDUPS
    alpha: Tensor

    def __init__(
        self,
        policy: Policy,
        rng: Streams,
        shared: Sequence[Tensor],
        *,
        width: Count = 256,
        depth: Count = 3,
        lr: Positive = 3e-4,
        discount: Fraction = 0.99,
        reward_scale: Positive = 5.0,
        target_rate: Fraction = 0.005,
        temperature: Weight = 1.0,
        output_penalty: Weight = 1e-3,
        divergence: Literal["dual", "primal", "none"] = "dual",
        alpha: Weight = 50.0,
        loosening: Positive = 1.0,  # on broad data, `alpha` is divided by this
        alpha_lr: Weight = 1.0,
        alpha_max: Weight = 2000.0,
        target_divergence: float = 0.05,
        value_penalty: bool = False,
        dual_steps: Count = 3,
        dual_lr: Positive = 1e-4,
        behaviour: Literal["gaussian", "laplace"] = "gaussian",
        behaviour_std: Positive = 0.1,
    ) -> None:
        super().__init__(policy, rng, shared)
        self.discount, self.reward_scale, self.target_rate = discount, reward_scale, target_rate
        self.temperature, self.output_penalty = temperature, output_penalty
        self.form, self.value_penalty = divergence, value_penalty
        self.loosening, self.alpha_lr, self.alpha_max = loosening, alpha_lr, alpha_max
        self.target_divergence = target_divergence
        self.dual_steps, self.behaviour, self.behaviour_std = dual_steps, behaviour, behaviour_std
        self.register_buffer("alpha", torch.full((rng.members, 1, 1), alpha, device=rng.device))

        self.q = Critic(policy, rng, width, depth, heads=2)
        self.v = MLP(rng, policy.obs, 1, width, depth, policy.latent)
        self.v_target = frozen_copy(self.v)
        self.critic_optimiser = Adam([*self.q.parameters(), *self.v.parameters(), *shared], lr)
        self.policy_optimiser = Adam(policy.parameters(), lr)
        if divergence == "dual":
            self.dual = Critic(policy, rng, width, depth, heads=1)
            self.dual_optimiser = Adam(self.dual.parameters(), dual_lr)

    def calibrate(self, breadth: float) -> None:
        self.alpha /= self.loosening**breadth

    def divergence(self, batch: Batch, z: Tensor, chosen: Sample) -> Tensor:
        """δ [P, T, N]."""
        if self.form == "dual":
            own = softplus(self.dual(batch.obs, chosen.action, z))
            return (own + 1e-8).log() - softplus(self.dual(batch.obs, batch.actions, z)) + 1
        if self.form == "primal":
            return chosen.log_prob + self.surprise(chosen.action - batch.actions)
        return torch.zeros_like(chosen.log_prob)

    def surprise(self, gap: Tensor) -> Tensor:
        """−log π_β of an action that is `gap` from the logged one."""
        if self.behaviour == "laplace":
            scale = self.behaviour_std / math.sqrt(2)
            return gap.abs().sum(-1) / scale + self.policy.act * math.log(2 * scale)
        constant = self.policy.act * (math.log(self.behaviour_std) + HALF_LOG_2PI)
        return (gap / self.behaviour_std).square().sum(-1) / 2 + constant

    def dual_loss(self, batch: Batch, z: Tensor, chosen: Sample) -> Tensor:
        between = batch.actions.lerp(chosen.action, self.rng.uniform(*batch.done.shape[1:], 1))
        # The authors call this a gradient penalty; it bounds the critic's output.
        penalty = (self.dual(batch.obs, between, z).abs() - 1).relu().square()
        return mean(5 * penalty - self.divergence(batch, z, chosen))

    def critic_loss(self, batch: Batch, z: Tensor, soft_value: Tensor, delta: Tensor) -> Tensor:
        with torch.no_grad():
            future = self.v_target(batch.next_obs, z).squeeze(-1)
            if self.value_penalty:
                future -= self.alpha * delta
            target = self.reward_scale * batch.rewards + self.discount * (1 - batch.done) * future
        value_error = mean((self.v(batch.obs, z.detach()).squeeze(-1) - soft_value).square())
        return self.q.error(batch.obs, batch.actions, z, target) + value_error

    def policy_loss(self, chosen: Sample, soft_value: Tensor, delta: Tensor) -> Tensor:
        loss = mean(self.alpha * delta - soft_value)
        if self.output_penalty:
            loss = loss + self.output_penalty * mean(chosen.mean.square() + chosen.log_std.square())
        return loss

    def update(self, draw: Draw, z: Tensor, step: int) -> Metrics:
        batch, fixed_z = draw(), z.detach()
        chosen = self.policy.sample(batch.obs, fixed_z, self.rng)
        if self.form == "dual":
            self.update_dual(batch, fixed_z, chosen, draw)
        delta = self.divergence(batch, fixed_z, chosen)
        q = self.q.lowest(batch.obs, chosen.action, fixed_z)
        soft_value = q - self.temperature * chosen.log_prob

        policy = self.policy_optimiser.minimise(self.policy_loss(chosen, soft_value, delta))
        soft_value, delta = soft_value.detach(), delta.detach()
        critic = self.critic_optimiser.minimise(self.critic_loss(batch, z, soft_value, delta))
        soft_update(self.v_target, self.v, self.target_rate)
        divergence = mean(delta)
        if self.alpha_lr:
            excess = (divergence - self.target_divergence)[:, None, None]
            self.alpha.add_(excess, alpha=self.alpha_lr).clamp_(0, self.alpha_max)
        return {"critic_loss": critic, "policy_loss": policy, "divergence": divergence}

    def update_dual(self, batch: Batch, z: Tensor, chosen: Sample, draw: Draw) -> None:
        """The first step reuses the update's batch; the others draw their own."""
        chosen = Sample(*(part.detach() for part in chosen))
        for step in range(self.dual_steps):
            if step:
                batch = draw()
                with torch.no_grad():
                    chosen = self.policy.sample(batch.obs, z, self.rng)
            self.dual_optimiser.minimise(self.dual_loss(batch, z, chosen))
