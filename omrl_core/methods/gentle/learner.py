"""GENTLE's learner: the context learner, on contexts that are mostly synthetic."""

from collections.abc import Hashable
from typing import Any

import torch
from torch import Tensor

from omrl_core.compute.batch import Batch
from omrl_core.compute.loop import Phase
from omrl_core.compute.speedups import ALL_SPEEDUPS
from omrl_core.data.sampler import Sampler, take
from omrl_core.learners.context import ContextLearner
from omrl_core.methods.gentle.ensemble import TaskEnsembles
from omrl_core.methods.gentle.outcomes import Outcomes
from omrl_core.resolve import Count, Fraction, Natural, Positive


class Gentle(ContextLearner):
    speedups = ALL_SPEEDUPS
    # Each task's M synthetic transitions: [P, training tasks, M, ·].
    synthetic_rows: Tensor  # where their states are in the data
    synthetic_actions: Tensor
    synthetic_outcomes: Tensor

    def __init__(
        self,
        data: Sampler,
        *,
        synthetic: Fraction = 0.95,  # their share of a context
        donors: Natural = 3,  # other tasks whose states a task's ensemble labels
        relabel_period: Count = 400,
        relabel_size: Count = 2560,  # states from each task
        models: Count = 7,
        model_width: Count = 256,
        model_depth: Count = 2,
        model_steps: Count = 20_000,  # at most; each task's ensemble stops early
        model_batch: Count = 256,
        model_lr: Positive = 1e-3,
        **context: Any,
    ) -> None:
        super().__init__(data, **context)
        self.synthetic_count = int(synthetic * self.context_size)
        self.donors = min(donors, data.task_count - 1)
        self.relabel_period, self.relabel_size = relabel_period, relabel_size
        self.outcomes, hidden = Outcomes(data.spec, self.encoder), [model_width] * model_depth
        self.ensembles = TaskEnsembles(
            data, self.outcomes, models, hidden, model_steps, model_batch, model_lr
        )
        shape = self.rng.members, data.task_count, (1 + self.donors) * relabel_size
        self.register_buffer("synthetic_rows", self.tasks.new_zeros(shape))
        self.register_buffer("synthetic_actions", data.obs.new_zeros(*shape, data.spec.act))
        self.register_buffer("synthetic_outcomes", data.obs.new_zeros(*shape, self.outcomes.size))

    def phases(self) -> list[Phase]:
        return [self.ensembles.phase(self.anneal), *super().phases()]

    def update_kind(self, step: int) -> Hashable:
        return super().update_kind(step), self.relabels(step)

    def pretrain_kind(self, step: int) -> Hashable:
        return super().pretrain_kind(step), self.relabels(step)

    def relabels(self, step: int) -> bool:
        return step % self.relabel_period == 0

    def next_context(self, step: int) -> Batch:
        if self.relabels(step):
            self.relabel()
        tasks, count = self.next_tasks(step), self.synthetic_count
        real = self.data.context(self.context_rows(tasks, self.context_size - count))
        pairs = zip(self.draw_synthetic(tasks, count), real, strict=True)
        return Batch(*(torch.cat(pair, 2) for pair in pairs))

    @torch.no_grad()
    def relabel(self) -> None:
        rows = self.data.anywhere(self.data.every_task(), self.relabel_size)
        real = self.data.context(rows)
        policy = getattr(self.backbone, "policy_target", self.agent.policy)
        actions = policy.mode(real.obs, self.encoder(real))

        # Every task sorts itself first, and the others at random.
        count = self.data.task_count
        order = self.rng.uniform(count, count) - 2 * torch.eye(count, device=self.rng.device)
        sources = order.argsort(-1)[..., : 1 + self.donors]
        self.synthetic_rows.copy_(_pick(rows, sources).flatten(2, 3))
        self.synthetic_actions.copy_(_pick(actions, sources).flatten(2, 3))
        obs = _pick(real.obs, sources).flatten(2, 3)
        self.synthetic_outcomes.copy_(self.ensembles(obs, self.synthetic_actions))

    def draw_synthetic(self, tasks: Tensor, n: int) -> Batch:
        size = self.synthetic_rows.shape[2]
        places = size * tasks[..., None] + self.rng.below(size, tasks.shape[1], n)
        buffers = self.synthetic_rows, self.synthetic_actions, self.synthetic_outcomes
        rows, actions, y = (_pick(buffer.flatten(1, 2), places) for buffer in buffers)
        return self.outcomes.into(self.data.context(rows)._replace(actions=actions), y)


def _pick(tables: Tensor, places: Tensor) -> Tensor:
    """`tables[p][places[p]]` for each member p."""
    members, size = tables.shape[:2]
    firsts = size * torch.arange(members, device=places.device)
    return take(tables.flatten(0, 1), places + firsts[:, None, None])
