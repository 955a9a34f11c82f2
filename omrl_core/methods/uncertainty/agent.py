"""A latent agent with an ensemble of reward and dynamics models (GCC, section 5.1)."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from omrl_core.agents.base import counted_steps, transitions
from omrl_core.agents.context import ContextAgent
from omrl_core.compute.batch import Batch
from omrl_core.compute.layers import MLP
from omrl_core.compute.streams import Streams
from omrl_core.types import Array, Context, Episodes, Spec


class EnsembleAgent(ContextAgent):
    def __init__(
        self, spec: Spec, rng: Streams, *, ensemble: Mapping[str, int], **latent: Any
    ) -> None:
        super().__init__(spec, rng, **latent)
        self.models = ensemble["models"]
        own = Streams(rng.seeds, rng.device)  # leaves the other networks as FOCAL draws them
        own.restart("ensemble")
        sizes = ensemble["width"], ensemble["depth"], self.latent, self.models
        self.reward_model = MLP(own, spec.obs + spec.act, 1, *sizes)
        self.dynamics_model = MLP(own, spec.obs + spec.act, spec.obs, *sizes)

    def predict(self, batch: Batch, z: Tensor) -> tuple[Tensor, Tensor]:
        """Each model's rewards [P, K, T, N] and next observations [P, K, T, N, S]."""
        x = torch.cat([batch.obs, batch.actions], -1)
        return self.reward_model(x, z).squeeze(-1), self.dynamics_model(x, z)

    @torch.no_grad()
    def uncertainty(self, episodes: Episodes, z: Tensor, measure: str) -> Array:
        """[T]: how unfamiliar each episode is under the z that produced it."""
        context = Context.of([episodes])
        steps, weights = counted_steps(context)
        batch = transitions(context, steps, self.normaliser)
        rewards, next_obs = self.predict(batch, z[None])
        if measure == "variance":  # the spread over the models
            each = rewards.std(1) + next_obs.std(1).mean(-1)
        else:
            each = squared_error(batch, rewards, next_obs).mean(1)
        return (each[0].cpu().numpy() * weights).sum(1) / weights.sum(1)


def squared_error(batch: Batch, rewards: Tensor, next_obs: Tensor) -> Tensor:
    """[P, K, T, N], against one batch per member or one per model."""
    true_rewards = batch.rewards.unflatten(0, (len(rewards), -1))
    true_next_obs = batch.next_obs.unflatten(0, (len(rewards), -1))
    return (rewards - true_rewards).square() + (next_obs - true_next_obs).square().mean(-1)
