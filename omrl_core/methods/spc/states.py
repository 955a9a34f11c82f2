"""SPC's two kinds of latent state x: how each is encoded, predicted and compared."""

import math

import torch
from torch import Tensor, nn

from omrl_core.compute.streams import Streams

LEVELS = 5, 3  # of a pair's two numbers; each is odd, so that 0 is a level
CODES = math.prod(LEVELS)


class Continuous(nn.Module):
    """x is the state encoder's output, and the dynamics predict its change."""

    def __init__(self, rng: Streams, latent: int) -> None:
        super().__init__()
        self.size = self.predicted_size = latent

    def forward(self, encoded: Tensor) -> Tensor:
        return encoded

    def advance(self, x: Tensor, predicted: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """The next x, and its error ℓ against the `target` state."""
        x = x + predicted
        return x, (x - target).square().mean(-1)


class Discrete(nn.Module):
    """x is `latent` pairs under finite scalar quantisation: all first numbers, then all second.

    The dynamics predict logits over each pair's codes.
    """

    halves: Tensor  # [2, 1]: a number's levels are the multiples of 1 / half in [−1, 1]
    codebook: Tensor  # [2, codes]

    def __init__(self, rng: Streams, latent: int) -> None:
        super().__init__()
        self.rng, self.size, self.predicted_size = rng, len(LEVELS) * latent, CODES * latent
        halves = torch.tensor(LEVELS, device=rng.device)[:, None] // 2
        levels = (torch.linspace(-1, 1, n, device=rng.device) for n in LEVELS)
        self.register_buffer("halves", halves.float(), persistent=False)
        self.register_buffer("codebook", torch.cartesian_prod(*levels).T, persistent=False)

    def forward(self, encoded: Tensor) -> Tensor:
        bounded = encoded.tanh().unflatten(-1, (len(LEVELS), -1))
        return _straight_through((bounded * self.halves).round() / self.halves, bounded).flatten(-2)

    def advance(self, x: Tensor, predicted: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """A hard Gumbel-softmax sample, and the cross-entropy ℓ against the `target`'s codes."""
        log_p = predicted.unflatten(-1, (CODES, -1)).log_softmax(-2)
        gumbel = -(-self.rng.uniform(*log_p.shape[1:]).clamp(min=1e-20).log()).log()
        soft = (log_p + gumbel).softmax(-2)
        hard = torch.zeros_like(soft).scatter(-2, soft.max(-2, keepdim=True).indices, 1.0)
        x = (self.codebook @ _straight_through(hard, soft)).flatten(-2)
        return x, -log_p.gather(-2, self.codes(target)).mean((-2, -1))

    def codes(self, x: Tensor) -> Tensor:
        """[..., 1, latent]: each pair's place in the codebook."""
        levels = (x.unflatten(-1, (len(LEVELS), -1)) + 1) * self.halves
        first, second = levels.round().long().chunk(2, -2)
        return first * LEVELS[1] + second


FORMS: dict[str, type[Discrete | Continuous]] = {"discrete": Discrete, "continuous": Continuous}


def _straight_through(value: Tensor, smooth: Tensor) -> Tensor:
    """`value`, with the gradient of `smooth`."""
    return value.detach() + (smooth - smooth.detach())
