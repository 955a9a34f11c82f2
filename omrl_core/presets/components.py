"""A component in a recipe: `{"use": "module:object", "options": {...}}`."""

from collections.abc import Mapping
from typing import Any

from omrl_core.presets import catalogue
from omrl_core.presets.layers import Settings
from omrl_core.resolve import checked, load, options


def component(kind: str, name: str, given: Mapping[str, Any], where: str) -> Settings:
    use = catalogue.reference(kind, name, where)
    return {"use": use, "options": options(load(use), checked(dict, given, where), where)}
