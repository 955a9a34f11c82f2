"""The replay buffer of SAC collectors."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from omrl_core.compute.streams import Streams
from omrl_core.types import Array


class Buffer:
    """Up to `capacity` rows for each member of a population. A row is several vectors."""

    def __init__(self, rng: Streams, capacity: int) -> None:
        self.rng, self.capacity = rng, capacity
        self.first = capacity * torch.arange(rng.members, device=rng.device)[:, None]
        self.size = torch.zeros_like(self.first)
        self.columns: list[int] = []

    def add(self, parts: Sequence[Array], valid: Array) -> None:
        """Arrays [E, H] or [E, H, width], whose E episodes are dealt in order to the members."""
        parts, members = [np.atleast_3d(part) for part in parts], self.rng.members
        if not self.columns:
            self.columns = [part.shape[-1] for part in parts]
            self.rows = torch.empty(
                members * self.capacity, sum(self.columns), device=self.rng.device
            )
        rows = torch.from_numpy(np.concatenate(parts, -1, dtype=np.float32)[valid])
        kept = torch.from_numpy(valid.reshape(members, -1)).to(self.rng.device)
        self.rows[(self.first + self.size + kept.cumsum(1) - 1)[kept]] = rows.to(self.rows)
        self.size += kept.sum(1, keepdim=True)

    def sample(self, n: int) -> tuple[Tensor, ...]:
        """Each part as [P, 1, n, width]."""
        rows = self.rows.index_select(0, (self.first + self.rng.below(self.size, n)).flatten())
        return rows.view(self.rng.members, 1, n, -1).split(self.columns, -1)
