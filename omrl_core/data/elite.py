"""Each training task's best episodes."""

import numpy as np
from torch import Tensor

from omrl_core.data.sampler import Sampler, take


class Elite:
    """The `share` of a task's episodes with the highest returns, and at least one."""

    def __init__(self, data: Sampler, share: float) -> None:
        self.data = data
        self.ranked = data.tensor(np.lexsort((-data.dataset.returns, data.dataset.task)))
        self.kept = (share * data.episode_count).round().long().clamp(min=1)

    def episodes(self, tasks: Tensor) -> Tensor:
        """One of them for each entry of `tasks` [P, ...]."""
        kept = take(self.kept, tasks)
        rank = (self.data.rng.uniform(*tasks.shape[1:]) * kept).long().minimum(kept - 1)
        return take(self.ranked, take(self.data.first_episode, tasks) + rank)

    def rows(self, tasks: Tensor, n: int) -> Tensor:
        """[P, T, n] independent rows of them."""
        episodes = self.episodes(tasks[..., None].expand(-1, -1, n))
        steps = self.data.rng.below(take(self.data.lengths, episodes), *episodes.shape[1:])
        return take(self.data.starts, episodes) + steps
