"""From a preset and a user's changes to the collector runs that make a dataset.

Here an order is plain JSON: the arguments of `run_collector` that a preset decides.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from omrl_core import names
from omrl_core.collect.base import Effort, Traits, is_collector
from omrl_core.collect.costs import rolling
from omrl_core.collect.horizon import for_horizon
from omrl_core.collect.stages import mixture
from omrl_core.envs.base import TaskFamily
from omrl_core.errors import OmrlError, unknown
from omrl_core.presets.components import component
from omrl_core.presets.layers import Settings, builtin, merge, settle
from omrl_core.presets.tags import Tags
from omrl_core.resolve import Count, checked, load

COUNTS = ("tasks", "test_tasks", "episodes", "reference_episodes", "shard")


def collection(tags: Tags, changes: Mapping[str, Any], where: str = "collect") -> Settings:
    settings = merge(_preset(tags), changes)
    chosen = names.canonical(settings["collector"])
    valid = [*COUNTS, "collector", *names.BUILT_IN["collector"]]
    # A user's collector has its options under its whole name, or under its short one.
    own = [key for key in settings if key not in valid and _names(key, chosen)]
    for key in settings:
        if key not in valid + own and ":" not in str(key):  # another collector's may stay there
            raise unknown(where, key, {*valid, "preset", names.short(chosen)})
    name = "uniform" if tags.quality == "random" else chosen
    found = traits(names.reference("collector", name, f"{where}.collector"))
    given: Settings = {}
    for key in own if ":" in name else [name]:
        given = merge(given, checked(dict, settings.get(key) or {}, f"{where}.{key}"))
    collector = component("collector", name, given, f"{where}.{name}")
    return {
        **{key: checked(Count, settings[key], f"{where}.{key}") for key in COUNTS},
        "collector": collector | {"options": found.prepare(tags, collector["options"])},
    }


def _names(key: str, collector: str) -> bool:
    return names.canonical(key) in (collector, names.short(collector))


def _preset(tags: Tags) -> Settings:
    layers, words = builtin("collect"), tags.words()
    if tags.group != "custom":
        return settle(layers, words)
    early = {key: layer for key, layer in layers.items() if "smoke" not in key.split()}
    late = {key: layer for key, layer in layers.items() if key not in early}
    return merge(merge(settle(early, words), for_horizon(tags)), settle(late, words))


def traits(use: str) -> Traits:
    """What the collector at `module:object` says of itself."""
    if not is_collector(function := load(use)):
        raise OmrlError(
            f'collect.collector: {use} is not a collector. Put @collector("expert"), from '
            "omrl_core.collect.base, above the function; see docs/families.md."
        )
    return function.traits


def usual_test_tasks(tags: Tags, tasks: int) -> int:
    """How many of `tasks` are held out, at the preset's share."""
    usual = _preset(tags)
    return max(1, round(tasks * (usual["test_tasks"] / usual["tasks"])))


def orders(tags: Tags, changes: Mapping[str, Any]) -> dict[str, list[tuple[str, Settings]]]:
    """For a dataset and for its two reference returns: each quality wanted, and from which run."""
    wanted = {"data": tags.quality, "expert": "expert", "random": "random"}
    tasks, found = collection(tags, changes)["tasks"], {}
    for role, quality in wanted.items():
        recipe = collection(replace(tags, quality=quality), changes)
        said = traits(recipe["collector"]["use"])
        if quality not in said.gives and role == "data":
            raise OmrlError(
                f"collect.collector: '{names.short(recipe['collector']['use'])}' gives only "
                f"{', '.join(said.gives)} data, not {quality} data of {tags.family}. "
                "Use 'sac' or 'default'."
            )
        if quality not in said.gives:  # the usual expert then gives scores their scale
            own = names.canonical(changes["collector"])
            rest = {k: v for k, v in changes.items() if k != "collector" and not _names(k, own)}
            recipe = collection(replace(tags, quality=quality), rest)
            said = traits(recipe["collector"]["use"])
        shard = tasks if said.all_tasks else recipe["shard"]
        count = recipe["reference_episodes" if role == "random" else "episodes"]
        run = {"collector": recipe["collector"], "tasks": tasks, "episodes": count}
        run |= {} if said.trains else {"quality": quality}
        found[role] = [
            (quality, run | {"start": start, "stop": min(start + shard, tasks)})
            for start in range(0, tasks, shard)
        ]
    return found


def version(tags: Tags, changes: Mapping[str, Any]) -> int:
    """The N of the dataset's id. Another expert makes another dataset, for it scales the scores."""
    runs = (parts[0][1] for parts in orders(tags, changes).values())
    return max(traits(run["collector"]["use"]).version for run in runs)


def trains(order: Mapping[str, Any]) -> bool:
    return traits(order["collector"]["use"]).trains


def files(order: Mapping[str, Any]) -> tuple[str, ...]:
    """What the run writes beside its datasets."""
    return tuple(traits(order["collector"]["use"]).files)


def episodes(family: TaskFamily, order: Mapping[str, Any], quality: str) -> int:
    """How many the run keeps of this quality, in each task."""
    if quality == "replay":
        return _effort(family, order).replay or order["episodes"]
    return len(mixture(order["episodes"])) if quality == "mixed" else order["episodes"]


def seconds(family: TaskFamily, order: Mapping[str, Any]) -> float:
    """A rough cost on one core."""
    effort, tasks = _effort(family, order), order["stop"] - order["start"]
    return effort.seconds + rolling(family, tasks, order["episodes"] + effort.episodes)


def _effort(family: TaskFamily, order: Mapping[str, Any]) -> Effort:
    collector = order["collector"]
    return traits(collector["use"]).effort(family, order, collector["options"])
