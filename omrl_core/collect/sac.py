"""One independent SAC agent per task, all trained together as one batched network."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from omrl_core.collect.base import Order, collector, with_options
from omrl_core.collect.lookahead import look_ahead
from omrl_core.collect.sac_agents import Agents, Settings
from omrl_core.collect.sac_run import collect, effort
from omrl_core.data.dataset import Dataset
from omrl_core.envs.rollout import Rollout
from omrl_core.resolve import Count
from omrl_core.types import Array


@dataclass(frozen=True, kw_only=True)
class OwnSettings(Settings):
    lookahead: Count = 1  # the n of n-step returns
    scale_rewards: bool = False  # learn values near 0, of a spread near 1, whatever their unit


class OwnAgents(Agents):
    settings: OwnSettings

    def calibrate(self, warm_up: Sequence[Rollout]) -> None:
        """Also find each task's mean and spread of rewards, as values: summed without end."""
        super().calibrate(warm_up)
        if self.settings.scale_rewards:
            rewards = np.concatenate([run.dense for run in warm_up], 1)
            valid = np.concatenate([run.episodes.valid for run in warm_up], 1)
            reach = 1 / max(1 - self.settings.discount, 1 / self.order.family.spec.horizon)
            spread = rewards.std(1, where=valid, keepdims=True)
            self.usual_value = reach * rewards.mean(1, where=valid, keepdims=True)
            self.value_unit = reach * np.where(spread > 1e-6, spread, 1)

    def outcomes(self, order: Order, run: Rollout, after: Array, done: Array) -> list[Array]:
        """Up to `lookahead` steps as one. `done` also carries the later steps' discount."""
        settings, episodes = self.settings, np.arange(len(done))[:, None]
        reached, weight, returns = look_ahead(
            run.dense, done, settings.lookahead, settings.discount
        )
        carried = weight * ~done[episodes, reached]
        if settings.scale_rewards:  # this shifts all values alike, so a fall costs what it did
            shift = self.usual_value * (1 - settings.discount * carried)
            returns = (returns - shift) / self.value_unit
        return [after[episodes, reached], 1 - carried, returns]


@collector("expert", "medium", "mixed", "replay", trains=True, effort=effort)
@with_options(OwnSettings)
def sac(order: Order, settings: OwnSettings) -> dict[str, Dataset]:
    """`replay` is every episode of the training."""
    rounds = collect(OwnAgents(order, settings))
    provenance = {"collector": "sac", **vars(settings)}
    return {quality: order.dataset(quality, runs, **provenance) for quality, runs in rounds.items()}
