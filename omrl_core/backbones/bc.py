"""Behaviour cloning. Having no critic, it trains the weights behind z by its one loss."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from omrl_core.backbones.base import Backbone
from omrl_core.compute.batch import Batch, Draw, Metrics
from omrl_core.compute.layers import mean
from omrl_core.compute.optim import Adam
from omrl_core.compute.policy import Policy
from omrl_core.compute.speedups import ALL_SPEEDUPS
from omrl_core.compute.streams import Streams
from omrl_core.resolve import Positive


class Cloning(Backbone):
    speedups = ALL_SPEEDUPS
    has_critic = False

    def __init__(
        self,
        policy: Policy,
        rng: Streams,
        shared: Sequence[Tensor],
        *,
        lr: Positive = 3e-4,
        huber: Positive | None = None,  # errors above this count linearly
    ) -> None:
        super().__init__(policy, rng, shared)
        self.huber = huber
        self.optimiser = Adam([*policy.parameters(), *shared], lr)

    def policy_loss(self, batch: Batch, z: Tensor) -> Tensor:
        actions = self.policy.mode(batch.obs, z)
        if self.huber:
            return mean(smooth_l1_loss(actions, batch.actions, reduction="none", beta=self.huber))
        return mean((actions - batch.actions).square())

    def update(self, draw: Draw, z: Tensor, step: int) -> Metrics:
        return {"policy_loss": self.optimiser.minimise(self.policy_loss(draw(), z))}
