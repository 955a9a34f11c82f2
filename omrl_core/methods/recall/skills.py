"""Skills that share one network, although each task sees the body from its own side.

    u = s P,    a = tanh(f(u + u W(z), z) (I + V(z))),    W and V linear in z.

W can turn or mirror the state, and V the action, so that one gait in f serves every direction.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from omrl_core.compute.layers import Linear
from omrl_core.compute.streams import Streams


class Adapted(nn.Module):
    """Takes the place of a policy's MLP."""

    def __init__(
        self, rng: Streams, obs: int, act: int, latent: int, size: int, width: int, depth: int
    ) -> None:
        super().__init__()
        self.projection = nn.Parameter(rng.normal(obs, size) / (2 * obs**0.5))  # P
        self.before = nn.Parameter(torch.zeros(1, latent, size * size, device=rng.device))  # W
        self.after = nn.Parameter(torch.zeros(1, latent, act * act, device=rng.device))  # V
        sizes = [size + latent, *[width] * depth]
        self.hidden = nn.ModuleList(Linear(rng, inputs, width) for inputs in sizes[:-1])
        self.output = Linear(rng, width, 2 * act)

    def forward(self, obs: Tensor, z: Tensor) -> Tensor:
        """obs [1, T, N, S] and z [1, T, Z] to [1, T, N, 2 A]."""
        u = adapted(obs @ self.projection[0], z @ self.before)
        x = torch.cat([u, z[:, :, None].expand(*u.shape[:-1], -1)], -1)
        for layer in self.hidden:
            x = silu(layer(x))
        mean, log_std = self.output(x).chunk(2, -1)
        return torch.cat([adapted(mean, z @ self.after), log_std], -1)


def adapted(x: Tensor, change: Tensor) -> Tensor:
    """x [..., N, D] times I plus a matrix that is given flat, as [..., D²]."""
    return x + x @ change.unflatten(-1, (x.shape[-1], -1))
