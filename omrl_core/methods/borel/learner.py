"""BOReL (Dorfman et al., 2021) without oracle rewards: a VAE, belief relabelling, offline SAC.

A trajectory is two consecutive episodes of a task. The VAE reads it in windows of `window` steps,
one per update, carrying the GRU's state; from each window `beliefs` beliefs each decode `decoded`
rewards from anywhere in the trajectory. The cost is therefore linear in the horizon.
"""

import math
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from omrl_core.compute.batch import Batch, Metrics
from omrl_core.compute.layers import MLP, Linear, mean
from omrl_core.compute.loop import Phase
from omrl_core.compute.optim import Adam
from omrl_core.compute.speedups import ALL_SPEEDUPS
from omrl_core.data.sampler import Sampler
from omrl_core.learners.base import BatchedLearner, Options
from omrl_core.methods.borel.agent import OBS_FEATURES, RecurrentAgent
from omrl_core.resolve import Count, Positive, Weight

RELABEL_STEPS = 1 << 17  # GRU steps held in memory at once


class Borel(BatchedLearner):
    speedups = ALL_SPEEDUPS
    produces = RecurrentAgent
    agent: RecurrentAgent
    reading: Tensor  # [P, B]: the trajectories that the VAE is part way through
    position: Tensor  # the step that it has reached
    carried: Tensor  # [P, B, H]: the GRU's state there

    def __init__(
        self,
        data: Sampler,
        policy: Options,
        backbone: Options,
        *,
        steps: Count = 1_000_000,
        anneal: bool = False,
        tasks: Count = 16,
        batch: Count = 256,
        hidden: Count = 128,
        latent: Count = 5,
        episodes_per_trajectory: Count = 2,
        vae_steps: Count = 3000,
        vae_trajectories: Count = 64,
        vae_lr: Positive = 3e-4,
        kl_weight: Weight = 0.05,
        window: Count = 1000,
        beliefs: Count = 40,
        decoded: Count = 40,
        decoder_width: Count = 32,
        decoder_sees_action: bool = False,  # and the state before it
    ) -> None:
        super().__init__(data)
        spec, rng = data.spec, self.rng
        self.steps, self.anneal, self.tasks, self.batch = steps, anneal, tasks, batch
        self.vae_steps, self.kl_weight = vae_steps, kl_weight
        self.beliefs, self.decoded, self.sees_action = beliefs, decoded, decoder_sees_action
        self.longest = episodes_per_trajectory * spec.horizon
        self.window = min(window, self.longest)

        task = data.dataset.task
        place = np.arange(len(task)) - np.searchsorted(task, task)  # within the task
        first = np.flatnonzero(place % episodes_per_trajectory == 0)
        self.starts = data.tensor(data.dataset.starts[first])
        self.lengths = data.tensor(np.add.reduceat(data.dataset.lengths, first))

        self.agent = RecurrentAgent(spec, rng, hidden=hidden, latent=latent, policy=policy)
        self.encoder = self.agent.encoder
        seen = 2 * spec.obs + spec.act if decoder_sees_action else spec.obs
        self.decoder_features = Linear(rng, seen, OBS_FEATURES)
        self.decoder = MLP(rng, OBS_FEATURES, 1, decoder_width, 2, latent)
        vae = self.encoder, self.decoder_features, self.decoder
        self.vae_optimiser = Adam([p for part in vae for p in part.parameters()], vae_lr)
        self.backbone = self.make_backbone(backbone, self.agent.policy, [])
        self.register_buffer("reading", rng.below(1, vae_trajectories))
        self.register_buffer("position", self.reading.new_zeros(()))
        self.register_buffer("carried", torch.zeros(*self.reading.shape, hidden, device=rng.device))

    def phases(self) -> list[Phase]:
        return [
            Phase("vae", self.vae_steps, self.update_vae, self.anneal, self.starts_reading),
            Phase("policy", self.steps, self.update_policy, self.anneal, self.backbone.kind),
        ]

    def read(
        self, trajectories: Tensor, hidden: Tensor, start: Tensor | int, steps: int
    ) -> tuple[Tensor, Tensor]:
        """Hidden states [P, B, steps + 1, H] from step `start` on, and which steps exist."""
        time = start + torch.arange(steps, device=hidden.device)
        lengths = self.lengths[trajectories][..., None]
        seen = self.data.context(self.starts[trajectories][..., None] + time.minimum(lengths - 1))
        return self.encoder(hidden, seen.actions, seen.rewards, seen.next_obs), time < lengths

    def starts_reading(self, step: int) -> bool:
        return step % math.ceil(self.longest / self.window) == 0

    def update_vae(self, step: int) -> Metrics:
        if first := self.starts_reading(step):
            self.position.zero_()
            self.reading.copy_(self.rng.below(len(self.starts), self.reading.shape[1]))
            self.carried.zero_()
        states, exists = self.read(self.reading, self.carried, self.position, self.window)
        beliefs, count = self.encoder.belief(states), self.reading.shape[1]

        times = self.rng.below(exists.sum(-1, keepdim=True) + 1, count, self.beliefs)
        offsets = self.rng.below(self.lengths[self.reading][..., None], count, self.decoded)
        targets = self.data.context(self.starts[self.reading][..., None] + offsets)
        error = self.reward_error(beliefs.take_along_dim(times[..., None], 2), targets)
        live = exists[..., 0]  # a short trajectory may have ended before this window
        reconstruction = mean(error * live)
        kl = self.kl_chain(beliefs, exists, from_prior=first)
        self.vae_optimiser.minimise(reconstruction + self.kl_weight * kl)
        self.position += self.window
        self.carried.copy_(states[:, :, -1].detach())
        return {"reward_loss": reconstruction.detach(), "kl": kl.detach()}

    def reward_error(self, beliefs: Tensor, targets: Batch) -> Tensor:
        """[P, B]: the error in each trajectory's rewards, under a z drawn from each belief."""
        centre, log_variance = beliefs.chunk(2, -1)
        z = centre + (log_variance / 2).exp() * self.rng.normal_like(centre)
        seen = [targets.next_obs] + [targets.obs, targets.actions] * self.sees_action
        features = self.decoder_features(torch.cat(seen, -1)).relu()
        predicted = self.decoder(features.repeat_interleave(z.shape[2], 1), z.flatten(1, 2))
        predicted = predicted.view(*z.shape[:3], -1)
        return (predicted - targets.rewards[:, :, None]).square().flatten(2).mean(2)

    def kl_chain(self, beliefs: Tensor, exists: Tensor, from_prior: bool) -> Tensor:
        """[P]: KL(q_t ‖ q_t-1) per belief, where the belief before the first is N(0, I)."""
        total = (_kl(beliefs[:, :, 1:], beliefs[:, :, :-1]) * exists).sum(-1)
        if from_prior:
            total = total + _kl(beliefs[:, :, 0], torch.zeros_like(beliefs[:, :, 0]))
        return mean(total / (exists.sum(-1) + from_prior).clamp(min=1))

    @cached_property
    def relabelled(self) -> tuple[Tensor, Tensor]:
        """The frozen VAE's belief [P, rows, 2Z] before and after every row of the data."""
        before, after = [], []
        every = torch.arange(len(self.starts), device=self.rng.device)
        with torch.no_grad():
            for group in every.split(max(1, RELABEL_STEPS // self.longest)):
                hidden = self.carried.new_zeros(self.rng.members, len(group), self.agent.hidden)
                states, exists = self.read(group.expand(len(hidden), -1), hidden, 0, self.longest)
                # Two even-sized products: BLAS rounds an odd one by where its member lies.
                before.append(self.encoder.belief(states[:, :, :-1])[:, exists[0]])
                after.append(self.encoder.belief(states[:, :, 1:])[:, exists[0]])
        return torch.cat(before, 1), torch.cat(after, 1)

    def draw_batch(self) -> Batch:
        """Transitions between hyper-states (s, μ, log σ²), with the recorded rewards."""
        rows = self.data.anywhere(self.data.tasks(self.tasks), self.batch)
        batch, member = self.data.batch(rows), torch.arange(len(rows), device=rows.device)
        before, after = (beliefs[member[:, None, None], rows] for beliefs in self.relabelled)
        return batch._replace(
            obs=torch.cat([batch.obs, before], -1), next_obs=torch.cat([batch.next_obs, after], -1)
        )

    def update_policy(self, step: int) -> Metrics:
        return self.backbone.update(self.draw_batch, self.carried[:, :0], step)


def _kl(first: Tensor, second: Tensor) -> Tensor:
    """Between diagonal Gaussians, each given as μ and log σ² side by side."""
    (mean1, log_var1), (mean2, log_var2) = first.chunk(2, -1), second.chunk(2, -1)
    spread = (log_var1 - log_var2).exp() + (mean1 - mean2).square() * (-log_var2).exp()
    return (log_var2 - log_var1 + spread - 1).sum(-1) / 2
