"""An objective is a loss for the context encoder. A learner minimises a weighted sum of them."""

from typing import NamedTuple

from torch import Tensor, nn

from omrl_core.agents.encoder import Encoder
from omrl_core.compute.batch import Batch
from omrl_core.compute.loop import Phase
from omrl_core.compute.optim import Adam
from omrl_core.data.sampler import Sampler


class Encoding(NamedTuple):
    """P members x T tasks, each with a context of N transitions."""

    context: Batch
    tasks: Tensor  # [P, T]: which training task
    each: Tensor  # [P, T, N, Z]: the transitions' embeddings
    z: Tensor  # [P, T, Z]: the contexts' embeddings


class Objective(nn.Module):
    """Build networks with `MLP(data.rng, ...)`, which keeps the P members apart."""

    def __init__(self, data: Sampler, encoder: Encoder) -> None:
        super().__init__()

    def loss(self, encoding: Encoding) -> Tensor:
        """[P]: one loss per member."""
        raise NotImplementedError

    def phases(self) -> list[Phase]:
        """Training that must come before the encoder's."""
        return []

    def trained_with_encoder(self) -> list[Tensor]:
        """The objective's weights, but for those that an `Adam` of its own trains."""
        taken = {id(p) for adam in self.modules() if isinstance(adam, Adam) for p in adam.trained}
        return [p for p in self.parameters() if id(p) not in taken]
