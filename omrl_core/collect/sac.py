"""One independent SAC agent per task, all trained together as one batched network."""

from omrl_core.collect.base import Order, with_options
from omrl_core.collect.sac_agents import Agents, Settings
from omrl_core.collect.sac_run import collect
from omrl_core.data.dataset import Dataset


@with_options(Settings)
def sac(order: Order, settings: Settings) -> dict[str, Dataset]:
    """One run gives three qualities: `expert`, `medium` and `replay`, every episode of the run."""
    rounds = collect(Agents(order, settings))
    provenance = {"collector": "sac", **vars(settings)}
    return {quality: order.dataset(quality, runs, **provenance) for quality, runs in rounds.items()}
