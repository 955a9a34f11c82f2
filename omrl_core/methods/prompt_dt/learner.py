"""Prompt-DT's training: regression on the logged actions, each window after a prompt."""

import math
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from omrl_core.agents.base import Agent
from omrl_core.compute.batch import Metrics, Windows
from omrl_core.data.dataset import Dataset
from omrl_core.data.sampler import Data
from omrl_core.errors import OmrlError
from omrl_core.learners.base import Learner
from omrl_core.methods.prompt_dt.agent import PromptAgent
from omrl_core.methods.prompt_dt.segments import pooled
from omrl_core.resolve import Count, Fraction, Natural, Positive, Weight


class SequenceLearner(Learner):
    """What Prompt-DT and Meta-DT share. A subclass gives `make_agent` and `draw`."""

    produces: ClassVar[type[Agent]] = PromptAgent
    agent: PromptAgent

    def __init__(
        self,
        data: Data,
        *,
        steps: Count = 50_000,
        window: Count = 20,  # K
        prompt: Natural = 5,  # k
        width: Count = 128,
        depth: Count = 3,
        heads: Count = 1,
        dropout: Fraction = 0.1,
        timestep_std: Weight = 1.0,  # of the timestep embeddings' first values
        return_scale: Positive | None = None,  # divides R̂; None: the data's mean absolute return
        lr: Positive = 1e-4,
        weight_decay: Weight = 1e-4,
        warmup: Count = 10_000,
        anneal: bool = False,
        max_grad_norm: Positive = 0.25,
    ) -> None:
        super().__init__(data)
        if width % heads:
            raise OmrlError(f"width: {width} is not a multiple of heads, {heads}.")
        self.steps, self.max_grad_norm = steps, max_grad_norm
        scale = return_scale or float(np.abs(data.dataset.returns).mean()) or 1.0
        sizes = {"width": width, "depth": depth, "heads": heads, "dropout": dropout}
        self.agent = self.make_agent(
            window=window,
            prompt=prompt,
            target_return=target_return(data.dataset),
            transformer=sizes | {"timestep_std": timestep_std, "return_scale": scale},
        )

        def rate(step: int) -> float:
            cosine = (1 + math.cos(math.pi * step / steps)) / 2
            return min((step + 1) / warmup, 1) * (cosine if anneal else 1)

        self.optimiser = torch.optim.AdamW(
            self.agent.parameters(), lr, weight_decay=weight_decay, fused=True
        )
        self.schedule = torch.optim.lr_scheduler.LambdaLR(self.optimiser, rate)

    def make_agent(self, **config: Any) -> PromptAgent:
        raise NotImplementedError

    def draw(self, step: int) -> tuple[Windows | None, Windows]:
        """A batch of prompts [B, k], and of windows [B, before + K] from the same tasks."""
        raise NotImplementedError

    def loss(self, prompts: Windows | None, windows: Windows) -> Tensor:
        actions, real = (x[:, self.agent.before :] for x in (windows.actions, windows.mask))
        errors = (self.agent(prompts, windows) - actions).square().mean(-1)
        return (errors * real).sum() / real.sum()

    def update(self, step: int) -> Metrics:
        loss = self.loss(*self.draw(step))
        self.agent.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.agent.parameters(), self.max_grad_norm, foreach=True)
        self.optimiser.step()
        self.schedule.step()
        return {"action_loss": loss}


class PromptDt(SequenceLearner):
    def __init__(self, data: Data, *, tasks: Count = 45, batch: Count = 16, **shared: Any) -> None:
        """Each update takes `batch` windows from each of `tasks` tasks, or from all if fewer."""
        super().__init__(data, **shared)
        self.tasks, self.batch = tasks, batch

    def make_agent(self, **config: Any) -> PromptAgent:
        return PromptAgent(self.data.spec, **config)

    def draw(self, step: int) -> tuple[Windows | None, Windows]:
        tasks = self.data.tasks(self.tasks)
        prompts = self.data.windows(tasks, self.batch, self.agent.prompt)
        windows = self.data.windows(tasks, self.batch, self.agent.window)
        return pooled(prompts), pooled(windows)


def target_return(dataset: Dataset) -> float:
    """The mean over the training tasks of each one's best return."""
    firsts = np.searchsorted(dataset.task, np.arange(dataset.task_count))
    return float(np.maximum.reduceat(dataset.returns, firsts).mean())
