"""SPC's networks, whose hidden layers are linear, LayerNorm and Mish."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, mish

from omrl_core.agents.encoder import MlpEncoder
from omrl_core.compute.layers import affine
from omrl_core.compute.speedups import ALL_SPEEDUPS
from omrl_core.compute.streams import Streams

DEVIATION = 0.02  # of the first weights


class NormedMLP(nn.Module):
    """For inputs [P, ..., I]."""

    def __init__(self, rng: Streams, inputs: int, outputs: int, width: int, depth: int) -> None:
        super().__init__()
        sizes = [inputs, *[width] * depth, outputs]

        def filled(value: float, widths: list[int]) -> nn.ParameterList:
            shapes = ((rng.members, 1, size) for size in widths)
            return nn.ParameterList(torch.full(s, value, device=rng.device) for s in shapes)

        self.weights = nn.ParameterList(DEVIATION * rng.normal(*s) for s in pairwise(sizes))
        self.biases = filled(0.0, sizes[1:])
        self.gains, self.shifts = filled(1.0, sizes[1:-1]), filled(0.0, sizes[1:-1])

    def forward(self, x: Tensor) -> Tensor:
        lead, x = x.shape[:-1], x.flatten(1, -2)
        for layer, (gain, shift) in enumerate(zip(self.gains, self.shifts, strict=True)):
            x = affine(x, self.weights[layer], self.biases[layer])
            x = mish(shift.addcmul(gain, layer_norm(x, x.shape[-1:])))
        return affine(x, self.weights[-1], self.biases[-1]).view(*lead, -1)


class NormedEncoder(MlpEncoder):
    speedups = ALL_SPEEDUPS
    pointwise = True
    network = NormedMLP
