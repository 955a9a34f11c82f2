"""Bayesian regression of a step's outcome y on its description x, with one weight w per task:

    y = x M + σ (φ(x A) w + ε),    w, ε ~ N(0, I),    φ(u) = [a u, b cos(u Ω + β)].

M, A, a, b and σ are shared by the tasks. They are too simple to tell the task from the behaviour in
x, as a deep network would, so whatever differs between tasks has to be explained by w.
"""

import math
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from omrl_core.compute.batch import Batch
from omrl_core.compute.streams import Streams
from omrl_core.types import Spec

Outcome = Literal["reward", "state"]
LEAST_NOISE = 0.02  # σ, in deviations of y; with less, float32 cannot factorise the kernel


def regression(batch: Batch, outcome: Outcome) -> tuple[Tensor, Tensor]:
    """x [..., D] and y [..., O]."""
    known = [batch.obs, batch.actions, torch.ones_like(batch.rewards[..., None])]
    if outcome == "state":
        return torch.cat(known, -1), batch.next_obs - batch.obs
    return torch.cat([*known, batch.next_obs, batch.actions.square()], -1), batch.rewards[..., None]


class Evidence(NamedTuple):
    """All that some steps say of w: Σ φφᵀ [..., F, F] and Σ φ (y − x M)ᵀ / σ [..., F, O]."""

    gram: Tensor
    moment: Tensor

    @staticmethod
    def none() -> "Evidence":
        return Evidence(torch.zeros(()), torch.zeros(()))

    def plus(self, other: "Evidence") -> "Evidence":
        return Evidence(self.gram + other.gram, self.moment + other.moment)


class OutcomeModel(nn.Module):
    frequencies: Tensor  # Ω
    phases: Tensor  # β

    def __init__(self, spec: Spec, rng: Streams, outcome: Outcome, rank: int, waves: int) -> None:
        super().__init__()
        inputs = (spec.obs + spec.act) * (2 if outcome == "reward" else 1) + 1
        outputs = 1 if outcome == "reward" else spec.obs
        self.outcome, self.size = outcome, rank + waves
        self.shared = nn.Parameter(torch.zeros(inputs, outputs, device=rng.device))  # M
        self.projection = nn.Parameter(0.1 * rng.normal(inputs, rank)[0] / inputs**0.5)  # A
        self.log_amplitudes = nn.Parameter(torch.zeros(2, device=rng.device))  # of a σ and b σ
        self.log_noise = nn.Parameter(torch.full((outputs,), -1.0, device=rng.device))
        # Frequencies of very different sizes can fit a kink as well as a slope.
        sizes = torch.logspace(-0.5, 0.7, waves, device=rng.device)
        self.register_buffer("frequencies", rng.normal(rank, waves)[0] * sizes)
        self.register_buffer("phases", 2 * math.pi * rng.uniform(waves)[0])

    @property
    def noise(self) -> Tensor:
        return LEAST_NOISE + self.log_noise.exp()

    def features(self, x: Tensor) -> Tensor:
        u, (a, b) = x @ self.projection, self.log_amplitudes.exp() / self.noise.mean()
        waves = (u @ self.frequencies + self.phases).cos() / self.frequencies.norm(dim=0)
        return torch.cat([a * u, b * waves / len(self.phases) ** 0.5], -1)

    def rows(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """φ [..., N, F], and what it has to explain [..., N, O]."""
        x, y = regression(batch, self.outcome)
        return self.features(x), (y - x @ self.shared) / self.noise

    def reward(self, steps: Batch, w: Tensor) -> Tensor:
        """[T, N]: what tasks with weights [T, F] would pay for these steps."""
        x, _ = regression(steps, "reward")
        return (x @ self.shared + self.noise * (self.features(x) @ w[..., None]))[..., 0]

    def loss(self, batch: Batch) -> Tensor:
        """−log p(y | x) per number and less a constant, with each task's w integrated out."""
        phi, rest = self.rows(batch)
        kernel = phi @ phi.mT + torch.eye(phi.shape[-2], device=phi.device)
        root = torch.linalg.cholesky_ex(kernel).L
        whitened = torch.linalg.solve_triangular(root, rest, upper=False)
        spread = root.diagonal(0, -2, -1).log().mean() + self.noise.log().mean()
        return whitened.square().mean() / 2 + spread

    def evidence(self, batch: Batch, weights: Tensor) -> Evidence:
        phi, rest = (part.double() for part in self.rows(batch))
        counted = (phi * weights[..., None]).mT
        return Evidence(counted @ phi, counted @ rest)


def posterior(evidence: Evidence, mean: Tensor, precision: Tensor) -> tuple[Tensor, Tensor]:
    """The mean [..., F, O] and covariance [..., F, F] of w, from a Gaussian prior."""
    covariance = torch.linalg.inv(precision + evidence.gram)
    return covariance @ (precision @ mean + evidence.moment), covariance


def log_likelihoods(evidence: Evidence, means: Tensor, precisions: Tensor) -> Tensor:
    """[T, K]: of each task's steps under each of K Gaussians over w, less a constant."""
    pulled, before = precisions @ means, torch.linalg.cholesky(precisions).diagonal(0, -2, -1)
    fits = []
    for gram, moment in zip(*evidence, strict=True):  # all at once would take T K F² numbers
        after = torch.linalg.cholesky(precisions + gram)
        whitened = torch.linalg.solve_triangular(after, pulled + moment, upper=False)
        narrowing = (after.diagonal(0, -2, -1) / before).log().sum(-1)
        fits.append(whitened.square().sum((1, 2)) / 2 - means.shape[-1] * narrowing)
    return torch.stack(fits) - (pulled * means).sum((1, 2)) / 2
