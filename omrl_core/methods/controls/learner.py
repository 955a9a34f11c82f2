"""The controls: the same backbone as the context learner, with no z or with the true task as z."""

from typing import ClassVar

import numpy as np

from omrl_core.compute.batch import Metrics
from omrl_core.compute.loop import Phase
from omrl_core.compute.speedups import ALL_SPEEDUPS
from omrl_core.data.sampler import Sampler
from omrl_core.errors import OmrlError
from omrl_core.learners.base import BatchedLearner, Options
from omrl_core.methods.controls.agent import BlindAgent, ControlAgent, OracleAgent
from omrl_core.resolve import Count
from omrl_core.types import Array


class Control(BatchedLearner):
    produces: ClassVar[type[ControlAgent]]

    def __init__(
        self,
        data: Sampler,
        policy: Options,
        backbone: Options,
        *,
        steps: Count = 50_000,
        anneal: bool = False,
        tasks: Count = 16,
        batch: Count = 256,
    ) -> None:
        super().__init__(data)
        self.steps, self.anneal, self.tasks, self.batch = steps, anneal, tasks, batch
        inputs, described = self.task_inputs(), data.dataset.meta.described is not None
        self.agent = agent = self.produces(
            data.spec, self.rng, task_size=inputs.shape[1], policy=policy, described=described
        )
        agent.task_normaliser.fit(inputs, np.zeros(1))
        self.z = agent.task_normaliser.obs(inputs)
        self.backbone = self.make_backbone(backbone, agent.policy, [])

    def task_inputs(self) -> Array:
        """[training tasks, Z]: what the policy is told of each task."""
        raise NotImplementedError

    def phases(self) -> list[Phase]:
        return [Phase("policy", self.steps, self.update, self.anneal, self.backbone.kind)]

    def update(self, step: int) -> Metrics:
        tasks = self.data.tasks(self.tasks)
        return self.backbone.update(
            lambda: self.data.batch(self.data.preferred(tasks, self.batch)), self.z[tasks], step
        )


class Blind(Control):
    speedups = ALL_SPEEDUPS
    produces = BlindAgent

    def task_inputs(self) -> Array:
        return np.zeros((self.data.task_count, 0))


class Oracle(Control):
    speedups = ALL_SPEEDUPS
    produces = OracleAgent
    needs_tasks = True

    def task_inputs(self) -> Array:
        meta = self.data.dataset.meta
        if meta.tasks is None:
            raise OmrlError("the oracle needs task parameters. Import the dataset with --tasks.")
        return np.array(meta.described or meta.tasks)
