"""The task families that a spec names, and their tasks."""

from collections.abc import Mapping
from typing import Any

from omrl_core.data import tasks
from omrl_core.data.dataset import Meta
from omrl_core.envs.base import TaskFamily
from omrl_core.resolve import load


def of_tasks(meta: Meta, spec: Mapping[str, Any]) -> list[TaskFamily]:
    """Each task's family. `spec` comes from `specs.families`."""
    built = {environment: load(one["use"])(one["name"]) for environment, one in spec.items()}
    return [built[task.family] for task in tasks.of(meta)]
