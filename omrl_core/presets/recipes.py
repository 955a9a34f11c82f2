"""From names, a preset and a user's changes to recipes: complete, checked, plain-JSON settings.

A recipe names each component as `{"use": "module:object", "options": {...}}`.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from omrl_core import names
from omrl_core.adapt.stages import initial_stage
from omrl_core.adapt.trial import source_of
from omrl_core.agents.base import Agent
from omrl_core.agents.encoder import Encoder, MlpEncoder
from omrl_core.backbones.base import Backbone
from omrl_core.compute.policy import Policy
from omrl_core.compute.replay import Execution
from omrl_core.errors import OmrlError, unknown
from omrl_core.learners.base import CriticReward, Learner, allows, critic_reward
from omrl_core.objectives.base import Objective
from omrl_core.presets import catalogue
from omrl_core.presets.components import component
from omrl_core.presets.costs import seconds as seconds
from omrl_core.presets.layers import Settings, builtin, merge, settle
from omrl_core.presets.tags import Tags
from omrl_core.resolve import Count, Natural, Weight, checked, load, options, parameters

FLAGS: Settings = {  # the options that every learner takes
    "normalise": bool | Literal["obs"],
    "dense_critic": bool,
    "return_weight": Weight,
    "label_noise": Weight,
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
    return Traits(
        kind.produces, allows(recipe, "batch"), critic_reward(recipe), kind.needs_tasks, steps
    )


def learners() -> list[str]:
    """The names that a learner can be based on."""
    return [name for name in catalogue.learner_layers() if name not in ("any", "policy", "smoke")]


def learner(name: str, tags: Tags, changes: Mapping[str, Any], where: str = "learner") -> Settings:
    """`name` is a built-in learner's, a `module:object`, or any if `changes` says what it is."""
    changes = merge({"learner": name} if ":" in name else {}, _spelt_out(changes, where))
    base = _base(name, changes, where)
    changes.pop("base", None)
    settings = merge(_inherited(base, tags), changes)

    recipe = {key: checked(t, settings.pop(key), f"{where}.{key}") for key, t in FLAGS.items()}
    use = _learner_class(settings.pop("learner"), where)
    takes, parts = _parts_taken(use), {}
    if "policy" in takes:
        parts["policy"] = options(Policy, _section(settings, "policy", where), f"{where}.policy")
    if "encoder" in takes:
        given = _section(settings, "encoder", where)
        parts["encoder"] = _encoder(given, changes.get("encoder", {}), f"{where}.encoder")
    if "objectives" in takes:
        parts["objectives"] = _objectives(settings.pop("objectives", {}), f"{where}.objectives")
    if "backbone" in takes:
        parts["backbone"] = _backbone(settings, where)
    sections = [*parts, *(catalogue.built_in("backbone") if "backbone" in parts else ())]
    own = options(load(use), _meant_for(load(use), settings, changes), where, sections)
    recipe |= {"use": use, "options": own | parts}
    if recipe["execution"] == "auto" and not allows(recipe, "replay"):
        recipe["execution"] = "eager"
    return _storable(_shrunk(recipe, changes) if tags.smoke else recipe, where)


def rule(name: str, tags: Tags, changes: Mapping[str, Any], where: str = "rule") -> Settings:
    """`changes` holds the rule's options, and perhaps `episodes`."""
    layers, name = catalogue.rule_settings(tags.words()), names.canonical(name)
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
    first, *_ = parameters(load(catalogue.reference("rule", rule_name))).values()
    return first.annotation in (first.empty, Any) or issubclass(agent, first.annotation)


def check_fit(agent: type, rule_recipe: Mapping[str, Any], where: str) -> None:
    if not fits(agent, rule_recipe["use"]):
        fitting = [name for name in catalogue.built_in("rule") if fits(agent, name)]
        raise OmrlError(
            f"{where}: the rule {names.short(rule_recipe['use'])} cannot adapt this learner's "
            f"{agent.__name__}. Rules that can: {', '.join(fitting)}."
        )


