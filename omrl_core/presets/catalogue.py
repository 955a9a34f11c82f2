"""The built-in components and presets, gathered from the methods' folders without importing any."""

from collections.abc import Collection
from functools import cache
from pathlib import Path

from omrl_core import names
from omrl_core.errors import OmrlError, unknown
from omrl_core.presets.layers import Settings, builtin, merge, read, settle

METHODS = Path(__file__).parents[1] / "methods"


@cache
def methods() -> dict[str, Settings]:
    """Each folder's presets.yaml."""
    return {path.parent.name: read(path) for path in sorted(METHODS.glob("*/presets.yaml"))}


def built_in(kind: str) -> dict[str, str]:
    """The `module:object` of each short name of this kind."""
    shared = names.BUILT_IN.get(kind) or builtin("names").get(kind, {})
    found = {name: f"omrl_core.{place}" for name, place in shared.items()}
    for folder, presets in methods().items():
        own = presets.get("names", {}).get(kind, {})
        _add(found, {name: f"omrl_core.methods.{folder}.{at}" for name, at in own.items()}, folder)
    return found


def reference(kind: str, name: str, where: str | None = None) -> str:
    """The `module:object` that a name of this kind stands for."""
    name, known = names.canonical(name), built_in(kind)
    if ":" not in name and name not in known:
        raise unknown(where or kind, name, known)
    return known.get(name, name)


def learner_layers() -> dict[str, Settings]:
    found = dict(builtin("learners"))
    for folder, presets in methods().items():
        _add(found, presets.get("learners", {}), folder)
    return found


def rule_settings(tags: Collection[str]) -> Settings:
    settings = settle(builtin("rules"), tags)
    for presets in methods().values():
        settings = merge(settings, settle(presets.get("rules", {}), tags))
    return settings


def _add(found: Settings, own: Settings, folder: str) -> None:
    if taken := sorted(found.keys() & own.keys()):
        raise OmrlError(
            f"methods/{folder}/presets.yaml: the name '{taken[0]}' is taken. Rename it."
        )
    found |= own
