"""The context learner, and beside it the model ensemble of GCC's section 5.1."""

from typing import Any

import torch
from torch import Tensor

from omrl_core.compute.batch import Batch, Metrics
from omrl_core.compute.layers import mean
from omrl_core.compute.loop import Phase
from omrl_core.compute.optim import Adam
from omrl_core.compute.speedups import ALL_SPEEDUPS
from omrl_core.data.sampler import Sampler
from omrl_core.learners.base import Options
from omrl_core.learners.context import ContextLearner
from omrl_core.methods.uncertainty.agent import EnsembleAgent, squared_error
from omrl_core.resolve import Count, Positive, Several


class EnsembleLearner(ContextLearner):
    """The models keep pace with the encoder, so every snapshot has trained ones. They draw random
    numbers of their own, so the policy is the one that FOCAL learns."""

    speedups = ALL_SPEEDUPS
    produces = EnsembleAgent
    agent: EnsembleAgent

    def __init__(
        self,
        data: Sampler,
        *,
        models: Several = 4,
        model_width: Count = 256,
        model_depth: Count = 3,
        model_steps: Count = 50_000,
        model_batch: Count = 256,
        model_lr: Positive = 3e-4,
        **context: Any,
    ) -> None:
        self.sizes = {"models": models, "width": model_width, "depth": model_depth}
        super().__init__(data, **context)
        self.model_steps, self.model_batch = model_steps, model_batch
        nets = self.agent.reward_model, self.agent.dynamics_model
        self.model_optimiser = Adam([p for net in nets for p in net.parameters()], model_lr)

    def make_agent(self, encoder: Options, policy: Options) -> EnsembleAgent:
        latent = {"tasks": self.data.task_count, "encoder": encoder, "policy": policy}
        return EnsembleAgent(self.data.spec, self.rng, ensemble=self.sizes, **latent)

    def phases(self) -> list[Phase]:
        models = Phase("ensemble", self.model_steps, self.update_models, self.anneal, beside=True)
        return [*super().phases(), models]

    def update_models(self, step: int) -> Metrics:
        tasks = self.data.tasks(self.tasks.shape[1], self.repeat_tasks)
        with torch.no_grad():
            z = self.encoder(self.draw_context(tasks))
        rows = [self.data.anywhere(tasks, self.model_batch) for _ in range(self.agent.models)]
        batches = self.data.context(torch.stack(rows, 1).flatten(0, 1))  # each model has its own
        return {"model_loss": self.model_optimiser.minimise(self.model_loss(batches, z))}

    def model_loss(self, batches: Batch, z: Tensor) -> Tensor:
        return mean(squared_error(batches, *self.agent.predict(batches, z)))
