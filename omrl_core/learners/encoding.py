"""What every learner with a context encoder shares: its agent, its draws of data and its prior."""

from typing import ClassVar, Literal

import torch
from torch import Tensor

from omrl_core.agents.base import Agent
from omrl_core.agents.context import ContextAgent
from omrl_core.compute.batch import Batch
from omrl_core.data.sampler import Sampler
from omrl_core.learners.base import BatchedLearner, Options
from omrl_core.resolve import Count

PRIOR_CONTEXT = 1024  # transitions that embed each training task for the prior


class EncodingLearner(BatchedLearner):
    """Each step has `tasks` tasks, and a context and a `batch` of each."""

    produces: ClassVar[type[Agent]] = ContextAgent
    agent: ContextAgent
    tasks: Tensor

    def __init__(
        self,
        data: Sampler,
        encoder: Options,
        policy: Options,
        *,
        steps: Count = 50_000,
        anneal: bool = False,
        tasks: Count = 16,
        repeat_tasks: bool = False,
        tasks_period: Count = 1,
        batch: Count = 256,
        context: Literal["transitions", "trajectory"] = "transitions",
        context_size: Count | None = None,  # None: the horizon
    ) -> None:
        super().__init__(data)
        self.steps, self.anneal, self.batch = steps, anneal, batch
        self.repeat_tasks, self.tasks_period = repeat_tasks, tasks_period
        self.context_rows = data.anywhere if context == "transitions" else data.trajectory
        self.context_size = context_size or data.spec.horizon
        self.agent = self.make_agent(encoder, policy)
        self.encoder = self.agent.encoder
        count = tasks if repeat_tasks else min(tasks, data.task_count)
        self.register_buffer("tasks", data.starts.new_zeros(self.rng.members, count))

    def make_agent(self, encoder: Options, policy: Options) -> ContextAgent:
        count = self.data.task_count
        return ContextAgent(self.data.spec, self.rng, tasks=count, encoder=encoder, policy=policy)

    def new_tasks(self, step: int) -> bool:
        return step % self.tasks_period == 0

    def next_tasks(self, step: int) -> Tensor:
        if self.new_tasks(step):
            self.tasks.copy_(self.data.tasks(self.tasks.shape[1], self.repeat_tasks))
        return self.tasks

    def next_context(self, step: int) -> Batch:
        return self.draw_context(self.next_tasks(step))

    def draw_context(self, tasks: Tensor) -> Batch:
        context = self.data.context(self.context_rows(tasks, self.context_size))
        return self.data.blurred(context, tasks.shape[1], 1)  # or pooling would average it away

    def draw_batch(self) -> Batch:
        return self.data.batch(self.data.preferred(self.tasks, self.batch))

    @torch.no_grad()
    def task_embeddings(self) -> Tensor:
        """[P, training tasks, Z]: the prior q(z), as in line 4 of GCC's Algorithm 1."""
        groups = self.data.every_task().split(16, 1)
        contexts = (self.data.context(self.data.anywhere(g, PRIOR_CONTEXT)) for g in groups)
        return torch.cat([self.encoder(context) for context in contexts], 1)
