"""The training tasks' data on the device, and batches drawn from it."""

from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from omrl_core.compute.batch import Batch, Windows
from omrl_core.compute.normaliser import Normaliser
from omrl_core.compute.streams import Streams
from omrl_core.data.coverage import breadth
from omrl_core.data.dataset import Dataset
from omrl_core.data.labels import labelling
from omrl_core.types import Array

Pad = Literal["right", "left"]


class Sampler:
    """Draws tasks [P, T], then rows [P, T, N] of those tasks, then the batch at those rows.

    `normalise` standardises observations and rewards, or with "obs" only the former.
    `dense_critic` gives critics a sparse family's dense reward, as GCC does; contexts always hold
    the reward that the agent observes.
    `return_weight` makes `preferred` favour each task's better episodes, unless the data is broad.
    `label_noise` blurs the entries of an observation that label its task, in their deviations.
    """

    def __init__(
        self,
        dataset: Dataset,
        rng: Streams,
        normalise: bool | Literal["obs"],
        dense_critic: bool,
        return_weight: float = 0.0,
        label_noise: float = 0.0,
    ) -> None:
        self.dataset, self.rng, self.spec = dataset, rng, dataset.spec
        self.task_count = dataset.task_count
        self.normaliser = Normaliser(rng, self.spec.obs)
        rewards = dataset.rewards
        if dense_critic and dataset.dense_rewards is not None:
            rewards = dataset.dense_rewards
        self.return_weight = return_weight and return_weight * (1 - self.breadth)
        if self.return_weight:
            self.shares = self.tensor(_shares(dataset, rewards, self.return_weight))
        if normalise == "obs":
            self.normaliser.fit(dataset.obs, np.zeros(1))
        elif normalise:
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
        self.blur = None
        if label_noise:
            self.blur = label_noise * self.obs.std(0) * self.tensor(labelling(dataset))

        # Row r is in episode `episode[r]`, and starts from observation r + episode[r].
        self.episode = self.tensor(np.repeat(np.arange(len(dataset.task)), dataset.lengths))
        self.starts, self.lengths = self.tensor(dataset.starts), self.tensor(dataset.lengths)
        first = np.searchsorted(dataset.task, np.arange(self.task_count))
        self.first_episode = self.tensor(first)
        self.episode_count = self.tensor(np.bincount(dataset.task))
        self.first_row = self.tensor(dataset.starts[first])
        self.row_count = self.tensor(np.add.reduceat(dataset.lengths, first))

    @cached_property
    def breadth(self) -> float:
        return breadth(self.dataset)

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
        offsets = self.rng.below(take(self.row_count, tasks)[..., None], tasks.shape[1], n)
        return take(self.first_row, tasks)[..., None] + offsets

    def preferred(self, tasks: Tensor, n: int) -> Tensor:
        """The rows that a policy and its critics learn from. See `_shares`."""
        if not self.return_weight:
            return self.anywhere(tasks, n)
        places = tasks[..., None] + self.rng.uniform(tasks.shape[1], n).double()
        episodes = torch.searchsorted(self.shares, places.contiguous(), right=True)
        steps = self.rng.below(take(self.lengths, episodes), tasks.shape[1], n)
        return take(self.starts, episodes) + steps

    def consecutive(self, tasks: Tensor, n: int) -> Tensor:
        """n rows in a row, wrapping round at the end of the task's data."""
        first, count = (
            take(self.first_row, tasks)[..., None],
            take(self.row_count, tasks)[..., None],
        )
        offsets = self.rng.below(count, tasks.shape[1], 1) + torch.arange(n, device=tasks.device)
        return first + offsets % count

    def trajectory(self, tasks: Tensor, n: int) -> Tensor:
        """n rows spread evenly over one episode: all of it, in order, if it has n steps."""
        count = tasks.shape[1]
        episodes = take(self.first_episode, tasks) + self.rng.below(
            take(self.episode_count, tasks), count
        )
        lengths = self.lengths[episodes][..., None]
        steps = torch.arange(n, device=tasks.device) * lengths + self.rng.below(lengths, count, 1)
        return self.starts[episodes][..., None] + steps // n

    def beginnings(self, tasks: Tensor, n: int) -> Tensor:
        """The first rows of n independent episodes of each task."""
        offsets = self.rng.below(take(self.episode_count, tasks)[..., None], tasks.shape[1], n)
        return self.starts[take(self.first_episode, tasks)[..., None] + offsets]

    def windows(
        self, rows: Tensor, length: int, pad: Pad = "right", critic: bool = False, before: int = 0
    ) -> Windows:
        """The `length` steps from each row on, padded where its episode ends sooner.

        With `critic`, the rewards are those of `batch`. `before` more steps lead up to the row,
        padded where its episode began later.
        """
        episodes, rows = take(self.episode, rows)[..., None], rows[..., None]
        first = take(self.starts, episodes)
        real = (first + take(self.lengths, episodes) - rows).clamp(max=length)
        offsets = torch.arange(-before, length, device=rows.device)
        offsets = offsets - (length - real) * (pad == "left")
        mask = (offsets >= (first - rows).clamp(min=-before)) & (offsets < real)
        rows = rows + offsets * mask
        steps = self.batch(rows) if critic else self.context(rows)
        parts = *steps, mask, rows - first, take(self.returns_to_go, rows)
        return Windows(*(x * (mask[..., None] if x.ndim > mask.ndim else mask) for x in parts))

    @cached_property
    def returns_to_go(self) -> Tensor:
        """For each row, the sum of its episode's rewards from that row on."""
        episodes = np.split(self.dataset.rewards, self.dataset.starts[1:])
        sums = [rewards[::-1].cumsum(dtype=np.float64)[::-1] for rewards in episodes]
        return self.tensor(np.concatenate(sums).astype(np.float32))

    def context(self, rows: Tensor) -> Batch:
        return self._gather(rows, self.rewards)

    def batch(self, rows: Tensor) -> Batch:
        return self.blurred(self._gather(rows, self.critic_rewards), *rows.shape[1:])

    def blurred(self, batch: Batch, *shape: int) -> Batch:
        """With `label_noise` of this shape, which broadcasts over the axes after P."""
        if self.blur is None:
            return batch
        shift = self.blur * self.rng.normal(*shape, self.spec.obs)
        return batch._replace(obs=batch.obs + shift, next_obs=batch.next_obs + shift)

    def _gather(self, rows: Tensor, rewards: Tensor) -> Batch:
        before = rows + take(self.episode, rows)
        return Batch(
            take(self.obs, before),
            take(self.actions, rows),
            take(rewards, rows),
            take(self.obs, before + 1),
            take(self.done, rows),
        )


