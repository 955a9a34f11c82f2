"""Adam and target networks. Both act on each weight alone, so members stay independent."""

import copy
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from omrl_core.compute.speedups import ALL_SPEEDUPS


class Adam(nn.Module):
    """Torch's fused Adam, as a module, so that a learner's `state_dict` holds all its state.

    The weights become views of one padded vector. A step is then one kernel, whose scalar tail,
    which rounds differently, falls on padding: a member trains to the same bits in any population.
    """

    mean: Tensor
    square: Tensor
    steps: Tensor
    speedups = ALL_SPEEDUPS

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        super().__init__()
        self.lr, self.trained = lr, list(parameters)
        self.rate = self.trained[0].new_tensor(lr)  # a tensor, so that a recorded update follows it
        self.padding = self.trained[0].new_zeros(64)
        self.weights = self._joined([p.detach() for p in self.trained])
        views = self.weights.split([*(p.numel() for p in self.trained), len(self.padding)])
        for parameter, view in zip(self.trained, views, strict=False):
            parameter.data = view.view_as(parameter)
        self.register_buffer("mean", torch.zeros_like(self.weights))
        self.register_buffer("square", torch.zeros_like(self.weights))
        self.register_buffer("steps", self.weights.new_zeros(()))

    def anneal(self, share: float) -> None:
        self.rate.fill_(share * self.lr)

    def decay(self, strength: float) -> None:
        """One step of AdamW's weight decay."""
        self.weights.mul_(1 - strength * self.rate)

    def minimise(self, loss: Tensor) -> Tensor:
        minimise(loss, [self])
        return loss.detach()

    def step(self, grads: list[Tensor]) -> None:
        adam(
            [self.weights],
            [self._joined(grads)],
            [self.mean],
            [self.square],
            [],
            [self.steps],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )

    def _joined(self, tensors: list[Tensor]) -> Tensor:
        return torch.cat([*(tensor.flatten() for tensor in tensors), self.padding])


def minimise(loss: Tensor, optimisers: Sequence[Adam]) -> None:
    """One step down each member's `loss` [P]. No other weight's gradient is computed."""
    trained = [parameter for optimiser in optimisers for parameter in optimiser.trained]
    grads = iter(torch.autograd.grad(loss.sum(), trained, materialize_grads=True))
    for optimiser in optimisers:
        optimiser.step([next(grads) for _ in optimiser.trained])


def frozen_copy[Net: nn.Module](net: Net) -> Net:
    return copy.deepcopy(net).requires_grad_(False)


@torch.no_grad()
def soft_update(target: nn.Module, source: nn.Module, rate: float) -> None:
    """Move a target network part of the way to its source."""
    for old, new in zip(target.parameters(), source.parameters(), strict=True):
        old.lerp_(new, rate)
