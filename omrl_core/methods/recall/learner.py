"""The learner of `recall`: model each training task's outcomes, then learn its skill."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot, pad

from omrl_core.compute.batch import Batch, Metrics
from omrl_core.compute.loop import Phase
from omrl_core.compute.optim import Adam
from omrl_core.data.sampler import Sampler, take
from omrl_core.learners.base import BatchedLearner, Options
from omrl_core.methods.recall.agent import RecallAgent
from omrl_core.methods.recall.outcomes import Outcome, posterior, regression
from omrl_core.resolve import Count, Natural, Positive, Weight

MOST_STEPS = 1 << 14  # that a closed-form fit is given
COMMON = 256  # steps, those known best in all tasks, on which the tasks are compared
TOP = 0.99  # the quantile that counts as full speed, or as the highest reward
SHARED_REWARD = 0.02  # if one linear function leaves less of its variance, tasks share the reward


class RecallLearner(BatchedLearner):
    speedups = ("replay",)
    produces = RecallAgent
    agent: RecallAgent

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
        outcome: Literal["auto", "reward", "state"] = "auto",
        rank: Count = 4,  # of u
        waves: Natural = 64,
        model_steps: Count = 1000,
        model_tasks: Count = 8,
        model_batch: Count = 32,
        model_lr: Positive = 0.01,
        likeness: Weight = 0.01,  # the variance of w between like tasks, where that of all is 1
        latent: Count = 8,
        identity: Weight = 0.0,  # noise in z, which keeps like tasks with unlike gaits apart
        adapters: Natural = 0,  # the size of u in skills.py; with 0 the policy is the usual one
        decay: Weight = 0.0,  # AdamW's, if the data had as many steps as a state has entries
    ) -> None:
        super().__init__(data)
        self.steps, self.anneal, self.tasks, self.batch = steps, anneal, tasks, batch
        self.model_steps, self.model_tasks, self.model_batch = model_steps, model_tasks, model_batch
        self.likeness, self.identity = likeness, identity
        self.decay = decay * data.spec.obs / len(data.rewards)

        pool = self.some_steps(0, len(data.rewards))
        _, unexplained = least_squares(*regression(pool, "reward"))
        telling: Outcome = "reward" if unexplained > SHARED_REWARD else "state"
        self.agent = RecallAgent(
            data.spec,
            self.rng,
            tasks=data.task_count,
            latent=latent,
            outcome=telling if outcome == "auto" else outcome,
            rank=rank,
            waves=waves,
            policy=policy,
            adapters=adapters,
        )
        self.agent.dynamics[:] = least_squares(*regression(pool, "state"))[0]
        self.agent.effects[:] = effects(pool, self.agent.dynamics) / data.normaliser.obs_std.T
        self.agent.top_reward.fill_(float(np.quantile(data.dataset.rewards, TOP)))
        self.model = self.agent.model
        self.model_optimiser = Adam(self.model.parameters(), model_lr)
        self.z = nn.Parameter(torch.zeros(1, data.task_count, latent, device=self.rng.device))
        self.z.requires_grad_(adapters > 0)
        self.backbone = self.make_backbone(backbone, self.agent.policy, [self.z] * (adapters > 0))
        self.decayed = [
            part for part in self.backbone.children() if decay and isinstance(part, Adam)
        ]

    def phases(self) -> list[Phase]:
        return [
            Phase("model", self.model_steps, self.update_model, self.anneal),
            Phase("tasks", 1, self.fit_tasks),
            Phase("policy", self.steps, self.update, self.anneal, self.backbone.kind),
        ]

    def update_model(self, step: int) -> Metrics:
        rows = self.data.anywhere(self.data.tasks(self.model_tasks), self.model_batch)
        loss = self.model.loss(self.data.context(rows))
        return {"model_loss": self.model_optimiser.minimise(loss)}

    @torch.no_grad()
    def fit_tasks(self, step: int) -> Metrics:
        """Each training task's Gaussian over w, and its z."""
        data, agent = self.data, self.agent
        eye = torch.eye(self.model.size, dtype=torch.float64, device=self.rng.device)
        spans, doubt = zip(data.first_row.tolist(), data.row_count.tolist(), strict=True), 0 * eye
        for task, span in enumerate(spans):
            own = self.some_steps(*span)
            evidence = self.model.evidence(own, torch.ones_like(own.rewards))
            agent.means[task], covariance = posterior(evidence, 0 * evidence.moment, eye)
            agent.precisions[task] = torch.linalg.inv(covariance + self.likeness * eye)
            agent.postures[task] = own.actions.median(0).values
            doubt += covariance / data.task_count
        phi, _ = self.model.rows(self.some_steps(0, len(data.rewards)))
        variances = ((phi @ doubt.float()) * phi).sum(-1)
        common = phi[variances.argsort()[:COMMON]]
        z = components((common @ agent.means).flatten(1), agent.policy.latent)
        self.z[:] = z + self.identity * self.rng.normal(*z.shape)
        return {"variance": variances.mean()}

    def update(self, step: int) -> Metrics:
        tasks = self.data.tasks(self.tasks)
        for optimiser in self.decayed:
            optimiser.decay(self.decay)
        return self.backbone.update(
            lambda: self.data.batch(self.data.preferred(tasks, self.batch)),
            take(self.z[0], tasks),
            step,
        )

    def some_steps(self, first: int, count: int) -> Batch:
        return self.data.context(first + self.rng.uniform(count)[0].argsort()[:MOST_STEPS])

    def task_embeddings(self) -> Tensor:
        return pad(self.z, (0, self.model.size))


def least_squares(x: Tensor, y: Tensor) -> tuple[Tensor, float]:
    """The slope of y on x, and the share of y's variance that it leaves."""
    x, y = x.double().cpu(), y.double().cpu()
    slope = torch.linalg.lstsq(x, y, rcond=1e-6, driver="gelsd").solution
    return slope, float((y - x @ slope).var() / y.var().clamp(min=1e-12))


def effects(steps: Batch, dynamics: Tensor) -> Tensor:
    """[S, A]: for each entry of an action, ±1 over the top speed of the one that it moves most."""
    changes, actions = steps.next_obs - steps.obs, steps.actions.shape[-1]
    slopes = dynamics[-actions - 1 : -1].T / (changes.std(0)[:, None] + 1e-6)
    speeds = changes.abs().sort(0).values[int(TOP * len(changes))].clamp(min=1e-6)
    return one_hot(slopes.abs().argmax(0), len(slopes)).T * slopes.sign() / speeds[:, None]


def components(rows: Tensor, size: int) -> Tensor:
    """[K, size]: the principal components of rows [K, N]. The first has a variance of 1."""
    u, s, _ = torch.linalg.svd((rows - rows.mean(0)).double().cpu(), full_matrices=False)
    z = (u * s / s[0].clamp(min=1e-12) * len(u) ** 0.5)[:, :size]
    z *= z.take_along_dim(z.abs().argmax(0, keepdim=True), 0).sign()  # whichever sign the SVD chose
    return pad(z, (0, size - z.shape[1])).to(rows)
