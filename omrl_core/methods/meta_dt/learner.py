"""Meta-DT's training: the world model, then the transformer, at first without prompts."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from omrl_core.compute.batch import Metrics, Windows
from omrl_core.compute.loop import Phase
from omrl_core.data.dataset import Dataset
from omrl_core.data.sampler import Data
from omrl_core.methods.meta_dt.agent import SelfGuidedAgent
from omrl_core.methods.meta_dt.world_model import Decodes
from omrl_core.methods.prompt_dt.learner import SequenceLearner
from omrl_core.methods.prompt_dt.segments import as_windows, masked, pooled
from omrl_core.resolve import Count, Fraction, Positive
from omrl_core.types import Array

MODEL_GRAD_NORM = 1.0
TASKS_AT_ONCE = 8  # while prompts are selected, to bound the memory


class MetaDt(SequenceLearner):
    produces = SelfGuidedAgent
    agent: SelfGuidedAgent

    def __init__(
        self,
        data: Data,
        *,
        batch: Count = 128,  # windows, pooled over tasks
        prompt_free: Fraction = 0.2,  # the share of `steps` before prompts begin
        prompt_dropout: Fraction = 0.1,  # the share of windows that later go without one
        best: Count = 3,  # episodes per task that prompts come from
        history: Count = 4,  # h
        latent: Count = 16,
        decodes: Decodes = "both",
        model_steps: Count = 200_000,
        model_batch: Count = 128,
        model_width: Count = 128,
        model_lr: Positive = 1e-3,
        **shared: Any,
    ) -> None:
        model = {"history": history, "latent": latent, "width": model_width, "decodes": decodes}
        self.own_config: dict[str, Any] = {"best": best, "model": model}
        super().__init__(data, **shared)
        self.batch, self.model_steps, self.model_batch = batch, model_steps, model_batch
        self.first_prompted, self.prompt_dropout = round(prompt_free * self.steps), prompt_dropout
        self.model_optimiser = torch.optim.Adam(self.agent.model.parameters(), model_lr, fused=True)

    def make_agent(self, **config: Any) -> SelfGuidedAgent:
        return SelfGuidedAgent(self.data.spec, **self.own_config, **config)

    def phases(self) -> list[Phase]:
        return [Phase("world model", self.model_steps, self.update_model), *super().phases()]

    def model_loss(self, steps: Windows) -> Tensor:
        return torch.stack([e.square().mean() for e in self.agent.model.errors(steps)]).sum()

    def update_model(self, step: int) -> Metrics:
        tasks, model = self.data.tasks(self.model_batch, repeats=True), self.agent.model
        loss = self.model_loss(pooled(self.data.windows(tasks, 1, 1, before=model.history)))
        model.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), MODEL_GRAD_NORM, foreach=True)
        self.model_optimiser.step()
        return {"model_loss": loss}

    def draw(self, step: int) -> tuple[Windows | None, Windows]:
        tasks, agent = self.data.tasks(self.batch, repeats=True), self.agent
        windows = pooled(self.data.windows(tasks, 1, agent.window, before=agent.before))
        if step < self.first_prompted or not agent.prompt:
            return None, windows
        rows = tasks * agent.best + self.rng.below(agent.best, self.batch)[0]
        kept = self.rng.uniform(self.batch, 1)[0] >= self.prompt_dropout
        return masked(Windows(*(x[rows] for x in self.prompts)), kept), windows

    @cached_property
    def prompts(self) -> Windows:
        """[tasks · best, k]: the hardest segment of each task's best episodes."""
        dataset, normaliser = self.data.dataset, self.data.normaliser
        index = best_episodes(dataset, self.agent.best)
        parts = [
            self.agent.hardest_segment(as_windows(dataset.episodes(some.ravel()), normaliser))
            for some in np.split(index, range(TASKS_AT_ONCE, len(index), TASKS_AT_ONCE))
        ]
        return Windows(*map(torch.cat, zip(*parts, strict=True)))


def best_episodes(dataset: Dataset, n: int) -> Array:
    """[tasks, n] episode numbers, the highest return first. A task with fewer repeats them."""
    counts = np.bincount(dataset.task)[:, None]
    ranked = np.lexsort((-dataset.returns, dataset.task))
    return ranked[counts.cumsum(0) - counts + np.arange(n) % counts]
