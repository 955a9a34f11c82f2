"""A backbone trains a policy from transitions and each task's latent vector."""

from collections.abc import Hashable, Sequence
from typing import ClassVar

import torch
from torch import Tensor, nn

from omrl_core.compute.batch import Draw, Metrics
from omrl_core.compute.layers import MLP
from omrl_core.compute.policy import Policy
from omrl_core.compute.streams import Streams


class Backbone(nn.Module):
    """`shared` are weights behind z that the critic's loss trains too; nothing else reaches z."""

    has_critic: ClassVar[bool] = True

    def __init__(self, policy: Policy, rng: Streams, shared: Sequence[Tensor]) -> None:
        super().__init__()
        self.policy, self.rng = policy, rng

    def calibrate(self, breadth: float) -> None:
        """Before training, it is told how broad the data is, from 0 to 1. See data/coverage.py."""

    def update(self, draw: Draw, z: Tensor, step: int) -> Metrics:
        raise NotImplementedError

    def kind(self, step: int) -> Hashable:
        """All that `update` makes of `step`."""
        return None


class Critic(nn.Module):
    """Q(s, a, z): [P, T, N], or [P, heads, T, N] with several heads."""

    def __init__(self, policy: Policy, rng: Streams, width: int, depth: int, heads: int) -> None:
        super().__init__()
        self.net = MLP(rng, policy.obs + policy.act, 1, width, depth, policy.latent, heads)

    def forward(self, obs: Tensor, actions: Tensor, z: Tensor) -> Tensor:
        return self.net(torch.cat([obs, actions], -1), z).squeeze(-1)

    def lowest(self, obs: Tensor, actions: Tensor, z: Tensor) -> Tensor:
        return torch.minimum(*self(obs, actions, z).unbind(1))

    def error(self, obs: Tensor, actions: Tensor, z: Tensor, target: Tensor) -> Tensor:
        """[P]: the heads' mean squared errors, summed."""
        return (self(obs, actions, z) - target[:, None]).square().flatten(2).mean(2).sum(1)
