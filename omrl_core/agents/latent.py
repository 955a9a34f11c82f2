"""An agent whose belief is one latent vector per task: z [T, Z]. Every latent rule fits it."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from omrl_core.agents.base import AdaptiveAgent, counted_steps, transitions
from omrl_core.compute.batch import Batch
from omrl_core.compute.streams import Streams
from omrl_core.types import Actor, Array, Context, Episodes, Spec

# Given an episode's steps one at a time, as `Episodes` of length 1, it gives z after each.
Tracker = Callable[[Episodes], Tensor]


class LatentAgent(AdaptiveAgent):
    """A subclass gives `encode` and `act`, which see data normalised as in training."""

    embeddings: Tensor  # [P, training tasks, Z]; P is 1 but while seeds train together

    def __init__(self, spec: Spec, tasks: int, latent: int, rng: Streams | None = None) -> None:
        super().__init__(spec, rng)
        self.latent, like = latent, self.normaliser.obs_mean
        self.register_buffer("embeddings", like.new_zeros(len(like), tasks, latent))

    def encode(self, context: Batch, weights: Tensor) -> Tensor:
        """z [T, Z] from transitions [T, N, ·] in order of time. Padding has a weight of 0."""
        raise NotImplementedError

    def act(self, obs: Tensor, z: Tensor) -> Tensor:
        """Actions [T, A] in [-1, 1], for observations [T, S]."""
        raise NotImplementedError

    def prior(self, shape: int | tuple[int, ...], rng: np.random.Generator) -> Tensor:
        """[*shape, Z] draws from q(z), which is uniform over the training tasks' embeddings."""
        return self.embeddings[0][rng.integers(self.embeddings.shape[1], size=shape)]

    @torch.no_grad()
    def infer(self, context: Context, rng: np.random.Generator) -> Tensor:
        steps, weights = counted_steps(context)
        batch = Batch(*(part[0] for part in transitions(context, steps, self.normaliser)))
        return self.encode(batch, torch.from_numpy(weights).to(batch.obs))

    def actor(self, belief: Tensor, rng: np.random.Generator | None = None) -> Actor:
        """`act` is the only policy. Override this to explore with another when given `rng`."""

        @torch.no_grad()
        def act(obs: Array, reward: Array) -> Array:
            return self.act(self.normaliser.obs(obs), belief).cpu().numpy()

        return act

    def actor_from(self, first_obs: Array, belief: Tensor) -> Actor:
        """`actor`, taking over part way through episodes that began at `first_obs`."""
        return self.actor(belief)

    def tracker(self, rng: np.random.Generator) -> Tracker:
        """This one infers from the whole episode at every step. Override it to carry a state."""
        steps: list[Episodes] = []

        def observe(step: Episodes) -> Tensor:
            steps.append(step)
            return self.infer(Context.of(steps), rng)

        return observe
