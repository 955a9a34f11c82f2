"""Adaptation from a context that the agent did not collect."""

from typing import Any, Literal

from omrl_core.adapt.trial import Trial, uses
from omrl_core.agents.base import AdaptiveAgent
from omrl_core.resolve import Count
from omrl_core.types import Context


@uses("offline")
def offline(
    agent: AdaptiveAgent,
    trial: Trial,
    *,
    context: Literal["transitions", "trajectory"] = "transitions",
    transitions: Count | None = None,  # None: the horizon
) -> Any:
    """From the test task's dataset: random transitions (GCC) or one trajectory (RETRO)."""
    size = None if context == "trajectory" else transitions or trial.spec.horizon
    return agent.infer(trial.offline(size), trial.rng)


@uses("shifted")
def shifted(agent: AdaptiveAgent, trial: Trial, *, open_loop: bool = False) -> Any:
    """From one episode in the test task that behaves as a training task's data policy did."""
    return agent.infer(Context.of([trial.foreign_episode(open_loop)]), trial.rng)
