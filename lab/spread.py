"""An encoder objective: keep different tasks' embeddings a margin apart."""

from torch import Tensor

from omrl_core.agents.encoder import Encoder
from omrl_core.data.sampler import Sampler
from omrl_core.objectives.base import Encoding, Objective


class Spread(Objective):
    def __init__(self, data: Sampler, encoder: Encoder, margin: float = 1.0) -> None:
        super().__init__(data, encoder)
        self.margin = margin

    def loss(self, encoding: Encoding) -> Tensor:
        z, tasks = encoding.z, encoding.tasks  # [seeds, tasks, Z] and [seeds, tasks]
        distance = ((z[:, :, None] - z[:, None]).square().sum(-1) + 1e-6).sqrt()
        different = tasks[:, :, None] != tasks[:, None]
        return ((self.margin - distance).relu().square() * different).mean((1, 2))
