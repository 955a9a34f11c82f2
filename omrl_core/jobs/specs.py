"""What each job is asked to do, as plain values. The pipeline and the Python API both start here.

The pipeline stores a spec in a job's key and runs it on a worker; the API runs it at once.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from omrl_core import names
from omrl_core.collect import orders
from omrl_core.data.dataset import Meta
from omrl_core.envs.metaworld_names import POOLS, UNSEEN
from omrl_core.presets import recipes
from omrl_core.presets.layers import Settings
from omrl_core.presets.tags import Tags
from omrl_core.resolve import checked


def families(environments: Iterable[str]) -> Settings:
    """By the name that a dataset gives it: each family's class, and its name in tables."""
    return {
        name: {"use": names.reference("family", name), "name": names.family(name).name}
        for name in sorted(set(environments))
    }


def families_of(meta: Meta) -> Settings:
    return families(meta.families or [meta.environment] if meta.environment and meta.tasks else [])


def collection(
    environment: str,
    tags: Tags,
    changes: Mapping[str, Any],
    task_seed: int,
    data_seed: int,
    device: str = "cpu",
) -> dict[str, list[tuple[str, Settings]]]:
    """For a dataset and for its reference returns: each quality wanted, and from which run."""
    found: dict[str, list[tuple[str, Settings]]] = defaultdict(list)
    for member, tasks in members(environment, tags, changes).items():
        (family,) = families([member]).values()
        shared = {"use": family["use"], "family": family["name"]}
        shared |= {"task_seed": task_seed, "data_seed": data_seed}
        for role, runs in orders.orders(tags, {**changes, "tasks": tasks}).items():
            found[role] += [
                (quality, shared | order | {"device": device if orders.trains(order) else "cpu"})
                for quality, order in runs
            ]
    return found


def members(environment: str, tags: Tags, changes: Mapping[str, Any]) -> dict[str, int]:
    """How many tasks a dataset has of each family. Only ML10 and ML45 have several families."""
    counts = orders.collection(tags, changes)
    unseen = UNSEEN.get(environment, ())
    every = POOLS.get(environment, [environment])
    return {name: counts["test_tasks" if name in unseen else "tasks"] for name in every}


def adaptation(
    rule: str, tags: Tags, changes: Mapping[str, Any], agent: type, where: str = "rule"
) -> Settings:
    """A rule's recipe, if it can adapt this kind of agent."""
    recipe = recipes.rule(rule, tags, changes, where)
    recipes.check_fit(agent, recipe, where)
    return recipe


def with_behaviours(recipe: Settings, tags: Tags, named: Any, where: str) -> Settings:
    """The rule's recipe, told where to look if it may run the stored policies of its data.

    `named` lists the user's own files. The data holds their checksums, so a job's key covers them.
    """
    closed_loop = recipe["source"] == "shifted" and not recipe["options"].get("open_loop")
    if not (closed_loop and tags.group == "locomotion"):
        return recipe
    named = [] if named in (None, "default") else checked(list[str | Path], named, where)
    # By name, so that other rules' jobs depend on no collector's code.
    stored = {"use": "omrl_core.collect.rerun:behaviours", "named": list(map(str, named))}
    return recipe | {"behaviours": stored}
