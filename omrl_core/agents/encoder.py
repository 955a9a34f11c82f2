"""The context encoder q(z | c): embed each transition, then pool."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn

from omrl_core.compute.batch import Batch
from omrl_core.compute.layers import MLP, affine, uniform_parameter
from omrl_core.compute.streams import Streams
from omrl_core.resolve import Count
from omrl_core.types import Spec

Field = Literal["obs", "actions", "rewards", "next_obs", "done"]


class Encoder(nn.Module):
    """FOCAL's by default. RETRO's adds `noise`; CORRO's is `unit` length with `attention`."""

    centre: Tensor
    scale: Tensor

    def __init__(
        self,
        spec: Spec,
        rng: Streams,
        *,
        latent: Count = 20,
        width: Count = 200,
        depth: Count = 3,
        inputs: Sequence[Field] = ("obs", "actions", "rewards"),
        output: Literal["tanh", "unit"] = "tanh",
        noise: bool = False,
        attention: bool = False,
    ) -> None:
        super().__init__()
        sizes = {"obs": spec.obs, "actions": spec.act, "next_obs": spec.obs}
        self.rng, self.latent, self.inputs, self.output = rng, latent, inputs, output
        self.net = MLP(rng, sum(sizes.get(name, 1) for name in inputs), latent, width, depth)
        start = torch.zeros(rng.members, 1, 1, latent, device=rng.device)
        self.log_variance = nn.Parameter(start) if noise else None
        self.attention = uniform_parameter(rng, latent**-0.5, latent, 1) if attention else None
        self.register_buffer("centre", torch.zeros_like(start[:, 0]))
        self.register_buffer("scale", torch.ones_like(start[:, 0]))

    def embed(self, context: Batch, noisy: bool = True) -> Tensor:
        """[P, T, N, Z]: one embedding per transition."""
        fields = (getattr(context, name) for name in self.inputs)
        x = self.net(torch.cat([f if f.ndim == 4 else f[..., None] for f in fields], -1))
        if noisy and self.log_variance is not None:
            log_std = 0.5 * self.log_variance.clamp(math.log(0.1), math.log(10))
            x = x + log_std.exp() * self.rng.normal_like(x)
        return x.tanh() if self.output == "tanh" else nn.functional.normalize(x, dim=-1)

    def pool(self, each: Tensor, weights: Tensor | None = None) -> Tensor:
        """[P, T, Z]: the embeddings' mean, weighted by `weights` [P, T, N] and by attention."""
        if self.attention is not None:
            scores = affine(each.flatten(1, 2), self.attention, each.new_zeros(()))
            attended = scores.view(each.shape[:3]).softmax(-1)
            weights = attended if weights is None else attended * weights
        if weights is None:
            z = each.mean(2)
        else:
            z = (each * (weights / weights.sum(-1, keepdim=True))[..., None]).sum(2)
        return (z - self.centre) / self.scale

    def standardise(self, z: Tensor) -> None:
        """From now on, give z on the scale where these [P, T, Z] have mean 0 and variance 1."""
        self.centre.copy_(z.mean(1, keepdim=True))
        self.scale.copy_(z.std(1, correction=0, keepdim=True) + 1e-6)

    def forward(self, context: Batch, weights: Tensor | None = None) -> Tensor:
        return self.pool(self.embed(context), weights)
