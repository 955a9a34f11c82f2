"""Rolling out behaviour policies that were trained once, by the collector `generalist`."""

from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from omrl_core.collect.base import Effort, Options, Order, collector
from omrl_core.collect.behaviour import Behaviour, actor
from omrl_core.collect.review import mean_returns, review_returns
from omrl_core.collect.stages import MIXED, halfway, mixture
from omrl_core.collect.uniform import uniform_round
from omrl_core.data.dataset import Dataset
from omrl_core.envs.base import TaskFamily
from omrl_core.envs.locomotion import Locomotion
from omrl_core.envs.rollout import Rollout
from omrl_core.errors import OmrlError
from omrl_core.files import sha256
from omrl_core.presets.tags import Tags
from omrl_core.resolve import Count
from omrl_core.types import Array

FOLDER = Path(__file__).with_name("policies")


def located(policy: str) -> Path:
    """A shipped policy by its name, or a user's by its path."""
    shipped = {path.stem: path for path in FOLDER.glob("*.safetensors")}
    if not (path := shipped.get(policy, Path(policy).expanduser())).is_file():
        raise OmrlError(
            f"collect.stored.policies: '{policy}' is neither a file nor one of "
            f"{', '.join(sorted(shipped))}. `collect.collector=generalist` trains one."
        )
    return path


def _prepare(tags: Tags, options: Options) -> Options:
    """The files' checksums become options, so that a job's key covers them."""
    if tags.group != "locomotion" or not options["policies"]:
        raise OmrlError(
            f"collect.collector: {tags.family} has no stored policies. Use 'sac' or 'default', "
            "or name files that 'generalist' wrote under collect.stored.policies."
        )
    return options | {"checksums": [sha256(located(name)) for name in options["policies"]]}


def _effort(family: TaskFamily, order: Mapping[str, Any], options: Mapping[str, Any]) -> Effort:
    return Effort((MIXED + 1) * options["probe_episodes"] * (order["quality"] == "medium"))


@collector("expert", "medium", "mixed", version=1, prepare=_prepare, effort=_effort)
def stored(
    order: Order,
    *,
    policies: list[str] | None = None,
    probe_episodes: Count = 2,
    checksums: list[str] | None = None,
) -> dict[str, Dataset]:
    """The tasks take the agents in turn, starting one further on for each data seed."""
    paths = [located(name) for name in policies or ()]
    found = [sha256(path) for path in paths]
    if checksums and found != checksums:
        raise OmrlError("a stored policy has changed since this run was planned. Run it again.")
    agents = [Behaviour.read(path) for path in paths]
    for path, agent in zip(paths, agents, strict=True):
        agent.check_fit(robot(order.family), order.tasks, path)
    rounds = played(order, agents, probe_episodes)
    origins = [
        {"name": path.stem, "sha256": digest, **agent.origin}
        for path, digest, agent in zip(paths, found, agents, strict=True)
    ]
    how: Options = {"collector": "stored", "policies": origins}
    how |= {"probe_episodes": probe_episodes} if order.quality == "medium" else {}
    return {order.quality: order.dataset(order.quality, rounds, **how)}


def robot(family: TaskFamily) -> Locomotion:
    if not isinstance(family, Locomotion):
        raise OmrlError(f"{family.name} is not a locomotion family. Use the collector 'sac'.")
    return family


def played(order: Order, agents: Sequence[Behaviour], probes: int = 1) -> list[Rollout]:
    """Rounds of episodes of the order's quality. Every policy acts stochastically."""
    own = [agents[(task + order.data_seed) % len(agents)] for task in order.task_ids]
    view, stages, done = robot(order.family).view(order.tasks), mixture(order.episodes), count(1)
    sizes = {"medium": order.episodes + MIXED * probes, "mixed": len(stages)}

    def run(stage: int | Array, purpose: str, episode: int) -> Rollout:
        chosen = np.broadcast_to(stage, len(own))
        weights = [agent.checkpoints[i] for agent, i in zip(own, chosen, strict=True)]
        result = order.run(actor(weights, view, order.normal(purpose, episode)), purpose, episode)
        order.progress(next(done) / sizes.get(order.quality, order.episodes))
        return result

    def random(episodes: int) -> Array:
        return mean_returns([uniform_round(order, "probe", i) for i in range(episodes)])

    if order.quality == "mixed":
        return [run(stage, "mixed", i) for i, stage in enumerate(stages)]
    if order.quality == "medium":
        curve = [mean_returns([run(c, "probe", i) for i in range(probes)]) for c in range(MIXED)]
        nearest = halfway(curve, random(probes), curve[-1])
        return [run(nearest, "medium", i) for i in range(order.episodes)]
    expert = [run(-1, "expert", i) for i in range(order.episodes)]
    review_returns(order, mean_returns(expert), random(1), best=mean_returns(expert))
    return expert
