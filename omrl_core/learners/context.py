"""The context learner: encoder objectives, an encoder update period and a backbone.

This is Algorithm 1 of RETRO. FOCAL, the classifier, UNICORN and CSRO are its objectives at period
1; CORRO trains the encoder first and then freezes it.
"""

from collections.abc import Hashable
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn

from omrl_core.agents.base import Agent
from omrl_core.agents.context import ContextAgent
from omrl_core.compute.batch import Batch, Metrics
from omrl_core.compute.layers import mean
from omrl_core.compute.loop import Phase
from omrl_core.compute.optim import Adam
from omrl_core.compute.speedups import ALL_SPEEDUPS
from omrl_core.data.sampler import Sampler
from omrl_core.learners.base import BatchedLearner, Options
from omrl_core.objectives.base import Encoding, Objective
from omrl_core.resolve import Count, Natural, Positive

SHIFT_PERIOD = 20  # encoder updates between measurements of the representation shift
PRIOR_CONTEXT = 1024  # transitions that embed each training task for the prior


class ContextLearner(BatchedLearner):
    speedups = ALL_SPEEDUPS
    produces: ClassVar[type[Agent]] = ContextAgent
    agent: ContextAgent
    tasks: Tensor

    def __init__(
        self,
        data: Sampler,
        encoder: Options,
        objectives: Options,
        policy: Options,
        backbone: Options,
        *,
        steps: Count = 50_000,
        anneal: bool = False,
        tasks: Count = 16,
        repeat_tasks: bool = False,
        tasks_period: Count = 1,
        batch: Count = 256,
        context: Literal["transitions", "trajectory"] = "transitions",
        context_size: Count | None = None,  # None: the horizon
        encoder_lr: Positive = 3e-4,
        encoder_period: Count = 1,
        pretrain_steps: Natural = 0,  # if any, the encoder is frozen after them
        standardise_frozen: bool = False,  # and z is then standardised over the training tasks
    ) -> None:
        super().__init__(data)
        self.steps, self.anneal, self.batch = steps, anneal, batch
        self.repeat_tasks, self.tasks_period = repeat_tasks, tasks_period
        self.context_rows = data.anywhere if context == "transitions" else data.trajectory
        self.context_size = context_size or data.spec.horizon
        self.encoder_period, self.pretrain_steps = encoder_period, pretrain_steps
        self.standardise_frozen = standardise_frozen

        self.agent = self.make_agent(encoder, policy)
        self.encoder = self.agent.encoder
        self.weights = {name: part["weight"] for name, part in objectives.items()}
        self.objectives: dict[str, Objective] = {
            name: self.make(part, data, self.encoder) for name, part in objectives.items()
        }
        self.objective_modules = nn.ModuleList(self.objectives.values())
        # The critic trains CORRO's attention; the objectives train the rest of the encoder.
        attention = [] if self.encoder.attention is None else [self.encoder.attention]
        trained = [p for name, p in self.encoder.named_parameters() if name != "attention"]
        heads = [p for one in self.objectives.values() for p in one.trained_with_encoder()]
        self.encoder_optimiser = Adam([*trained, *heads], encoder_lr)
        self.backbone = self.make_backbone(backbone, self.agent.policy, attention)

        self.register_buffer("tasks", data.tasks(tasks, repeat_tasks).clone())
        self.fixed_contexts = self.draw_context(self.tasks)

    def make_agent(self, encoder: Options, policy: Options) -> ContextAgent:
        count = self.data.task_count
        return ContextAgent(self.data.spec, self.rng, tasks=count, encoder=encoder, policy=policy)

    def phases(self) -> list[Phase]:
        return [
            *(phase for objective in self.objectives.values() for phase in objective.phases()),
            Phase("encoder", self.pretrain_steps, self.pretrain, self.anneal, self.pretrain_kind),
            Phase("policy", self.steps, self.update, self.anneal, self.update_kind),
        ]

    def update(self, step: int) -> Metrics:
        context = self.next_context(step)
        metrics: Metrics = {}
        if step % self.encoder_period == 0 and not self.pretrain_steps:
            each, metrics = self.update_encoder(context, step // self.encoder_period)
        else:
            with torch.no_grad():
                each = self.encoder.embed(context)
        return metrics | self.backbone.update(self.draw_batch, self.encoder.pool(each), step)

    def pretrain(self, step: int) -> Metrics:
        _, metrics = self.update_encoder(self.next_context(step), step)
        if self.standardise_frozen and step == self.pretrain_steps - 1:
            self.encoder.standardise(self.task_embeddings())
        return metrics

    def update_encoder(self, context: Batch, count: int) -> tuple[Tensor, Metrics]:
        """The transitions' embeddings from before the update, and the losses."""
        each = self.encoder.embed(context)
        encoding = Encoding(context, self.tasks, each, self.encoder.pool(each))
        losses = {name: objective.loss(encoding) for name, objective in self.objectives.items()}
        metrics = {f"{name}_loss": loss.detach() for name, loss in losses.items()}
        before = self.fixed_embeddings() if count % SHIFT_PERIOD == 0 else None
        total = torch.stack([self.weights[name] * loss for name, loss in losses.items()]).sum(0)
        self.encoder_optimiser.minimise(total)
        if before is not None:
            metrics["representation_shift"] = mean((self.fixed_embeddings() - before).norm(dim=-1))
        return each.detach(), metrics

    def update_kind(self, step: int) -> Hashable:
        periods = self.encoder_period, self.encoder_period * SHIFT_PERIOD
        return self.new_tasks(step), *(step % p == 0 for p in periods), self.backbone.kind(step)

    def pretrain_kind(self, step: int) -> Hashable:
        return self.new_tasks(step), step % SHIFT_PERIOD == 0, step == self.pretrain_steps - 1

    def new_tasks(self, step: int) -> bool:
        return step % self.tasks_period == 0

    @torch.no_grad()
    def fixed_embeddings(self) -> Tensor:
        return self.encoder.pool(self.encoder.embed_exactly(self.fixed_contexts))

    def next_context(self, step: int) -> Batch:
        if self.new_tasks(step):
            self.tasks.copy_(self.data.tasks(self.tasks.shape[1], self.repeat_tasks))
        return self.draw_context(self.tasks)

    def draw_context(self, tasks: Tensor) -> Batch:
        return self.data.context(self.context_rows(tasks, self.context_size))

    def draw_batch(self) -> Batch:
        return self.data.batch(self.data.preferred(self.tasks, self.batch))

    @torch.no_grad()
    def task_embeddings(self) -> Tensor:
        """[P, training tasks, Z]: the prior q(z), as in line 4 of GCC's Algorithm 1."""
        groups = self.data.every_task().split(16, 1)
        contexts = (self.data.context(self.data.anywhere(g, PRIOR_CONTEXT)) for g in groups)
        return torch.cat([self.encoder(context) for context in contexts], 1)
