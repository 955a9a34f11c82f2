"""RETRO's objective (Zhang et al., 2024, section 4.3): tell from z which training task it is."""

from torch import Tensor

from omrl_core.agents.encoder import Encoder
from omrl_core.compute.layers import MLP, Linear, mean
from omrl_core.compute.speedups import ALL_SPEEDUPS
from omrl_core.data.sampler import Sampler
from omrl_core.objectives.base import Encoding, Objective
from omrl_core.resolve import Count, Natural


class Classifier(Objective):
    speedups = ALL_SPEEDUPS

    def __init__(
        self, data: Sampler, encoder: Encoder, *, width: Count = 64, depth: Natural = 2
    ) -> None:
        super().__init__(data, encoder)
        sizes = data.rng, encoder.latent, data.task_count
        self.head = MLP(*sizes, width, depth) if depth else Linear(*sizes)

    def loss(self, encoding: Encoding) -> Tensor:
        log_probs = self.head(encoding.z).log_softmax(-1)
        return -mean(log_probs.gather(-1, encoding.tasks[..., None]))
