"""Adapting agents to one set of tasks."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from omrl_core.adapt.evaluate import evaluate
from omrl_core.adapt.trial import Outcome
from omrl_core.agents.base import Agent
from omrl_core.data.dataset import Dataset, Meta
from omrl_core.envs import pool
from omrl_core.jobs.families import of_tasks
from omrl_core.resolve import load

# Whose data a rule's context comes from, by the rule's source. Other rules are given none.
CONTEXT = {"offline": "own", "shifted": "train"}


class Arena:
    """The environments of some tasks, built once for any number of agents."""

    def __init__(self, meta: Meta, families: Mapping[str, Any]) -> None:
        self.meta, self.families = meta, of_tasks(meta, families)
        self.env = pool.make(self.families, meta.tasks or [])

    def adapt(
        self,
        agent: Agent,
        recipe: Mapping[str, Any],
        seed: int,
        data: Dataset | None = None,
        progress: Callable[[float], None] = lambda fraction: None,
    ) -> Outcome:
        """`recipe` comes from `specs.adaptation`, and perhaps `specs.with_behaviours`."""
        behaviours = None
        if stored := recipe.get("behaviours"):
            behaviours = load(stored["use"])(data, self.families[0], stored["named"])
        described = np.array(self.meta.described)
        vectors = described if len(set(self.families)) > 1 else np.array(self.meta.tasks)
        return evaluate(
            agent, self.env, vectors, recipe, seed, data, progress, described, behaviours
        )
