"""The context learner: encoder objectives, an encoder update period and a backbone.

This is Algorithm 1 of RETRO. FOCAL, the classifier, UNICORN and CSRO are its objectives at period
1; CORRO trains the encoder first and then freezes it.
"""

from collections.abc import Hashable
from typing import Any

import torch
from torch import Tensor, nn

from omrl_core.compute.batch import Batch, Metrics
from omrl_core.compute.layers import mean
from omrl_core.compute.loop import Phase
from omrl_core.compute.optim import Adam
from omrl_core.compute.speedups import ALL_SPEEDUPS
from omrl_core.data.sampler import Sampler
from omrl_core.learners.base import Options
from omrl_core.learners.encoding import EncodingLearner
from omrl_core.objectives.base import Encoding, Objective
from omrl_core.resolve import Count, Natural, Positive

SHIFT_PERIOD = 20  # encoder updates between measurements of the representation shift


class ContextLearner(EncodingLearner):
    speedups = ALL_SPEEDUPS

    def __init__(
        self,
        data: Sampler,
        encoder: Options,
        objectives: Options,
        policy: Options,
        backbone: Options,
        *,
        encoder_lr: Positive = 3e-4,
        encoder_period: Count = 1,
        pretrain_steps: Natural = 0,  # if any, the encoder is frozen after them
        standardise_frozen: bool = False,  # and z is then standardised over the training tasks
        **draws: Any,
    ) -> None:
        super().__init__(data, encoder, policy, **draws)
        self.encoder_period, self.pretrain_steps = encoder_period, pretrain_steps
        self.standardise_frozen = standardise_frozen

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
        self.fixed_contexts = self.draw_context(self.next_tasks(0))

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
        metrics |= self.descend(total, encoding.z)
        if before is not None:
            metrics["representation_shift"] = mean((self.fixed_embeddings() - before).norm(dim=-1))
        return each.detach(), metrics

    def descend(self, loss: Tensor, z: Tensor) -> Metrics:
        """The encoder's step down the objectives' `loss`. A subclass may add losses of z."""
        self.encoder_optimiser.minimise(loss)
        return {}

    def update_kind(self, step: int) -> Hashable:
        periods = self.encoder_period, self.encoder_period * SHIFT_PERIOD
        return self.new_tasks(step), *(step % p == 0 for p in periods), self.backbone.kind(step)

    def pretrain_kind(self, step: int) -> Hashable:
        return self.new_tasks(step), step % SHIFT_PERIOD == 0, step == self.pretrain_steps - 1

    @torch.no_grad()
    def fixed_embeddings(self) -> Tensor:
        return self.encoder.pool(self.encoder.embed_exactly(self.fixed_contexts))
