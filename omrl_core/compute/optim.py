"""Adam and target networks. Both act on each weight alone, so members stay independent."""

import copy
from collections.abc import Iterable, Sequence
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

Net = TypeVar("Net", bound=nn.Module)


class Adam(nn.Module):
    """Torch's fused Adam, as a module, so that a learner's `state_dict` holds all its state."""

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        super().__init__()
        self.lr, self.scale = lr, 1.0  # the training loop anneals `scale`
        self.trained = list(parameters)
        self._state: dict[str, list[Tensor]] = {
            "mean": [torch.zeros_like(p) for p in self.trained],
            "square": [torch.zeros_like(p) for p in self.trained],
            "steps": [torch.zeros((), device=p.device) for p in self.trained],
        }
        for name, tensors in self._state.items():
            for index, tensor in enumerate(tensors):
                self.register_buffer(f"{name}{index}", tensor)

    def descend(self, loss: Tensor) -> Tensor:
        descend(loss, [self])
        return loss.detach()

    @torch.no_grad()
    def step(self, grads: list[Tensor]) -> None:
        adam(
            self.trained,
            grads,
            self._state["mean"],
            self._state["square"],
            [],
            self._state["steps"],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.lr * self.scale,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )


def descend(loss: Tensor, optimisers: Sequence[Adam]) -> None:
    """One step down each member's `loss` [P]. No other weight's gradient is computed."""
    trained = [parameter for optimiser in optimisers for parameter in optimiser.trained]
    grads = iter(torch.autograd.grad(loss.sum(), trained, materialize_grads=True))
    for optimiser in optimisers:
        optimiser.step([next(grads).contiguous() for _ in optimiser.trained])


def frozen_copy(net: Net) -> Net:
    return copy.deepcopy(net).requires_grad_(False)


@torch.no_grad()
def track(target: nn.Module, source: nn.Module, rate: float) -> None:
    """Move a target network part of the way to its source."""
    for old, new in zip(target.parameters(), source.parameters(), strict=True):
        old.lerp_(new, rate)
