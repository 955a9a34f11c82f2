"""GENTLE's first stage: K models (s, a) → y for each of the T training tasks, fitted at once."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from omrl_core.compute.batch import Metrics
from omrl_core.compute.layers import affine, mean, uniform_parameter
from omrl_core.compute.loop import Phase
from omrl_core.compute.optim import Adam, frozen_copy
from omrl_core.compute.speedups import ALL_SPEEDUPS
from omrl_core.compute.streams import Streams
from omrl_core.data.sampler import Sampler
from omrl_core.methods.gentle.outcomes import Outcomes

DECAYS = 2.5e-5, 5e-5, 7.5e-5  # on the first layer's weights, the second's, and any later one's
HELD_SHARE, HELD_MOST = 0.2, 1000  # of a task's rows
GAIN = 0.01  # a model is saved when its held-out error falls by more than this share
PATIENCE = 5  # epochs in which none of a task's models is saved; its ensemble is then final
CHUNK = 256  # rows that each model predicts at a time, to bound the memory


class Models(nn.Module):
    """`count` separate Swish networks per member."""

    def __init__(self, rng: Streams, count: int, sizes: list[int]) -> None:
        super().__init__()
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        for inputs, outputs in pairwise(sizes):
            self.weights.append(uniform_parameter(rng, inputs**-0.5, inputs, outputs, heads=count))
            self.biases.append(uniform_parameter(rng, inputs**-0.5, 1, outputs, heads=count))

    def forward(self, x: Tensor) -> Tensor:
        """[P, T, K, N, I] to [P, T, K, N, O]."""
        lead, x = x.shape[:3], x.flatten(0, 2)
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            x = affine(silu(x) if layer else x, weight, bias)
        return x.unflatten(0, lead)


class TaskEnsembles(nn.Module):
    speedups = ALL_SPEEDUPS
    best_error: Tensor  # [P, T, K]
    idle_epochs: Tensor  # [P, T, 1]

    def __init__(
        self,
        data: Sampler,
        outcomes: Outcomes,
        models: int,
        hidden: list[int],
        steps: int,
        batch: int,
        lr: float,
    ) -> None:
        super().__init__()
        self.data, self.outcomes = data, outcomes
        self.models, self.steps, self.batch = models, steps, batch
        rng, tasks = data.rng, data.task_count
        sizes = [data.spec.obs + data.spec.act, *hidden, outcomes.size]
        self.fitted = Models(rng, tasks * models, sizes)
        self.optimiser = Adam(self.fitted.parameters(), lr)
        self.saved = frozen_copy(self.fitted)
        shape = rng.members, tasks, models
        self.register_buffer("best_error", torch.full(shape, 1e30, device=rng.device))
        self.register_buffer("idle_epochs", torch.zeros_like(self.best_error[..., :1]))

        counts, most = data.row_count[:, None], int(data.row_count.max())
        beyond = torch.arange(most, device=rng.device) >= counts
        shuffled = data.first_row[:, None] + (rng.uniform(tasks, most) + 2 * beyond).argsort(-1)
        held = max(1, min(int(HELD_SHARE * int(counts.min())), HELD_MOST))
        self.held_out = shuffled[:, :, None, :held]
        self.sample_sizes = (counts - held).clamp(min=1)[..., None]
        # Each model's bootstrap sample is the first `sample_sizes` of its rows [P, T, K, ·].
        places = counts[..., None] - 1 - rng.below(self.sample_sizes, tasks, models, most)
        self.samples = shuffled[:, :, None].take_along_dim(places, -1)
        self.epoch = math.ceil(float(self.sample_sizes.float().mean()) / batch)

    def phase(self, anneal: bool) -> Phase:
        return Phase("ensembles", self.steps, self.update, anneal, self.ends_epoch)

    def ends_epoch(self, step: int) -> bool:
        return (step + 1) % self.epoch == 0 or step + 1 == self.steps

    def update(self, step: int) -> Metrics:
        places = self.data.rng.below(self.sample_sizes, *self.samples.shape[1:3], self.batch)
        loss = self.loss(self.samples.gather(-1, places))
        metrics = {"model_loss": self.optimiser.minimise(loss) / self.data.task_count}
        if self.ends_epoch(step):
            with torch.no_grad():
                self.save_better(self.error(self.held_out.expand(-1, -1, self.models, -1)))
            metrics["held_out_error"] = mean(self.best_error)
        return metrics

    def error(self, rows: Tensor) -> Tensor:
        """[P, T, K]: each model's mean squared error on its rows [P, T, K, N]."""
        batch = self.data.context(rows)
        predicted = self.fitted(torch.cat([batch.obs, batch.actions], -1))
        return (predicted - self.outcomes.of(batch)).square().flatten(3).mean(3)

    def loss(self, rows: Tensor) -> Tensor:
        loss = self.error(rows).flatten(1).sum(1)
        for layer, weight in enumerate(self.fitted.weights):
            decay = DECAYS[min(layer, len(DECAYS) - 1)]
            loss = loss + decay / 2 * weight.square().view(len(loss), -1).sum(1)
        return loss

    def save_better(self, error: Tensor) -> None:
        """Early stopping without a branch: a final ensemble trains on, but is never saved again."""
        better = (error < (1 - GAIN) * self.best_error) & (self.idle_epochs < PATIENCE)
        self.best_error.copy_(torch.where(better, error, self.best_error))
        self.idle_epochs.copy_((self.idle_epochs + 1) * ~better.any(-1, keepdim=True))
        for saved, fitted in zip(self.saved.parameters(), self.fitted.parameters(), strict=True):
            saved.copy_(torch.where(better.view(-1, 1, 1), fitted, saved))

    def forward(self, obs: Tensor, actions: Tensor) -> Tensor:
        """[P, T, N, Y]: the mean of each task's saved models, on that task's pairs."""
        x = torch.cat([obs, actions], -1)[:, :, None].expand(-1, -1, self.models, -1, -1)
        return torch.cat([self.saved(part).mean(2) for part in x.split(CHUNK, 3)], 2)
