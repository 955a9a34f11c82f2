"""Meta-DT's agent: Prompt-DT's, with task codes in its states and prompts that it selects."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from omrl_core.compute.batch import Windows
from omrl_core.methods.meta_dt.world_model import WorldModel
from omrl_core.methods.prompt_dt.agent import PromptAgent
from omrl_core.methods.prompt_dt.segments import as_windows, cut, demonstrations
from omrl_core.types import Context, Spec


class SelfGuidedAgent(PromptAgent):
    def __init__(self, spec: Spec, *, best: int, model: Mapping[str, Any], **config: Any) -> None:
        latent = model["latent"]
        super().__init__(spec, state=2 * latent, **config)
        self.best, self.before = best, model["history"]
        self.model, self.embed_obs = WorldModel(spec, **model), nn.Linear(spec.obs, latent)

    def forward(self, prompt: Windows | None, steps: Windows) -> Tensor:
        with torch.no_grad():
            z = self.model.codes(steps)
        window = Windows(*(x[:, self.before :] for x in steps))
        states = torch.cat([self.embed_obs(window.obs), z], -1)
        return self.transformer(prompt, window._replace(obs=states))

    def infer(self, context: Context, rng: np.random.Generator) -> Windows | None:
        """The hardest segment of one of the `best` episodes, drawn at random."""
        if not self.prompt:
            return None
        episodes = demonstrations(context)
        real, tasks = episodes.lengths > 0, np.arange(len(episodes.lengths))
        ranked = np.argsort(np.where(real, -episodes.returns, np.inf), 1, kind="stable")
        chosen = ranked[tasks, rng.integers(real.sum(1).clip(1, self.best))]
        return self.hardest_segment(as_windows(episodes[tasks, chosen], self.normaliser))

    @torch.no_grad()
    def hardest_segment(self, episodes: Windows) -> Windows:
        """[B, k] from [B, H]: the segment with the largest error of the world model."""
        h, k = self.before, self.prompt
        padded = (torch.cat([x.new_zeros(len(x), h, *x.shape[2:]), x], 1) for x in episodes)
        errors = torch.cat(self.model.errors(Windows(*padded)), -1).abs().sum(-1) * episodes.mask
        sums = nn.functional.pad(errors, (0, k - 1)).unfold(1, k, 1).sum(-1)

        # It starts after the first h steps and ends within the episode, if that is long enough.
        start = torch.arange(sums.shape[1], device=sums.device)
        last = (episodes.mask.sum(1, keepdim=True) - k).clamp(min=0)
        allowed = (start >= last.clamp(max=h)) & (start <= last)
        return cut(episodes, sums.where(allowed, -1).argmax(1), k)
