"""CORRO's contrastive objective (Yuan and Lu, 2022).

An anchor transition should embed near another of its task, and far from negatives that keep its
(s, a) but have the (s', r) that another task might give. Those come from a conditional VAE, trained
first, or from noise on the reward.
"""

from typing import Literal

import torch
from torch import Tensor

from omrl_core.agents.encoder import Encoder
from omrl_core.compute.batch import Batch, Metrics
from omrl_core.compute.layers import MLP, mean
from omrl_core.compute.loop import Phase
from omrl_core.compute.optim import Adam
from omrl_core.compute.speedups import ALL_SPEEDUPS
from omrl_core.data.sampler import Sampler
from omrl_core.objectives.base import Encoding, Objective
from omrl_core.resolve import Count, Positive, Weight


class InfoNCE(Objective):
    speedups = ALL_SPEEDUPS

    def __init__(
        self,
        data: Sampler,
        encoder: Encoder,
        *,
        anchors: Count = 4,  # per task
        negatives: Count = 16,
        temperature: Positive = 0.1,
        source: Literal["generative", "noise"] = "generative",
        reward_noise: Positive = 0.5,
        vae_steps: Count = 30_000,
        vae_batch: Count = 128,
        vae_width: Count = 128,
        vae_latent: Count = 64,
        vae_lr: Positive = 3e-4,
        kl_weight: Weight = 0.2,
    ) -> None:
        super().__init__(data, encoder)
        self.data, self.rng, self.embed = data, data.rng, encoder.embed
        self.anchors, self.negatives, self.temperature = anchors, negatives, temperature
        self.generative, self.reward_noise = source == "generative", reward_noise
        self.vae_steps, self.vae_batch = vae_steps, vae_batch
        self.vae_latent, self.kl_weight = vae_latent, kl_weight
        if self.generative:
            cause, effect = data.spec.obs + data.spec.act, data.spec.obs + 1
            self.posterior = MLP(self.rng, cause + effect, 2 * vae_latent, vae_width, 1)
            self.decoder = MLP(self.rng, cause + vae_latent, effect, vae_width, 1)
            self.optimiser = Adam(self.parameters(), vae_lr)

    def phases(self) -> list[Phase]:
        return [Phase("generator", self.vae_steps, self.update_vae)] if self.generative else []

    def update_vae(self, step: int) -> Metrics:
        rows = self.data.anywhere(self.data.tasks(self.vae_batch, repeats=True), 1)
        return {"vae_loss": self.optimiser.minimise(self.vae_loss(self.data.context(rows)))}

    def decode(self, batch: Batch, code: Tensor) -> tuple[Tensor, Tensor]:
        effect = self.decoder(torch.cat([batch.obs, batch.actions, code], -1))
        return effect[..., :-1], effect[..., -1]

    def vae_loss(self, batch: Batch) -> Tensor:
        x = torch.cat([batch.obs, batch.actions, batch.next_obs, batch.rewards[..., None]], -1)
        centre, log_variance = self.posterior(x).chunk(2, -1)
        code = centre + (log_variance / 2).exp() * self.rng.normal_like(centre)
        next_obs, rewards = self.decode(batch, code)
        kl = (centre.square() + log_variance.exp() - log_variance - 1).sum(-1) / 2
        error = mean((next_obs - batch.next_obs).square()) + mean(
            (rewards - batch.rewards).square()
        )
        return error + self.kl_weight * mean(kl)

    @torch.no_grad()
    def negative_samples(self, anchors: Batch) -> Batch:
        """`negatives` transitions for each anchor, side by side."""
        copies = Batch(*(part.repeat_interleave(self.negatives, 2) for part in anchors))
        if not self.generative:
            noise = self.reward_noise * self.rng.normal_like(copies.rewards)
            return copies._replace(rewards=copies.rewards + noise)
        code = self.rng.normal(*copies.rewards.shape[1:], self.vae_latent)
        next_obs, rewards = self.decode(copies, code)
        return copies._replace(next_obs=next_obs, rewards=rewards)

    def loss(self, encoding: Encoding) -> Tensor:
        """Anchors and their positives are drawn independently from each task's context."""
        _, tasks, steps, _ = encoding.each.shape
        first, second = (self.rng.below(steps, tasks, self.anchors) for _ in range(2))
        anchors = Batch(*(_pick(part, first) for part in encoding.context))
        negative = self.embed(self.negative_samples(anchors)).unflatten(2, (self.anchors, -1))
        return self.contrast(_pick(encoding.each, first), _pick(encoding.each, second), negative)

    def contrast(self, anchor: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        """Anchors and positives are [P, T, A, Z]; negatives are [P, T, A, K, Z]."""
        keys = torch.cat([positive[..., None, :], negative], -2)
        similarity = (anchor[..., None, :] * keys).sum(-1) / self.temperature
        return -mean(similarity.log_softmax(-1)[..., 0])


def _pick(values: Tensor, steps: Tensor) -> Tensor:
    return values.take_along_dim(steps if values.ndim == 3 else steps[..., None], 2)
