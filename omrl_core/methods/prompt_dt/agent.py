"""Prompt-DT's agent. Its belief is a prompt: `Windows` [T, k], or None."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from omrl_core.agents.base import AdaptiveAgent
from omrl_core.compute.batch import Windows
from omrl_core.methods.prompt_dt.segments import as_windows, cut, demonstrations
from omrl_core.methods.prompt_dt.transformer import DecisionTransformer
from omrl_core.types import Actor, Array, Context, Spec


class PromptAgent(AdaptiveAgent):
    before = 0  # steps that `forward` reads ahead of the window

    def __init__(
        self,
        spec: Spec,
        *,
        window: int,
        prompt: int,
        target_return: float,
        transformer: Mapping[str, Any],
        state: int | None = None,
    ) -> None:
        super().__init__(spec)
        self.window, self.prompt, self.target_return = window, prompt, target_return
        self.transformer = DecisionTransformer(spec, state or spec.obs, **transformer)

    def forward(self, prompt: Windows | None, steps: Windows) -> Tensor:
        """Actions [B, K, A] from steps [B, before + K], in training and at test time alike."""
        return self.transformer(prompt, steps)

    def infer(self, context: Context, rng: np.random.Generator) -> Windows | None:
        """A random segment of a random episode."""
        episodes = demonstrations(context)
        chosen = (rng.random(episodes.lengths.shape) + (episodes.lengths > 0)).argmax(1)
        episode = episodes[np.arange(len(chosen)), chosen]
        starts = rng.integers(np.maximum(episode.lengths - self.prompt, 0) + 1)
        steps = as_windows(episode, self.normaliser)
        return cut(steps, torch.tensor(starts, device=steps.obs.device), self.prompt)

    def actor(self, belief: Windows | None, rng: np.random.Generator | None = None) -> Actor:
        """The policy is deterministic, with or without `rng`."""
        latest: Windows | None = None

        @torch.no_grad()
        def act(obs: Array, reward: Array) -> Array:
            nonlocal latest
            state = self.normaliser.obs(obs)
            if latest is None:
                latest = self._padding(state)
                latest.returns_to_go[:, -1] = self.target_return
            else:
                latest.rewards[:, -1] = self.normaliser.rewards(reward)
                latest = _advanced(latest, torch.tensor(reward).to(state))
            latest.obs[:, -1], latest.mask[:, -1] = state, True
            latest.actions[:, -1] = action = self(belief, latest)[:, -1]
            return action.cpu().numpy()

        return act

    def _padding(self, state: Tensor) -> Windows:
        """An empty history for each of the states [T, S]."""

        def zeros(*size: int) -> Tensor:
            return state.new_zeros(len(state), self.before + self.window, *size)

        obs, act = self.spec.obs, self.spec.act
        transitions = zeros(obs), zeros(act), zeros(), zeros(obs), zeros()
        return Windows(*transitions, zeros().bool(), zeros().long(), zeros())


def _advanced(steps: Windows, reward: Tensor) -> Windows:
    """Without the oldest step, and with a new one of which only t and R̂ are known."""
    later = Windows(*(torch.cat([x[:, 1:], torch.zeros_like(x[:, :1])], 1) for x in steps))
    later.timesteps[:, -1] = steps.timesteps[:, -1] + 1
    later.returns_to_go[:, -1] = steps.returns_to_go[:, -1] - reward
    return later
