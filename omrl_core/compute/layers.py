"""Networks for a population: P independent members, computed as one batched product.

Every parameter and every input has the members as its first axis.
"""

import torch
from torch import Tensor, nn

from omrl_core.compute.streams import Streams


def uniform_parameter(rng: Streams, bound: float, *shape: int, heads: int = 1) -> nn.Parameter:
    """[P * heads, *shape] drawn from U(-bound, bound)."""
    return nn.Parameter(((2 * rng.uniform(heads, *shape) - 1) * bound).flatten(0, 1))


def mean(values: Tensor) -> Tensor:
    """[P]: each member's mean."""
    return values.flatten(1).mean(1)


def affine(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """[B, N, I] times [B, I, O], plus [B, 1, O]."""
    if weight.shape[-1] == 1:  # BLAS rounds this shape differently for one member and for several
        return (x * weight.mT).sum(-1, keepdim=True) + bias
    return torch.baddbmm(bias, x, weight)


class Linear(nn.Module):
    """One layer, for inputs [P, ..., I]."""

    def __init__(self, rng: Streams, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = uniform_parameter(rng, inputs**-0.5, inputs, outputs)
        self.bias = uniform_parameter(rng, inputs**-0.5, 1, outputs)

    def forward(self, x: Tensor) -> Tensor:
        rows = x.reshape(len(x), -1, x.shape[-1])
        return affine(rows, self.weight, self.bias).view(*x.shape[:-1], -1)


class MLP(nn.Module):
    """A ReLU network of `depth` hidden layers, initialised as in FOCAL's and CORRO's code.

    With `latent`, it also takes one vector per task, whose share of the first layer is computed
    once per task. With `heads`, each member has that many networks, such as twin critics.
    """

    hidden_dtype = torch.float32  # see `use_bfloat16`

    def __init__(
        self,
        rng: Streams,
        inputs: int,
        outputs: int,
        width: int,
        depth: int,
        latent: int = 0,
        heads: int = 1,
        output_bound: float = 3e-3,
    ) -> None:
        super().__init__()
        self.members, self.heads, self.width, self.depth = rng.members, heads, width, depth
        bound = width**-0.5
        for layer, size in enumerate([inputs] + [width] * (depth - 1)):
            bias = torch.full((rng.members * heads, 1, width), 0.1, device=rng.device)
            setattr(self, f"weight{layer}", uniform_parameter(rng, bound, size, width, heads=heads))
            setattr(self, f"bias{layer}", nn.Parameter(bias))
        self.latent = uniform_parameter(rng, bound, latent, width, heads=heads) if latent else None
        self.weight = uniform_parameter(rng, output_bound, width, outputs, heads=heads)
        self.bias = uniform_parameter(rng, output_bound, 1, outputs, heads=heads)

    def forward(self, x: Tensor, z: Tensor | None = None) -> Tensor:
        """x [P, T, N, I] and z [P, T, Z] to [P, T, N, O], or with heads [P, heads, T, N, O].

        Without z, any axes may follow P. With P * heads rows, each head gets its own x.
        """
        shape = x.shape[1:-1]
        if len(x) < len(self.weight):
            x = x.repeat_interleave(self.heads, 0)
        x = x.reshape(len(x), -1, x.shape[-1])
        weight, bias = self._layer(0)
        if z is None or self.latent is None:
            x = torch.baddbmm(bias, x, weight).relu_()
        else:
            z = z.repeat_interleave(self.heads, 0) if self.heads > 1 else z
            per_task = torch.baddbmm(bias, z, self.latent)[:, :, None]
            x = (torch.bmm(x, weight).unflatten(1, shape) + per_task).relu_().flatten(1, 2)
        x = x.to(self.hidden_dtype)
        for layer in range(1, self.depth):
            weight, bias = self._layer(layer)
            x = torch.baddbmm(bias.to(x.dtype), x, weight.to(x.dtype)).relu_()
        x = affine(x.float(), self.weight, self.bias)
        lead = (self.members, self.heads) if self.heads > 1 else (self.members,)
        return x.view(*lead, *shape, -1)

    def _layer(self, index: int) -> tuple[Tensor, Tensor]:
        return getattr(self, f"weight{index}"), getattr(self, f"bias{index}")


def use_bfloat16(module: nn.Module) -> None:
    """Compute wide hidden-to-hidden products, the bulk of the work, in bfloat16.

    Inputs and outputs stay float32: eight bits cannot hold a hand's position or a large Q-value.
    """
    for net in module.modules():
        if isinstance(net, MLP) and net.width >= 128:
            net.hidden_dtype = torch.bfloat16
