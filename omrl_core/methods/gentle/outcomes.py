"""What GENTLE's models predict of a transition."""

import torch
from torch import Tensor

from omrl_core.agents.encoder import Encoder
from omrl_core.compute.batch import Batch
from omrl_core.types import Spec


class Outcomes:
    """y is r, and also s′ − s unless the encoder's `inputs` leave s′ out."""

    def __init__(self, spec: Spec, encoder: Encoder) -> None:
        self.states = "next_obs" in getattr(encoder, "inputs", ["next_obs"])
        self.size = 1 + spec.obs * self.states

    def of(self, batch: Batch) -> Tensor:
        rewards = batch.rewards[..., None]
        return torch.cat([rewards, batch.next_obs - batch.obs], -1) if self.states else rewards

    def into(self, batch: Batch, y: Tensor) -> Batch:
        """The transitions, had they these outcomes."""
        next_obs = batch.obs + y[..., 1:] if self.states else batch.next_obs
        return batch._replace(rewards=y[..., 0], next_obs=next_obs)
