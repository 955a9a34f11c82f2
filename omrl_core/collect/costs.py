"""Rough costs on one core. They order the work and scale progress bars."""

from collections.abc import Mapping
from typing import Any

from omrl_core.envs.base import TaskFamily

FLOPS = 75e9
UPDATE_OVERHEAD = 1.5e-3  # seconds that an update spends outside its matrix products
STEP_SECONDS = {"point": 5e-6, "locomotion": 1.5e-4, "metaworld": 2.5e-4, "custom": 4e-5}
START_SECONDS = {"metaworld": 0.05}  # to build one environment


def rolling(family: TaskFamily, tasks: int, episodes: float) -> float:
    """Of this many episodes in each task."""
    step = STEP_SECONDS.get(family.group, STEP_SECONDS["custom"])
    start = tasks * START_SECONDS.get(family.group, 0)
    return 0.1 + start + episodes * family.spec.horizon * (tasks * step + 1e-4)


def updating(family: TaskFamily, agents: int, updates: int, options: Mapping[str, Any]) -> float:
    """Of SAC's updates, for agents that are trained together."""
    width, spec = options["width"], family.spec
    weights = (spec.obs + spec.act + 8) * width + (options.get("depth", 2) - 1) * width**2
    return updates * (UPDATE_OVERHEAD + agents * options["batch"] * 34 * weights / FLOPS)
