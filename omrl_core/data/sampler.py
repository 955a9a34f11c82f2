"""The training tasks' data on the device, and batches drawn from it."""

import numpy as np
import torch
from torch import Tensor

from omrl_core.compute.batch import Batch
from omrl_core.compute.normaliser import Normaliser
from omrl_core.compute.streams import Streams
from omrl_core.data.dataset import Dataset
from omrl_core.types import Array


class Sampler:
    """Draws tasks [P, T], then rows [P, T, N] of those tasks, then the batch at those rows.

    `normalise` standardises observations and rewards. `dense_critic` gives critics a sparse
    family's dense reward, as GCC does; contexts always hold the reward that the agent observes.
    """

    def __init__(self, dataset: Dataset, rng: Streams, normalise: bool, dense_critic: bool) -> None:
        self.dataset, self.rng, self.spec = dataset, rng, dataset.spec
        self.task_count = dataset.task_count
        self.normaliser = Normaliser(rng, self.spec.obs)
        rewards = dataset.rewards
        if dense_critic and dataset.dense_rewards is not None:
            rewards = dataset.dense_rewards
        if normalise:
            # Shifting rewards changes the best policy if episodes can end early.
            centre = not dataset.terminated.any()
            self.normaliser.fit(dataset.obs, dataset.rewards, centre)
            rewards = (rewards - centre * rewards.mean()) / (rewards.std() or 1)

        done = np.zeros(len(rewards), np.float32)
        done[(dataset.starts + dataset.lengths - 1)[dataset.terminated]] = 1
        self.obs = self.normaliser.obs(dataset.obs)
        self.actions, self.done = self.tensor(dataset.actions), self.tensor(done)
        self.rewards = self.normaliser.rewards(dataset.rewards)
        self.critic_rewards = self.tensor(rewards)

        # Row r is in episode `episode[r]`, and starts from observation r + episode[r].
        self.episode = self.tensor(np.repeat(np.arange(len(dataset.task)), dataset.lengths))
        self.starts, self.lengths = self.tensor(dataset.starts), self.tensor(dataset.lengths)
        first = np.searchsorted(dataset.task, np.arange(self.task_count))
        self.first_episode = self.tensor(first)
        self.episode_count = self.tensor(np.bincount(dataset.task))
        self.first_row = self.tensor(dataset.starts[first])
        self.row_count = self.tensor(np.add.reduceat(dataset.lengths, first))

    def tensor(self, array: Array) -> Tensor:
        return torch.tensor(array, device=self.rng.device)

    def every_task(self) -> Tensor:
        return torch.arange(self.task_count, device=self.rng.device).expand(self.rng.members, -1)

    def tasks(self, n: int, repeats: bool = False) -> Tensor:
        """Without `repeats`, n distinct tasks, or all of them if there are fewer."""
        if repeats:
            return self.rng.below(self.task_count, n)
        return self.rng.uniform(self.task_count).argsort(1)[:, :n]

    def anywhere(self, tasks: Tensor, n: int) -> Tensor:
        """n independent rows of each task."""
        offsets = self.rng.below(self.row_count[tasks][..., None], tasks.shape[1], n)
        return self.first_row[tasks][..., None] + offsets

    def consecutive(self, tasks: Tensor, n: int) -> Tensor:
        """n rows in a row, wrapping round at the end of the task's data."""
        first, count = self.first_row[tasks][..., None], self.row_count[tasks][..., None]
        offsets = self.rng.below(count, tasks.shape[1], 1) + torch.arange(n, device=tasks.device)
        return first + offsets % count

    def trajectory(self, tasks: Tensor, n: int) -> Tensor:
        """n rows spread evenly over one episode: all of it, in order, if it has n steps."""
        count = tasks.shape[1]
        episodes = self.first_episode[tasks] + self.rng.below(self.episode_count[tasks], count)
        lengths = self.lengths[episodes][..., None]
        steps = torch.arange(n, device=tasks.device) * lengths + self.rng.below(lengths, count, 1)
        return self.starts[episodes][..., None] + steps // n

    def context(self, rows: Tensor) -> Batch:
        return self._gather(rows, self.rewards)

    def batch(self, rows: Tensor) -> Batch:
        return self._gather(rows, self.critic_rewards)

    def _gather(self, rows: Tensor, rewards: Tensor) -> Batch:
        before = rows + take(self.episode, rows)
        return Batch(
            take(self.obs, before),
            take(self.actions, rows),
            take(rewards, rows),
            take(self.obs, before + 1),
            take(self.done, rows),
        )


def take(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows]`, several times faster on a CPU."""
    return table.index_select(0, rows.flatten()).unflatten(0, rows.shape)
