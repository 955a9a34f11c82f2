"""The learner of `gcc-plus`: find each training task's goal, and learn to reach goals."""

import numpy as np
import torch
from torch import Tensor

from omrl_core.compute.batch import Batch, Metrics
from omrl_core.compute.loop import Phase
from omrl_core.compute.speedups import ALL_SPEEDUPS
from omrl_core.data.elite import Elite
from omrl_core.data.sampler import Sampler, take
from omrl_core.errors import OmrlError
from omrl_core.learners.base import BatchedLearner, Options
from omrl_core.methods.gcc_plus.agent import GoalAgent, best_place, towards
from omrl_core.resolve import Count, Fraction, Positive, Weight
from omrl_core.types import Array

MOST_OBS = 4096  # the slope from first state to goal has the square of this many entries
PENALTIES = torch.logspace(-3, 6, 10, dtype=torch.float64)


class GoalLearner(BatchedLearner):
    speedups = ALL_SPEEDUPS
    produces = GoalAgent
    agent: GoalAgent

    def __init__(
        self,
        data: Sampler,
        policy: Options,
        backbone: Options,
        *,
        steps: Count = 50_000,
        anneal: bool = False,
        batch: Count = 256,
        share: Fraction = 0.1,  # of a task's steps, the best rewarded, that define its goal
        earliness: Positive = 3.0,  # draws lie at uᵉ of an episode, as most of one is holding still
        elite: Fraction = 1.0,  # the share of a task's episodes, the best, that the policy sees
        noise: Weight = 0.03,  # on states and goals, so that no task is known by heart
    ) -> None:
        super().__init__(data)
        if data.spec.obs > MOST_OBS:
            raise OmrlError(
                f"gcc-plus takes observations of up to {MOST_OBS:,} numbers, and these have "
                f"{data.spec.obs:,}. Reduce them, or use another algorithm."
            )
        self.steps, self.anneal, self.batch = steps, anneal, batch
        self.earliness, self.noise = earliness, noise
        dataset = data.dataset
        self.elite = Elite(data, elite)

        resets = dataset.starts + np.arange(len(dataset.task))  # each episode's first observation
        next_obs = np.delete(dataset.obs, resets, 0)
        by_task = (
            np.split(rows, data.first_row[1:].tolist()) for rows in (next_obs, dataset.rewards)
        )
        places = [best_place(obs, rewards, share) for obs, rewards in zip(*by_task, strict=True)]
        self.goals = data.normaliser.obs(np.array(places))
        starts = take(data.obs, data.first_row + data.first_episode)
        telling = set_by_task(np.split(dataset.obs[resets], data.first_episode[1:].tolist()))

        self.agent = agent = GoalAgent(
            data.spec, self.rng, tasks=data.task_count, encoder={"share": share}, policy=policy
        )
        agent.slope[:] = ridge(starts * data.tensor(telling), self.goals)
        agent.embeddings[:] = self.goals - starts @ agent.slope[0]
        agent.returns[:] = data.tensor(dataset.task_returns)
        self.backbone = self.make_backbone(backbone, agent.policy, [])

    def phases(self) -> list[Phase]:
        return [Phase("policy", self.steps, self.update, self.anneal, self.backbone.kind)]

    def update(self, step: int) -> Metrics:
        return self.backbone.update(self.draw_batch, self.agent.slope[:, :0], step)

    def task_embeddings(self) -> Tensor:
        return self.agent.embeddings  # found once, from the data

    def draw_batch(self) -> Batch:
        """One transition from each of `batch` tasks, between states (s, g − s)."""
        data, tasks = self.data, self.data.tasks(self.batch, repeats=True)
        episodes = self.elite.episodes(tasks)
        rows = take(data.starts, episodes) + self.skewed(
            take(data.lengths, episodes), self.earliness
        )
        batch = data.batch(rows[:, None])
        goals = self.blurred(take(self.goals, tasks[:, None]))
        obs, next_obs = towards(self.blurred(batch.obs), goals), towards(batch.next_obs, goals)
        return batch._replace(obs=obs, next_obs=next_obs)

    def skewed(self, counts: Tensor, power: float) -> Tensor:
        """An index below each count; a `power` above 1 favours the first."""
        return (self.rng.uniform(self.batch) ** power * counts).long().minimum(counts - 1)

    def blurred(self, states: Tensor) -> Tensor:
        return states + self.noise * self.rng.normal_like(states)


def set_by_task(first_states: list[Array]) -> Array:
    """[S]: the entries of a first state that vary more between tasks than within them. The rest is
    reset noise, which with few tasks would fit some goals by chance."""
    within = np.mean([own.var(0) for own in first_states], 0)
    return within <= np.var([own.mean(0) for own in first_states], 0)


def ridge(x: Tensor, y: Tensor) -> Tensor:
    """The slope of y [N, O] on x [N, I]. Each output takes the penalty that predicts it best when
    one row is left out, so a hidden coordinate gets no slope and a visible one an exact slope."""
    x, y = ((part - part.mean(0)).double().cpu() for part in (x, y))
    u, s, vh = torch.linalg.svd(x, full_matrices=False)
    gain = (s / (s**2 + PENALTIES[:, None]))[..., None]
    slopes = vh.T @ (gain * (u.T @ y))
    leverage = u**2 @ (s[:, None] * gain) + 1 / len(x)
    errors = ((y - x @ slopes) / (1 - leverage).clamp(min=1e-9)).square().sum(1)
    return slopes.take_along_dim(errors.argmin(0)[None, None], 0)[0].float()