class Data:
    """The sampler as a plain learner sees it, with no seed axis. `tasks` is always [T]."""

    def __init__(self, sampler: Sampler) -> None:
        self.sampler, self.dataset, self.spec = sampler, sampler.dataset, sampler.spec
        self.task_count, self.normaliser = sampler.task_count, sampler.normaliser
        self.rng, self.device = sampler.rng, sampler.rng.device

    def every_task(self) -> Tensor:
        return self.sampler.every_task()[0]

    def tasks(self, n: int, repeats: bool = False) -> Tensor:
        """Without `repeats`, n distinct tasks, or all of them if there are fewer."""
        return self.sampler.tasks(n, repeats)[0]

    def context(self, tasks: Tensor, n: int) -> Batch:
        """[T, n] independent transitions, with the rewards that an agent observes."""
        return _alone(self.sampler.context(self.sampler.anywhere(tasks[None], n)))

    def batch(self, tasks: Tensor, n: int) -> Batch:
        """The same, with the rewards that the learner's critic may see."""
        return _alone(self.sampler.batch(self.sampler.preferred(tasks[None], n)))

    def windows(
        self,
        tasks: Tensor,
        n: int,
        length: int,
        pad: Pad = "right",
        critic: bool = False,
        before: int = 0,
    ) -> Windows:
        """[T, n, before + length] steps, around a uniformly drawn start in each task's data."""
        rows = self.sampler.anywhere(tasks[None], n)
        return _alone(self.sampler.windows(rows, length, pad, critic, before))

    def episodes(self, tasks: Tensor, n: int) -> Windows:
        """[T, n, horizon] steps: whole episodes."""
        rows = self.sampler.beginnings(tasks[None], n)
        return _alone(self.sampler.windows(rows, self.spec.horizon))


def _shares(dataset: Dataset, rewards: Array, weight: float) -> Array:
    """[episodes]: each one's task number, plus its task's share of draws up to and including it.

    A step of an episode with return R counts exp(weight · R / (H σ)), where σ is the deviation of
    all rewards. Episodes that differ only by noise thus count nearly alike, whatever the unit.
    """
    returns = np.add.reduceat(rewards, dataset.starts, dtype=np.float64)
    logits = weight * returns / (dataset.spec.horizon * (rewards.std(dtype=np.float64) or 1))
    bounds = np.flatnonzero(np.diff(dataset.task)) + 1
    parts = zip(np.split(logits, bounds), np.split(dataset.lengths, bounds), strict=True)
    sums = [(lengths * np.exp(own - own.max())).cumsum() for own, lengths in parts]
    return np.concatenate([task + own / own[-1] for task, own in enumerate(sums)])


def _alone[Drawn: (Batch, Windows)](drawn: Drawn) -> Drawn:
    return type(drawn)(*(part[0] for part in drawn))


def take(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows]`, several times faster on a CPU."""
    return table.index_select(0, rows.flatten()).unflatten(0, rows.shape)
