"""Offline PEARL's learner: the critics' loss is all that trains the encoder."""

from collections.abc import Hashable
from typing import Any

from omrl_core.compute.batch import Metrics
from omrl_core.compute.loop import Phase
from omrl_core.compute.speedups import ALL_SPEEDUPS
from omrl_core.data.sampler import Sampler
from omrl_core.learners.base import Options
from omrl_core.learners.encoding import EncodingLearner


class Pearl(EncodingLearner):
    speedups = ALL_SPEEDUPS

    def __init__(self, data: Sampler, backbone: Options, **encoding: Any) -> None:
        super().__init__(data, **encoding)
        shared = list(self.encoder.parameters())
        self.backbone = self.make_backbone(backbone, self.agent.policy, shared)

    def phases(self) -> list[Phase]:
        return [Phase("policy", self.steps, self.update, self.anneal, self.update_kind)]

    def update(self, step: int) -> Metrics:
        return self.backbone.update(self.draw_batch, self.encoder(self.next_context(step)), step)

    def update_kind(self, step: int) -> Hashable:
        return self.new_tasks(step), self.backbone.kind(step)
