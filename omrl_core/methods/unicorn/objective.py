"""UNICORN's reconstruction (Li et al., 2024): predict s' - s and r from z, s and a."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from omrl_core.agents.encoder import Encoder
from omrl_core.compute.layers import MLP, mean
from omrl_core.compute.speedups import ALL_SPEEDUPS
from omrl_core.data.sampler import Sampler
from omrl_core.objectives.base import Encoding, Objective
from omrl_core.resolve import Count


class GaussianDecoder(nn.Module):
    """A Gaussian whose log-variance has learned soft bounds."""

    def __init__(self, data: Sampler, latent: int, outputs: int, width: int, depth: int) -> None:
        super().__init__()
        rng, inputs = data.rng, data.spec.obs + data.spec.act
        self.net = MLP(rng, inputs, 2 * outputs, width, depth, latent)
        self.low = nn.Parameter(torch.full((rng.members, 1, 1, outputs), -10.0, device=rng.device))
        self.high = nn.Parameter(torch.full_like(self.low, 0.5))

    def loss(self, x: Tensor, z: Tensor, target: Tensor) -> Tensor:
        centre, log_variance = self.net(x, z).chunk(2, -1)
        log_variance = self.high - softplus(self.high - log_variance)
        log_variance = self.low + softplus(log_variance - self.low)
        error = (centre - target).square() * (-log_variance).exp() + log_variance
        return mean(error) + 0.01 * (self.high - self.low).flatten(1).sum(1)


class Reconstruction(Objective):
    speedups = ALL_SPEEDUPS

    def __init__(
        self, data: Sampler, encoder: Encoder, *, width: Count = 64, depth: Count = 2
    ) -> None:
        super().__init__(data, encoder)
        self.dynamics = GaussianDecoder(data, encoder.latent, data.spec.obs, width, depth)
        self.reward = GaussianDecoder(data, encoder.latent, 1, width, depth)

    def loss(self, encoding: Encoding) -> Tensor:
        context, z = encoding.context, encoding.z
        x = torch.cat([context.obs, context.actions], -1)
        dynamics = self.dynamics.loss(x, z, context.next_obs - context.obs)
        return dynamics + self.reward.loss(x, z, context.rewards[..., None])
