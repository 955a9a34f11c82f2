"""Online adaptation that believes everything it collects."""

from typing import Literal

import torch
from torch import Tensor

from omrl_core.adapt.stages import initial_stage
from omrl_core.adapt.trial import Trial
from omrl_core.agents.latent import LatentAgent
from omrl_core.methods.gcc.rule import diverse
from omrl_core.resolve import Count
from omrl_core.types import Context, Episodes


def everything(
    agent: LatentAgent,
    trial: Trial,
    *,
    initial: Count | None = None,
    prior: Literal["zero", "empirical"] = "zero",
    candidates: Count = 5,
) -> Tensor:
    """FOCAL's online protocol. With the `empirical` prior it is GCC without the filter."""
    tried: list[Tensor] = []
    for _ in range(initial_stage(trial.budget, initial)):
        if prior == "zero":
            tried.append(torch.zeros(trial.tasks, agent.latent))
        else:
            tried.append(diverse(agent.prior((candidates, trial.tasks), trial.rng), tried))
    return follow(agent, trial, [trial.rollout(z) for z in tried], explore=False)


def follow(agent: LatentAgent, trial: Trial, rounds: list[Episodes], explore: bool) -> Tensor:
    """Spend the rest of the budget acting on the embedding of all episodes so far."""
    z = agent.infer(Context.of(rounds), trial.rng)
    while trial.remaining:
        rounds.append(trial.rollout(z, explore))
        z = agent.infer(Context.of(rounds), trial.rng)
    return z
