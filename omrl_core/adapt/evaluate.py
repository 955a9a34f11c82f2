"""Running a rule against the harness."""

from collections.abc import Callable, Mapping
from typing import Any

from omrl_core.adapt.trial import Outcome, Trial, source_of
from omrl_core.agents.base import Agent
from omrl_core.compute.seeding import seeded
from omrl_core.data.dataset import Dataset
from omrl_core.envs.base import BatchEnv
from omrl_core.resolve import load
from omrl_core.types import Array, Behaviours


def evaluate(
    agent: Agent,
    env: BatchEnv,
    tasks: Array,
    recipe: Mapping[str, Any],
    seed: int,
    data: Dataset | None = None,
    progress: Callable[[float], None] = lambda fraction: None,
    described: Array | None = None,
    behaviours: Behaviours | None = None,
) -> Outcome:
    """Adapt to the `tasks` that `env` runs. `recipe` comes from `presets.recipes.rule`.

    `described` is `TaskFamily.describe(tasks)`, for the oracle.
    """
    rule = load(recipe["use"])
    source, episodes = source_of(rule), recipe["episodes"]
    trial = Trial(agent, env, tasks, source, episodes, seed, data, progress, described, behaviours)
    with seeded(seed, "evaluation"):
        return trial.finish(rule(agent, trial, **recipe["options"]))
