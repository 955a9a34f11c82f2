"""Random numbers for a population: one stream per member, so no member affects another."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import ClassVar

import torch
from torch import Tensor

from omrl_core.compute.seeding import derive

# Numbers drawn ahead per member, so that most draws cost no call per member. After a restart the
# first block is the least, and each next one twice as large, up to the most.
_BLOCKS = {"cpu": (1 << 10, 1 << 14), "cuda": (1 << 14, 1 << 20)}

Fill = Callable[..., Tensor]
Draws = list[tuple[Fill, Tensor]]


class Streams:
    """Every draw has the P members as its first axis."""

    # Where numbers are made, if not on `device`. With "cpu", a GPU gets the numbers of a CPU.
    source: ClassVar[str | None] = None

    def __init__(self, seeds: Sequence[int], device: str | torch.device = "cpu") -> None:
        self.seeds, self.device = [int(seed) for seed in seeds], torch.device(device)
        self.members = len(self.seeds)
        self._source = torch.device(self.source or self.device)
        self._generators = [torch.Generator(self._source) for _ in self.seeds]
        self._draw: Callable[[Fill, Sequence[int]], Tensor] | None = None
        self.restart("start")

    def restart(self, label: str) -> None:
        """Make later draws depend on the seed and `label` alone; resuming then needs no state."""
        for seed, generator in zip(self.seeds, self._generators, strict=True):
            generator.manual_seed(derive(seed, label))
        self._ahead: dict[Fill, Tensor] = {}
        self._block: dict[Fill, int] = {}

    def normal(self, *shape: int) -> Tensor:
        return (self._draw or self._fresh)(Tensor.normal_, shape)

    def uniform(self, *shape: int) -> Tensor:
        return (self._draw or self._fresh)(Tensor.uniform_, shape)

    def normal_like(self, tensor: Tensor) -> Tensor:
        return self.normal(*tensor.shape[1:])

    def below(self, high: int | Tensor, *shape: int) -> Tensor:
        """Integers from 0 to `high` - 1. A tensor `high` broadcasts against [P, *shape]."""
        return (self.uniform(*shape).double() * high).long()

    @contextmanager
    def rehearsing(self) -> Iterator[Draws]:
        """List the draws that are made meanwhile, which use up none of these streams."""
        spare, draws = Streams(self.seeds, self.device), Draws()

        def draw(fill: Fill, shape: Sequence[int]) -> Tensor:
            numbers = spare._fresh(fill, shape).clone(memory_format=torch.contiguous_format)
            draws.append((fill, numbers))
            return numbers

        with self._drawing(draw):
            yield draws

    def repeating(self, draws: Draws) -> AbstractContextManager[None]:
        """Give out these very tensors again."""
        queue = iter(draws)
        return self._drawing(lambda fill, shape: next(queue)[1])

    def redraw(self, draws: Draws) -> None:
        """Put the next random numbers into these tensors."""
        for fill, tensor in draws:
            tensor.copy_(self._fresh(fill, tensor.shape[1:]))

    @contextmanager
    def _drawing(self, draw: Callable[[Fill, Sequence[int]], Tensor]) -> Iterator[None]:
        self._draw = draw
        try:
            yield
        finally:
            self._draw = None

    def _fresh(self, fill: Fill, shape: Sequence[int]) -> Tensor:
        size, ahead = math.prod(shape), self._ahead.get(fill)
        if ahead is None or ahead.shape[1] < size:
            least, most = _BLOCKS[self._source.type]
            block = self._block[fill] = min(most, 2 * self._block.get(fill, least // 2))
            ahead = torch.empty(self.members, max(size, block), device=self._source)
            for row, generator in zip(ahead, self._generators, strict=True):
                fill(row, generator=generator)
            ahead = ahead.to(self.device)
        self._ahead[fill] = ahead[:, size:]
        return ahead[:, :size].reshape(self.members, *shape)