def _base(name: str, changes: Mapping[str, Any], where: str) -> str:
    """The preset that a learner starts from. A user's class gets the least that it needs."""
    base = names.canonical(changes.get("base", name))
    if base in learners():
        return base
    if "base" in changes or "learner" not in changes:
        raise unknown(where if where == "learner" else f"{where}.base", base, learners())
    takes = _parts_taken(_learner_class(changes["learner"], where))
    return "context" if "objectives" in takes else "policy" if "backbone" in takes else "any"


def _learner_class(name: str, where: str) -> str:
    use = catalogue.reference("learner", name, f"{where}.learner")
    agent = getattr(_subclass(use, Learner, f"{where}.learner"), "produces", None)
    if not (isinstance(agent, type) and issubclass(agent, Agent)):
        raise OmrlError(f"{where}.learner: {use} must name its agent's class as `produces`.")
    return use


def _subclass(use: str, base: type, where: str) -> type:
    if not (isinstance(kind := load(use), type) and issubclass(kind, base)):
        raise OmrlError(f"{where}: {use} must subclass {base.__module__}.{base.__name__}.")
    return kind


def _parts_taken(use: str) -> set[str]:
    """A parameter with a default is an option, whatever its name."""
    return {name for name, p in parameters(load(use)).items() if p.default is p.empty}


def _meant_for(kind: type, settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """Without the preset's options that a user's class does not take. The user's own all stay."""
    if kind.__module__.startswith("omrl_core.") and not {"learner", "use"} & changes.keys():
        return settings
    return {k: v for k, v in settings.items() if k in changes or k in parameters(kind)}


def _encoder(settings: Settings, changes: Mapping[str, Any], where: str) -> Settings:
    if "use" not in settings:
        return options(MlpEncoder, settings, where)
    use = checked(str, settings.pop("use"), f"{where}.use")
    kind = _subclass(use, Encoder, f"{where}.use")
    return {"use": use, **options(kind, _meant_for(kind, settings, changes), where)}


def _backbone(settings: Settings, where: str) -> Settings:
    chosen = names.canonical(settings.pop("backbone", "brac"))
    use = catalogue.reference("backbone", chosen, f"{where}.backbone")
    _subclass(use, Backbone, f"{where}.backbone")
    parts = {  # typos in the options of unused ones stop too
        name: component("backbone", name, _section(settings, name, where), f"{where}.{name}")
        for name in dict.fromkeys([chosen, *catalogue.built_in("backbone")])
    }
    return parts[chosen]


def _storable(recipe: Settings, where: str) -> Settings:
    try:
        json.dumps(recipe)
    except TypeError as error:
        raise OmrlError(
            f"{where}: {error}. Options and their defaults are numbers, text, lists and dicts."
        ) from None
    return recipe


def _inherited(name: str, tags: Tags) -> Settings:
    layers = dict(catalogue.learner_layers()[name])
    base, follows = layers.pop("base", None), layers.pop("follows", None)
    without = layers.pop("without", ())
    if follows and tags.preset == "paper":
        tags = replace(tags, protocol=follows)
    own = settle({key: _spelt_out(layer, name) for key, layer in layers.items()}, tags.words())
    inherited = _inherited(base, tags) if base else {}
    return merge({key: value for key, value in inherited.items() if key not in without}, own)


def _spelt_out(settings: Mapping[str, Any], where: str) -> Settings:
    """With a bare encoder turned into `{use: ...}`, and each bare weight into `{weight: ...}`."""
    if isinstance(encoder := settings.get("encoder"), str) and ":" in encoder:
        settings = {**settings, "encoder": {"use": encoder}}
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
        catalogue.reference("objective", name, where)
        part = component("objective", name, own, f"{where}.{name}")
        _subclass(part["use"], Objective, where)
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
        elif key in limits and type(value) is int and changes.get(key, "default") == "default":
            shrunk[key] = min(value, limits[key])
    return shrunk
