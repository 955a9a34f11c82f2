"""Random numbers for a population: one stream per member, so no member affects another."""

import hashlib
import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

_BLOCK = 1 << 14  # numbers drawn ahead per member, so that small draws cost no call per member


class Streams:
    """Every draw has the P members as its first axis."""

    def __init__(self, seeds: Sequence[int], device: str | torch.device = "cpu") -> None:
        self.seeds, self.device = [int(seed) for seed in seeds], torch.device(device)
        self.members = len(self.seeds)
        self._generators = [torch.Generator(self.device) for _ in self.seeds]
        self.restart("start")

    def restart(self, label: str) -> None:
        """Make later draws depend on the seed and `label` alone; resuming then needs no state."""
        for seed, generator in zip(self.seeds, self._generators, strict=True):
            digest = hashlib.sha256(f"{seed} {label}".encode()).digest()
            generator.manual_seed(int.from_bytes(digest[:7]))
        self._ahead: dict[object, Tensor] = {}

    def normal(self, *shape: int) -> Tensor:
        return self._draw(Tensor.normal_, shape)

    def uniform(self, *shape: int) -> Tensor:
        return self._draw(Tensor.uniform_, shape)

    def normal_like(self, tensor: Tensor) -> Tensor:
        return self.normal(*tensor.shape[1:])

    def below(self, high: int | Tensor, *shape: int) -> Tensor:
        """Integers from 0 to `high` - 1. A tensor `high` broadcasts against [P, *shape]."""
        return (self.uniform(*shape).double() * high).long()

    def _draw(self, fill: Callable[..., Tensor], shape: tuple[int, ...]) -> Tensor:
        size, ahead = math.prod(shape), self._ahead.get(fill)
        if ahead is None or ahead.shape[1] < size:
            ahead = torch.empty(self.members, max(size, _BLOCK), device=self.device)
            for row, generator in zip(ahead, self._generators, strict=True):
                fill(row, generator=generator)
        self._ahead[fill] = ahead[:, size:]
        return ahead[:, :size].reshape(self.members, *shape)
