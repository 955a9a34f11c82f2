"""The context learner's agent: an encoder q(z | c) and a tanh-Gaussian policy π(a | s, z)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from omrl_core.agents.base import counted_steps, transitions
from omrl_core.agents.encoder import is_pointwise, make_encoder
from omrl_core.agents.latent import LatentAgent, Tracker
from omrl_core.compute.batch import Batch
from omrl_core.compute.policy import Policy
from omrl_core.compute.streams import Streams
from omrl_core.types import Actor, Context, Episodes, Spec


class ContextAgent(LatentAgent):
    def __init__(
        self,
        spec: Spec,
        rng: Streams,
        *,
        tasks: int,
        encoder: Mapping[str, Any],
        policy: Mapping[str, Any],
        state: int | None = None,  # the size of what the policy sees, if not the observation
    ) -> None:
        network = make_encoder(spec, rng, encoder)
        super().__init__(spec, tasks, network.latent, rng)
        self.encoder = network
        self.policy = Policy(rng, state or spec.obs, spec.act, self.latent, **policy)

    @torch.no_grad()
    def infer(self, context: Context, rng: np.random.Generator) -> Tensor:
        self.encoder.reseed(rng)
        if is_pointwise(self.encoder):
            return self.encoder(*self._inputs(context))[0]
        # Another encoder may let transitions see each other, so it must be given no padding.
        tasks = ([task] for task in range(len(context.weights)))
        alone = (Context(context.episodes[task], context.weights[task]) for task in tasks)
        return torch.cat([self.encoder(*self._inputs(one))[0] for one in alone])

    def actor(self, belief: Tensor, rng: np.random.Generator | None = None) -> Actor:
        return self.policy_actor(self.policy, belief, rng)

    def tracker(self, rng: np.random.Generator) -> Tracker:
        """A running mean, where each transition's embedding depends on that transition alone."""
        encoder = self.encoder
        if not is_pointwise(encoder):
            return super().tracker(rng)
        encoder.reseed(rng)
        mean, log_total = torch.zeros(()), torch.tensor(-torch.inf)

        @torch.no_grad()
        def observe(step: Episodes) -> Tensor:
            nonlocal mean, log_total
            each = encoder.embed(self._inputs(Context.of([step]))[0])
            score = encoder.scores(each)
            log_total = log_total.logaddexp(score)
            mean = mean + (score - log_total).exp() * (each[:, :, 0] - mean)
            return encoder.standardised(mean)[0]

        return observe

    def _inputs(self, context: Context) -> tuple[Batch, Tensor]:
        steps, weights = counted_steps(context)
        batch = transitions(context, steps, self.normaliser)
        return batch, torch.from_numpy(weights).to(batch.obs)[None]
