"""SPC's contrastive loss (Nakhaei et al., 2026): InfoNCE against every task's running mean z."""

import torch
from torch import Tensor

from omrl_core.agents.encoder import Encoder
from omrl_core.compute.layers import mean
from omrl_core.compute.speedups import ALL_SPEEDUPS
from omrl_core.data.sampler import Sampler
from omrl_core.objectives.base import Encoding, Objective
from omrl_core.resolve import Fraction, Positive


class Contrast(Objective):
    speedups = ALL_SPEEDUPS
    means: Tensor  # [P, training tasks, Z]

    def __init__(
        self, data: Sampler, encoder: Encoder, *, radius: Positive = 100.0, rate: Fraction = 0.005
    ) -> None:
        super().__init__(data, encoder)
        self.radius, self.rate, self.every_task = radius, rate, data.every_task()
        self.register_buffer("means", data.obs.new_zeros(*self.every_task.shape, encoder.latent))

    def loss(self, encoding: Encoding) -> Tensor:
        drawn = (self.every_task[:, :, None] == encoding.tasks[:, None]).float()
        times = drawn.sum(-1, keepdim=True)  # a task that is drawn twice has the mean of its z
        current = torch.where(times > 0, drawn @ encoding.z / times.clamp(min=1), self.means)
        self.means.lerp_(current.detach(), self.rate)

        # ‖mᵢ − cⱼ‖², without forming the differences: a pool can have thousands of tasks.
        norms = self.means.square().sum(-1)[:, :, None] + current.square().sum(-1)[:, None]
        squares = torch.baddbmm(norms, self.means, current.mT, alpha=-2).relu()
        log_k = -(squares + 1e-6).sqrt() / self.radius
        logits = torch.cat([log_k.diagonal(dim1=1, dim2=2)[..., None], log_k], -1)
        return -mean(logits.log_softmax(-1)[..., 0])
