"""One SAC agent for all tasks, where they differ only in reward.

The agent is told its task. Any step that it has taken teaches it about every task, because the
step's reward in another task can be computed afterwards.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from omrl_core.collect.base import Order, collector, with_options
from omrl_core.collect.sac_agents import LEAST_SPREAD, Agents, Settings
from omrl_core.collect.sac_run import collect, effort
from omrl_core.collect.uniform import uniform_round
from omrl_core.compute.batch import Batch
from omrl_core.data.dataset import Dataset
from omrl_core.envs.rollout import Rollout
from omrl_core.errors import OmrlError
from omrl_core.resolve import Count, Fraction
from omrl_core.types import Array

GIVES = ("expert", "medium", "mixed")


@dataclass(frozen=True, kw_only=True)
class SharedSettings(Settings):
    explorers: Count = 10  # tasks, drawn afresh, that run each round of episodes
    relabel: Fraction = 0.5  # the share of a batch that is moved to another task


class SharedAgent(Agents):
    settings: SharedSettings

    def __init__(self, order: Order, settings: SharedSettings) -> None:
        described = order.family.describe(order.tasks)
        self._task_centre = described.mean(0)
        self._task_spread = described.std(0).clip(min=LEAST_SPREAD)
        super().__init__(order, settings)

    def seeds(self) -> list[int]:
        return super().seeds()[:1]

    def explorers(self, round_: int) -> Order:
        order, rng = self.order, np.random.default_rng([*self.rng.seeds, round_])
        picked = rng.permutation(len(order.tasks))[: self.settings.explorers]
        ids = [order.task_ids[index] for index in picked.tolist()]
        return replace(order, tasks=order.tasks[picked], task_ids=ids)

    def random_rounds(self, history: Sequence[Rollout]) -> Sequence[Rollout]:
        return [uniform_round(self.order, "probe", i) for i in range(self.settings.probe_episodes)]

    def _told(self, tasks: Array) -> Array:
        described = self.order.family.describe(tasks)
        return ((described - self._task_centre) / self._task_spread).astype(np.float32)

    @property
    def input_size(self) -> int:
        return super().input_size + len(self._task_centre)

    def inputs(self, order: Order, obs: Array) -> Array:
        return np.concatenate([self.states(order, obs), self._told(order.tasks)[:, None]], -1)

    def outcomes(self, order: Order, run: Rollout, after: Array, done: Array) -> list[Array]:
        family, valid = order.family, run.episodes.valid
        tasks = np.repeat(order.tasks[:, None], family.spec.horizon, 1)
        if run.features is None or not np.allclose(
            family.reward(tasks, run.features)[valid], run.dense[valid], rtol=1e-4, atol=1e-4
        ):
            raise OmrlError(
                f"{family.name}: `reward(task, features)` does not give the rewards of its steps, "
                "so 'shared-sac' cannot relabel them. Correct it, or use the collector 'sac'."
            )
        return [after, done, run.features, tasks]

    def batch(self) -> Batch:
        order, size = self.order, self.settings.batch
        obs, actions, next_obs, done, features, own = self.buffer.sample(size)
        tasks, moved = own.cpu().numpy(), round(size * self.settings.relabel)
        if moved:
            tasks[0, 0, :moved] = order.tasks[self.rng.below(len(order.tasks), moved)[0].tolist()]
        rewards = torch.from_numpy(order.family.reward(tasks, features.cpu().numpy())).to(obs)
        told = torch.from_numpy(self._told(tasks)).to(obs)
        obs, next_obs = torch.cat([obs, told], -1), torch.cat([next_obs, told], -1)
        return Batch(obs, actions, rewards, next_obs, done[..., 0])


@collector(*GIVES, trains=True, all_tasks=True, effort=effort)
@with_options(SharedSettings)
def shared_sac(order: Order, settings: SharedSettings) -> dict[str, Dataset]:
    if not order.family.shared_dynamics:
        raise OmrlError(
            f"{order.family.name}: its tasks differ in more than their reward, so 'shared-sac' "
            "cannot serve them. Use the collector 'sac'."
        )
    rounds = collect(SharedAgent(order, settings))
    provenance = {"collector": "shared-sac", **vars(settings)}
    return {q: order.dataset(q, rounds[q], **provenance) for q in GIVES}
