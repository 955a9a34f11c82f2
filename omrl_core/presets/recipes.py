"""From names, a preset and a user's changes to recipes: complete, checked, plain-JSON settings.

A recipe names each component as `{"use": "module:object", "options": {...}}`.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from omrl_core import names
from omrl_core.adapt.stages import initial_stage
from omrl_core.adapt.trial import source_of
from omrl_core.agents.encoder import Encoder
from omrl_core.compute.policy import Policy
from omrl_core.compute.replay import Execution
from omrl_core.errors import OmrlError, unknown
from omrl_core.learners.base import CriticReward, critic_reward
from omrl_core.objectives.base import Objective
from omrl_core.presets.components import component
from omrl_core.presets.costs import seconds as seconds
from omrl_core.presets.layers import Settings, builtin, merge, settle
from omrl_core.presets.tags import Tags
from omrl_core.resolve import Count, Natural, Weight, checked, load, options, parameters, references

FLAGS: Settings = {  # the options that every learner takes
    "normalise": bool,
    "dense_critic": bool,
    "bfloat16": bool,
    "execution": Execution,
    "snapshots": Natural,
}


class Traits(NamedTuple):
    """What a scheduler must know of a learner's recipe."""

    agent: type
    batched: bool  # seeds may train as one network
    critic_reward: CriticReward
    needs_tasks: bool  # it reads the tasks' parameters
    steps: int | None


def traits(recipe: Mapping[str, Any]) -> Traits:
    kind, steps = load(recipe["use"]), recipe["options"].get("steps")
    return Traits(kind.produces, True, critic_reward(recipe), kind.needs_tasks, steps)


def learners() -> list[str]:
    """The names that a learner can be based on."""
    return [name for name in builtin("learners") if name not in ("any", "policy", "smoke")]


def learner(name: str, tags: Tags, changes: Mapping[str, Any], where: str = "learner") -> Settings:
    changes = dict(changes)
    base = names.canonical(changes.pop("base", name))
    if base not in learners():
        raise unknown(where if where == "learner" else f"{where}.base", base, learners())
    settings = merge(_inherited(base, tags), _spelt_out(changes, where))

    recipe = {key: checked(t, settings.pop(key), f"{where}.{key}") for key, t in FLAGS.items()}
    use = names.reference("learner", settings.pop("learner"), f"{where}.learner")
    takes, parts = parameters(load(use)), {}
    if "policy" in takes:
        parts["policy"] = options(Policy, _section(settings, "policy", where), f"{where}.policy")
    if "encoder" in takes:
        given = _section(settings, "encoder", where)
        parts["encoder"] = options(Encoder, given, f"{where}.encoder")
    if "objectives" in takes:
        parts["objectives"] = _objectives(settings.pop("objectives"), f"{where}.objectives")
    if "backbone" in takes:
        chosen = names.canonical(settings.pop("backbone"))
        names.reference("backbone", chosen, f"{where}.backbone")
        for backbone in {chosen, *names.BUILT_IN["backbone"]}:  # typos in unused ones stop too
            given = _section(settings, backbone, where)
            part = component("backbone", backbone, given, f"{where}.{backbone}")
            if backbone == chosen:
                parts["backbone"] = part
    sections = [*parts, *(names.BUILT_IN["backbone"] if "backbone" in parts else ())]
    recipe |= {"use": use, "options": options(load(use), settings, where, sections) | parts}
    # A recording would freeze any Python state in a user's component, so it has to be asked for.
    built_in = all(module.startswith("omrl_core.") for module in references(recipe))
    if recipe["execution"] == "auto" and not built_in:
        recipe["execution"] = "eager"
    return _shrunk(recipe, changes) if tags.smoke else recipe


def rule(name: str, tags: Tags, changes: Mapping[str, Any], where: str = "rule") -> Settings:
    """`changes` holds the rule's options, and perhaps `episodes`."""
    layers, name = settle(builtin("rules"), tags.words()), names.canonical(name)
    settings = merge({"episodes": layers["episodes"], **layers.get(name, {})}, changes)
    episodes = checked(Count, settings.pop("episodes"), f"{where}.episodes")
    recipe = component("rule", name, settings, where)
    source, given = source_of(load(recipe["use"])), recipe["options"]
    if "initial" in given:
        try:
            initial_stage(episodes - 1, given["initial"], given.get("episodes_per_hypothesis", 1))
        except OmrlError as error:
            raise OmrlError(f"{where}.{error}") from None
    return recipe | {"source": source, "episodes": episodes if source == "online" else 1}


def fits(agent: type, rule_name: str) -> bool:
    """Whether the rule's first parameter is unannotated, or annotated with this kind of agent."""
    first, *_ = parameters(load(names.reference("rule", rule_name))).values()
    return first.annotation in (first.empty, Any) or issubclass(agent, first.annotation)


def check_fit(agent: type, rule_recipe: Mapping[str, Any], where: str) -> None:
    if not fits(agent, rule_recipe["use"]):
        fitting = [name for name in names.BUILT_IN["rule"] if fits(agent, name)]
        raise OmrlError(
            f"{where}: the rule {names.short(rule_recipe['use'])} cannot adapt this learner's "
            f"{agent.__name__}. Rules that can: {', '.join(fitting)}."
        )


def _inherited(name: str, tags: Tags) -> Settings:
    layers = dict(builtin("learners")[name])
    base, follows = layers.pop("base", None), layers.pop("follows", None)
    if follows and tags.preset == "paper":
        tags = replace(tags, protocol=follows)
    own = settle({key: _spelt_out(layer, name) for key, layer in layers.items()}, tags.words())
    return merge(_inherited(base, tags), own) if base else own


def _spelt_out(settings: Mapping[str, Any], where: str) -> Settings:
    """With each objective given as a bare weight turned into `{weight: ...}`."""
    if "objectives" not in settings:
        return dict(settings)
    given = checked(dict, settings["objectives"], f"{where}.objectives").items()
    spelt = {names.canonical(k): v if isinstance(v, Mapping) else {"weight": v} for k, v in given}
    return {**settings, "objectives": spelt}


def _section(settings: Settings, key: str, where: str) -> Settings:
    return checked(dict, settings.pop(key, {}), f"{where}.{key}")


def _objectives(given: Mapping[str, Settings], where: str) -> Settings:
    parts = {}
    for name, settings in given.items():
        own = dict(settings)
        weight = checked(Weight, own.pop("weight", 1), f"{where}.{name}.weight")
        names.reference("objective", name, where)
        part = component("objective", name, own, f"{where}.{name}")
        if not (isinstance(kind := load(part["use"]), type) and issubclass(kind, Objective)):
            raise OmrlError(f"{where}: {name} must subclass omrl_core.objectives.base.Objective.")
        if weight:
            parts[names.short(name)] = part | {"weight": weight}
    if not parts:
        raise OmrlError(f"{where}: give at least one objective a weight above 0.")
    return dict(sorted(parts.items()))


def _shrunk(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> Settings:
    """At toy size, but for options that the user set at the top level."""
    limits, shrunk = builtin("learners")["smoke"], dict(settings)
    for key, value in settings.items():
        if isinstance(value, Mapping):
            shrunk[key] = _shrunk(value, changes)
        elif key in limits and value and changes.get(key, "default") == "default":
            shrunk[key] = min(value, limits[key])
    return shrunk
