"""Settings in layers: each applies when all of its tags do, and later layers win."""

from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import yaml  # type: ignore[import-untyped]

Settings = dict[str, Any]


def read(path: Path) -> Settings:
    return yaml.safe_load(path.read_bytes())


@cache
def builtin(name: str) -> Settings:
    """One of the YAML files beside this module."""
    return read(Path(__file__).with_name(f"{name}.yaml"))


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Settings:
    """`base` with nested `changes`. The value `default` changes nothing."""
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, Mapping):
            old = merged.get(key)
            merged[key] = merge(old if isinstance(old, Mapping) else {}, value)
        elif value != "default":
            merged[key] = value
    return merged


def settle(layers: Mapping[str, Mapping[str, Any]], tags: Collection[str]) -> Settings:
    """The merged layers whose space-separated tags are all in `tags`; `all` always applies."""
    settings: Settings = {}
    for selector, layer in layers.items():
        if set(selector.split()) <= {"all", *tags}:
            settings = merge(settings, layer)
    return settings
