"""An agent whose belief is one latent vector per task: z [T, Z]."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from omrl_core.agents.base import AdaptiveAgent, counted_steps, transitions
from omrl_core.agents.encoder import Encoder
from omrl_core.compute.policy import Policy
from omrl_core.compute.streams import Streams
from omrl_core.types import Actor, Context, Spec


class LatentAgent(AdaptiveAgent):
    embeddings: Tensor  # [P, training tasks, Z]

    def __init__(
        self,
        spec: Spec,
        rng: Streams,
        *,
        tasks: int,
        encoder: Mapping[str, Any],
        policy: Mapping[str, Any],
    ) -> None:
        super().__init__(spec, rng, tasks=tasks, encoder=encoder, policy=policy)
        self.build(rng, encoder, policy)
        embeddings = torch.zeros(rng.members, tasks, self.latent, device=rng.device)
        self.register_buffer("embeddings", embeddings)

    def build(self, rng: Streams, encoder: Mapping[str, Any], policy: Mapping[str, Any]) -> None:
        self.encoder = Encoder(self.spec, rng, **encoder)
        self.latent = self.encoder.latent
        self.policy = Policy(rng, self.spec.obs, self.spec.act, self.latent, **policy)

    def prior(self, shape: int | tuple[int, ...], rng: np.random.Generator) -> Tensor:
        """[*shape, Z] draws from q(z), which is uniform over the training tasks' embeddings."""
        return self.embeddings[0][rng.integers(self.embeddings.shape[1], size=shape)]

    @torch.no_grad()
    def infer(self, context: Context, rng: np.random.Generator) -> Tensor:
        steps, weights = counted_steps(context)
        batch = transitions(context, steps, self.normaliser)
        if self.encoder.log_variance is not None:
            self.encoder.rng.restart(str(rng.integers(1 << 62)))
        return self.encoder(batch, torch.from_numpy(weights).to(batch.obs)[None])[0]

    def actor(self, belief: Tensor, rng: np.random.Generator | None = None) -> Actor:
        return self.policy_actor(self.policy, belief, rng)
