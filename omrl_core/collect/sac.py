"""One independent SAC agent per task, all trained together as one batched network."""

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


class OwnAgents(Agents):
    settings: OwnSettings

    def outcomes(self, order: Order, run: Rollout, after: Array, done: Array) -> list[Array]:
        """Up to `lookahead` steps as one. `done` also carries the later steps' discount."""
        settings, episodes = self.settings, np.arange(len(done))[:, None]
        reached, weight, returns = look_ahead(
            run.dense, done, settings.lookahead, settings.discount
        )
        return [after[episodes, reached], 1 - weight * ~done[episodes, reached], returns]


@collector("expert", "medium", "mixed", "replay", trains=True, effort=effort)
@with_options(OwnSettings)
def sac(order: Order, settings: OwnSettings) -> dict[str, Dataset]:
    """`replay` is every episode of the training."""
    rounds = collect(OwnAgents(order, settings))
    provenance = {"collector": "sac", **vars(settings)}
    return {quality: order.dataset(quality, runs, **provenance) for quality, runs in rounds.items()}
