"""The context encoder q(z | c): embed each transition, then pool."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn

from omrl_core.compute.batch import Batch
from omrl_core.compute.layers import MLP, affine, uniform_parameter
from omrl_core.compute.speedups import ALL_SPEEDUPS
from omrl_core.compute.streams import Streams
from omrl_core.resolve import Count, Positive, load
from omrl_core.types import Spec

Field = Literal["obs", "actions", "rewards", "next_obs", "done"]


class Encoder(nn.Module):
    """A subclass gives `embed`. P is 1 unless it declares that it can batch seeds."""

    centre: Tensor
    scale: Tensor
    attention: Tensor | None  # [P, Z, 1]; the critic trains it, where objectives train the rest

    def __init__(self, spec: Spec, rng: Streams, latent: int) -> None:
        super().__init__()
        self.rng, self.latent = rng, latent
        self.register_parameter("attention", None)
        self.register_buffer("centre", torch.zeros(rng.members, 1, latent, device=rng.device))
        self.register_buffer("scale", torch.ones_like(self.centre))

    def embed(self, context: Batch) -> Tensor:
        """[P, T, N, Z]: one embedding per transition."""
        raise NotImplementedError

    def embed_exactly(self, context: Batch) -> Tensor:
        """`embed` without dropout or noise."""
        training = self.training
        each = self.eval().embed(context)
        self.train(training)
        return each

    def reseed(self, rng: np.random.Generator) -> None:
        """Make the noise that follows depend on `rng` alone."""
        self.rng.restart(str(rng.integers(1 << 62)))

    def scores(self, each: Tensor) -> Tensor:
        """[P, T, N]: the logarithm of each transition's attention."""
        if self.attention is None:
            return torch.zeros_like(each[..., 0])
        return affine(each.flatten(1, 2), self.attention, each.new_zeros(())).view(each.shape[:3])

    def pool(self, each: Tensor, weights: Tensor | None = None) -> Tensor:
        """[P, T, Z]: the embeddings' mean, weighted by `weights` [P, T, N] and by attention."""
        if self.attention is not None:
            attended = self.scores(each).softmax(-1)
            weights = attended if weights is None else attended * weights
        if weights is None:
            z = each.mean(2)
        else:
            z = (each * (weights / weights.sum(-1, keepdim=True))[..., None]).sum(2)
        return self.standardised(z)

    def standardised(self, z: Tensor) -> Tensor:
        return (z - self.centre) / self.scale

    def standardise(self, z: Tensor) -> None:
        """From now on, give z on the scale where these [P, T, Z] have mean 0 and variance 1."""
        self.centre.copy_(z.mean(1, keepdim=True))
        self.scale.copy_(z.std(1, correction=0, keepdim=True) + 1e-6)

    def forward(self, context: Batch, weights: Tensor | None = None) -> Tensor:
        return self.pool(self.embed(context), weights)


class MlpEncoder(Encoder):
    """FOCAL's by default. RETRO's adds `noise`; CORRO's is `unit` length with `attention`."""

    speedups = ALL_SPEEDUPS
    pointwise = True
    network: ClassVar[Callable[..., nn.Module]] = MLP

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
        limit: Positive | None = None,  # on the root mean square of what enters tanh
    ) -> None:
        super().__init__(spec, rng, latent)
        sizes = {"obs": spec.obs, "actions": spec.act, "next_obs": spec.obs}
        self.inputs, self.output, self.limit = inputs, output, limit
        size = sum(sizes.get(name, 1) for name in inputs)
        self.net = type(self).network(rng, size, latent, width, depth)
        start = torch.zeros(rng.members, 1, 1, latent, device=rng.device)
        self.log_variance = nn.Parameter(start) if noise else None
        self.attention = uniform_parameter(rng, latent**-0.5, latent, 1) if attention else None

    def embed(self, context: Batch, noisy: bool = True) -> Tensor:
        fields = (getattr(context, name) for name in self.inputs)
        x = self.net(torch.cat([f if f.ndim == 4 else f[..., None] for f in fields], -1))
        if self.limit:  # tasks that saturate tanh share one z, and no gradient parts them again
            x = x * (1 + x.square().mean(-1, keepdim=True) / self.limit**2).rsqrt()
        if noisy and self.log_variance is not None:
            log_std = 0.5 * self.log_variance.clamp(math.log(0.1), math.log(10))
            x = x + log_std.exp() * self.rng.normal_like(x)
        return x.tanh() if self.output == "tanh" else nn.functional.normalize(x, dim=-1)

    def embed_exactly(self, context: Batch) -> Tensor:
        return self.embed(context, noisy=False)

    def reseed(self, rng: np.random.Generator) -> None:
        if self.log_variance is not None:
            super().reseed(rng)


def is_pointwise(encoder: Encoder) -> bool:
    """Whether its own class, and not just a base, says that it embeds each transition alone."""
    return vars(type(encoder)).get("pointwise", False)


def make_encoder(spec: Spec, rng: Streams, settings: Mapping[str, Any]) -> Encoder:
    """`settings` holds the encoder's options, and its class as `use` unless that is the MLP."""
    options = dict(settings)
    kind = load(options.pop("use")) if "use" in options else MlpEncoder
    if not issubclass(kind, Encoder):  # a checkpoint could name anything
        raise TypeError(f"{settings['use']} is not an Encoder")
    with rng.device:
        return kind(spec, rng, **options)
