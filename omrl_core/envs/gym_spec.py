"""Gymnasium's description of a family's environment, without importing Gymnasium."""

from typing import Any

from omrl_core import names

ENTRY_POINT = "omrl_core.envs.gym:TaskEnv"


def env_id(family: str) -> str:
    return f"omrl/{names.short(family)}-v0"


def fields(family: str, tasks: list[list[float]] | None, horizon: int) -> dict[str, Any]:
    """What `EnvSpec.to_json` writes. `family` is a name or a `module:object`."""
    return {
        "id": env_id(family),
        "entry_point": ENTRY_POINT,
        "reward_threshold": None,
        "nondeterministic": False,
        "max_episode_steps": horizon,
        "order_enforce": True,
        "disable_env_checker": False,
        "kwargs": {"family": family, "tasks": tasks, "task": 0},
        "additional_wrappers": [],
        "vector_entry_point": None,
    }
