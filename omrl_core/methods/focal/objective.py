"""FOCAL's distance metric loss (Li et al., 2021): push different tasks' embeddings apart."""

import torch
from torch import Tensor

from omrl_core.compute.speedups import ALL_SPEEDUPS
from omrl_core.objectives.base import Encoding, Objective


class Metric(Objective):
    speedups = ALL_SPEEDUPS

    def loss(self, encoding: Encoding) -> Tensor:
        z, tasks = encoding.z, encoding.tasks
        distance = (z[:, :, None] - z[:, None]).square().mean(-1)
        same = tasks[:, :, None] == tasks[:, None]
        pull = _mean_over_pairs((distance + 1e-3).sqrt(), same)
        push = _mean_over_pairs(1 / (distance + 0.1), ~same)
        return pull + push


def _mean_over_pairs(values: Tensor, chosen: Tensor) -> Tensor:
    """The mean over the chosen pairs i < j, or 0 if there are none."""
    pairs = chosen.triu(1).flatten(1)
    return torch.where(pairs, values.flatten(1), 0).sum(1) / (pairs.sum(1) + 1e-3)
