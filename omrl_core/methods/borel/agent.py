"""BOReL's agent (Dorfman et al., 2021): a GRU turns the history into a Gaussian belief."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from omrl_core.agents.base import AdaptiveAgent, squash
from omrl_core.compute.layers import Linear
from omrl_core.compute.policy import Policy
from omrl_core.compute.streams import Streams
from omrl_core.types import Actor, Array, Context, Spec

OBS_FEATURES, ACTION_FEATURES, REWARD_FEATURES = 32, 16, 16


class BeliefEncoder(nn.Module):
    def __init__(self, spec: Spec, rng: Streams, hidden: int, latent: int) -> None:
        super().__init__()
        self.obs = Linear(rng, spec.obs, OBS_FEATURES)
        self.action = Linear(rng, spec.act, ACTION_FEATURES)
        self.reward = Linear(rng, 1, REWARD_FEATURES)
        self.input_gates = Linear(rng, OBS_FEATURES + ACTION_FEATURES + REWARD_FEATURES, 3 * hidden)
        self.hidden_gates = Linear(rng, hidden, 3 * hidden)
        self.belief = Linear(rng, hidden, 2 * latent)  # a hidden state's μ and log σ²

    def forward(self, hidden: Tensor, actions: Tensor, rewards: Tensor, next_obs: Tensor) -> Tensor:
        """Hidden states [P, B, N + 1, H]: `hidden` [P, B, H], then one after each of N steps."""
        features = self.obs(next_obs), self.action(actions), self.reward(rewards[..., None])
        states, size = [hidden], hidden.shape[-1]
        weight, bias = self.hidden_gates.weight, self.hidden_gates.bias
        inputs = self.input_gates(torch.cat(features, -1).relu()).split(2 * size, -1)
        for gates, proposal in zip(*(part.unbind(2) for part in inputs), strict=True):
            own_gates, own_proposal = torch.baddbmm(bias, hidden, weight).split(2 * size, -1)
            reset, keep = (gates + own_gates).sigmoid().chunk(2, -1)
            hidden = torch.addcmul(proposal, reset, own_proposal).tanh().lerp(hidden, keep)
            states.append(hidden)
        return torch.stack(states, 2)


class RecurrentAgent(AdaptiveAgent):
    """Its belief is the GRU's state [T, H], which the actor goes on updating at every step."""

    def __init__(
        self, spec: Spec, rng: Streams, *, hidden: int, latent: int, policy: Mapping[str, Any]
    ) -> None:
        super().__init__(spec, rng)
        self.hidden = hidden
        self.encoder = BeliefEncoder(spec, rng, hidden, latent)
        self.policy = Policy(rng, spec.obs + 2 * latent, spec.act, 0, **policy)

    def initial(self, tasks: int) -> Tensor:
        return torch.zeros(tasks, self.hidden)

    @torch.no_grad()
    def advance(self, belief: Tensor, actions: Array, rewards: Array, next_obs: Array) -> Tensor:
        """[T, N + 1, H]: the belief, then the belief after each of N steps."""
        scaled = self.normaliser.rewards(rewards), self.normaliser.obs(next_obs)
        steps = (part[None] for part in (torch.from_numpy(actions), *scaled))
        return self.encoder(belief[None], *steps)[0]

    def infer(
        self, context: Context, rng: np.random.Generator, belief: Tensor | None = None
    ) -> Tensor:
        """The belief after the context's episodes, each read whole and in order."""
        tasks, count = context.episodes.lengths.shape
        belief = self.initial(tasks) if belief is None else belief
        for index in range(count):
            episode = context.episodes[:, index]
            states = self.advance(belief, episode.actions, episode.rewards, episode.obs[:, 1:])
            read = episode.lengths * context.weights[:, index].any(-1)
            belief = states[torch.arange(tasks), torch.from_numpy(read)]
        return belief

    def actor(self, belief: Tensor, rng: np.random.Generator | None = None) -> Actor:
        action: Array | None = None

        @torch.no_grad()
        def act(obs: Array, reward: Array) -> Array:
            nonlocal action, belief
            if action is not None:
                belief = self.advance(belief, action[:, None], reward[:, None], obs[:, None])[:, 1]
            state = torch.cat(
                [self.normaliser.obs(obs)[None], self.encoder.belief(belief[None])], -1
            )
            mean, log_std = self.policy(state, None)
            action = squash(mean[0], log_std[0], rng)
            return action

        return act
