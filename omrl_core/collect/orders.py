"""From a preset and a user's changes to the collector runs that make a dataset."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from omrl_core import names
from omrl_core.errors import OmrlError, unknown
from omrl_core.presets.components import component
from omrl_core.presets.layers import Settings, builtin, merge, settle
from omrl_core.presets.tags import Tags
from omrl_core.resolve import Count, checked

GIVES = {
    "scripted": ["expert", "medium"],
    "shared-sac": ["expert", "medium"],
    "generalist": ["expert"],
    "uniform": ["random"],
}


def collection(tags: Tags, changes: Mapping[str, Any], where: str = "collect") -> Settings:
    settings = merge(settle(builtin("collect"), tags.words()), changes)
    counts = ("tasks", "test_tasks", "episodes", "reference_episodes", "shard")
    for key in settings:
        if key not in (valid := [*counts, "collector", *names.BUILT_IN["collector"]]):
            raise unknown(where, key, valid)
    name = "uniform" if tags.quality == "random" else names.canonical(settings["collector"])
    names.reference("collector", name, f"{where}.collector")
    return {
        **{key: checked(Count, settings[key], f"{where}.{key}") for key in counts},
        "collector": component("collector", name, settings.get(name, {}), f"{where}.{name}"),
    }


def usual_test_tasks(tags: Tags, tasks: int) -> int:
    """How many of `tasks` are held out, at the preset's share."""
    usual = settle(builtin("collect"), tags.words())
    return max(1, round(tasks * (usual["test_tasks"] / usual["tasks"])))


def orders(tags: Tags, changes: Mapping[str, Any]) -> dict[str, list[tuple[str, Settings]]]:
    """For a dataset and for its two reference returns: each quality wanted, and from which run."""
    wanted = {"data": tags.quality, "expert": "expert", "random": "random"}
    sizes, found = collection(tags, changes), {}
    for role, quality in wanted.items():
        recipe = collection(replace(tags, quality=quality), changes)
        collector, tasks = recipe["collector"], sizes["tasks"]
        kind = names.short(collector["use"])
        if quality not in GIVES.get(kind, names.QUALITIES) or (
            kind == "scripted" and tags.group != "metaworld"
        ):
            only = "Meta-World's " * (kind == "scripted") + " and ".join(GIVES[kind])
            raise OmrlError(
                f"collect.collector: '{kind}' gives only {only} data, not {quality} data of "
                f"{tags.family}. Use 'sac' or 'default'."
            )
        shard = (
            tasks if kind in ("shared-sac", "generalist") else recipe["shard"]
        )  # one agent serves all tasks
        episodes = recipe["reference_episodes" if role == "random" else "episodes"]
        run = {"collector": collector, "tasks": tasks, "episodes": episodes}
        found[role] = [
            (quality, run | {"start": start, "stop": min(start + shard, tasks)})
            for start in range(0, tasks, shard)
        ]
    return found
