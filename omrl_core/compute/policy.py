"""The tanh-Gaussian policy that collectors and learners share."""

import math
from typing import NamedTuple

from torch import Tensor, nn

from omrl_core.compute.layers import MLP
from omrl_core.compute.streams import Streams
from omrl_core.resolve import Count

HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)


class Sample(NamedTuple):
    action: Tensor  # [..., A], reparameterised
    log_prob: Tensor  # [...]
    mean: Tensor  # before tanh
    log_std: Tensor


class Policy(nn.Module):
    """π(a | s, z) for observations [P, T, N, S] and latents [P, T, Z]; Z may be 0."""

    def __init__(
        self,
        rng: Streams,
        obs: int,
        act: int,
        latent: int,
        width: Count = 256,
        depth: Count = 2,
        max_log_std: float = 2.0,
    ) -> None:
        super().__init__()
        self.obs, self.act, self.latent, self.max_log_std = obs, act, latent, max_log_std
        self.net = MLP(rng, obs, 2 * act, width, depth, latent, output_bound=1e-3)

    def forward(self, obs: Tensor, z: Tensor | None) -> tuple[Tensor, Tensor]:
        """Mean and log standard deviation, before tanh."""
        mean, log_std = self.net(obs, z).chunk(2, -1)
        return mean.contiguous(), log_std.clamp(-20, self.max_log_std)

    def mode(self, obs: Tensor, z: Tensor | None) -> Tensor:
        return self.net(obs, z)[..., : self.act].contiguous().tanh()

    def sample(self, obs: Tensor, z: Tensor | None, rng: Streams) -> Sample:
        mean, log_std = self(obs, z)
        noise = rng.normal_like(mean)
        action = (mean + noise * log_std.exp()).tanh()
        log_prob = -0.5 * noise.square() - log_std - (1 + 1e-6 - action.square()).log()
        return Sample(action, log_prob.sum(-1) - self.act * HALF_LOG_2PI, mean, log_std)
