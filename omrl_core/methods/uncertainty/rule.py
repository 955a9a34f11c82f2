"""GCC's section 5.1 baseline: keep the episodes that a model ensemble finds familiar."""

from typing import Literal

import numpy as np
from torch import Tensor

from omrl_core.adapt.stages import initial_stage
from omrl_core.adapt.trial import Trial
from omrl_core.methods.gcc.rule import diverse
from omrl_core.methods.uncertainty.agent import EnsembleAgent
from omrl_core.resolve import Count
from omrl_core.types import Array, Context, Episodes


def uncertainty(
    agent: EnsembleAgent,
    trial: Trial,
    *,
    measure: Literal["variance", "error"] = "variance",
    initial: Count | None = None,
    candidates: Count = 5,
) -> Tensor:
    rounds: list[Episodes] = []
    tried: list[Tensor] = []

    def attempt(z: Tensor) -> Array:
        tried.append(z)
        rounds.append(trial.rollout(z))
        values = agent.uncertainty(rounds[-1], z, measure)
        trial.note_uncertainty(values)
        return values

    count, shape = initial_stage(trial.budget, initial), (candidates, trial.tasks)
    first = [attempt(diverse(agent.prior(shape, trial.rng), tried)) for _ in range(count)]
    # The most familiar episode starts the context, and sets the threshold for all later ones.
    kept, threshold = np.arange(count) == np.argmin(first, 0)[:, None], np.min(first, 0)
    z = agent.infer(Context.of(rounds, kept), trial.rng)
    while trial.remaining:
        kept = np.column_stack([kept, attempt(z) < threshold])
        z = agent.infer(Context.of(rounds, kept), trial.rng)
    return z
