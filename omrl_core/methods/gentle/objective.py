"""GENTLE's task autoencoder (Zhou et al., 2024): predict the context's outcomes from its z."""

import torch
from torch import Tensor

from omrl_core.agents.encoder import Encoder
from omrl_core.compute.layers import MLP, mean
from omrl_core.compute.speedups import ALL_SPEEDUPS
from omrl_core.data.sampler import Sampler
from omrl_core.methods.gentle.outcomes import Outcomes
from omrl_core.objectives.base import Encoding, Objective
from omrl_core.resolve import Count


class Autoencoder(Objective):
    speedups = ALL_SPEEDUPS

    def __init__(
        self, data: Sampler, encoder: Encoder, *, width: Count = 256, depth: Count = 3
    ) -> None:
        super().__init__(data, encoder)
        self.outcomes, inputs = Outcomes(data.spec, encoder), data.spec.obs + data.spec.act
        self.decoder = MLP(data.rng, inputs, self.outcomes.size, width, depth, encoder.latent)

    def loss(self, encoding: Encoding) -> Tensor:
        context = encoding.context
        predicted = self.decoder(torch.cat([context.obs, context.actions], -1), encoding.z)
        return mean((predicted - self.outcomes.of(context)).square())
