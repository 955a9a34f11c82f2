"""CSRO's CLUB bound (Gao et al., 2023): make embeddings say little about the behaviour policy.

A network fits q(e | s, a). The encoder then minimises the contrastive upper bound that q gives on
the mutual information between a transition's embedding e and its (s, a).
"""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from omrl_core.agents.encoder import Encoder
from omrl_core.compute.batch import Batch
from omrl_core.compute.layers import MLP, mean
from omrl_core.compute.optim import Adam
from omrl_core.compute.speedups import ALL_SPEEDUPS
from omrl_core.data.sampler import Sampler
from omrl_core.objectives.base import Encoding, Objective
from omrl_core.resolve import Count, Positive


class Club(Objective):
    speedups = ALL_SPEEDUPS

    def __init__(
        self,
        data: Sampler,
        encoder: Encoder,
        *,
        width: Count = 200,
        depth: Count = 3,
        lr: Positive = 3e-4,
    ) -> None:
        super().__init__(data, encoder)
        self.net = MLP(data.rng, data.spec.obs + data.spec.act, 2 * encoder.latent, width, depth)
        self.optimiser = Adam(self.net.parameters(), lr)

    def predict(self, context: Batch) -> tuple[Tensor, Tensor]:
        """The mean and variance of q(e | s, a)."""
        centre, raw = self.net(torch.cat([context.obs, context.actions], -1)).tanh().chunk(2, -1)
        return centre, softplus(raw.contiguous())

    def fit_loss(self, context: Batch, each: Tensor) -> Tensor:
        centre, variance = self.predict(context)
        return 10 * mean((each - centre).square() / (2 * variance) + variance.log() / 2)

    def bound(self, context: Batch, each: Tensor) -> Tensor:
        with torch.no_grad():
            centre, variance = self.predict(context)
        # The mean over j of (e_j - m_i)², without forming the N x N pairs.
        average = each.mean(2, keepdim=True)
        unpaired = (each - average).square().mean(2, keepdim=True) + (average - centre).square()
        return mean((unpaired - (each - centre).square()) / variance)

    def loss(self, encoding: Encoding) -> Tensor:
        self.optimiser.minimise(self.fit_loss(encoding.context, encoding.each.detach()))
        return self.bound(encoding.context, encoding.each)
