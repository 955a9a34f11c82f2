"""Greedy context-based data distribution correction: Algorithm 1 of the GCC paper."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from omrl_core.adapt.stages import initial_stage
from omrl_core.adapt.trial import Trial
from omrl_core.agents.latent import LatentAgent
from omrl_core.resolve import Count, Weight
from omrl_core.types import Array, Context, Episodes


def diverse(candidates: Tensor, tried: Sequence[Tensor]) -> Tensor:
    """Equation 7: of candidates [n, T, Z], the one farthest from its nearest tried z."""
    if not tried:
        return candidates[0]
    nearest = (candidates[:, None] - torch.stack(list(tried))).norm(dim=-1).amin(1)
    return candidates[nearest.argmax(0), torch.arange(candidates.shape[1])]


def gcc(
    agent: LatentAgent,
    trial: Trial,
    *,
    initial: Count | None = None,  # n₀ᶻ; None: half of all episodes
    candidates: Count = 5,  # n_z̃
    episodes_per_hypothesis: Count = 1,  # n_e
    spread: Weight = 0.0,
    rollback: bool = False,
) -> Tensor:
    """The encoder is deterministic, so the posterior is the prior shrunk to `spread` of its size
    and centred on the context's embedding. `rollback` is the authors' code: a rejection returns
    to the belief held before the best episode."""
    rounds: list[Episodes] = []
    tried: list[Tensor] = []

    def attempt(z: Tensor) -> Array:
        """Equation 8."""
        tried.append(z)
        rounds.extend(trial.rollout(z) for _ in range(episodes_per_hypothesis))
        return np.mean([one.returns for one in rounds[-episodes_per_hypothesis:]], 0)

    def from_prior() -> Tensor:
        return agent.prior((candidates, trial.tasks), trial.rng)

    def posterior(kept: Array) -> Tensor:
        context = Context.of(rounds, kept.repeat(episodes_per_hypothesis, 1))
        return agent.infer(context, trial.rng)

    # Lines 5 and 6: the initial stage keeps the best of some diverse hypotheses.
    count = initial_stage(trial.budget, initial, episodes_per_hypothesis)
    returns = np.stack([attempt(diverse(from_prior(), tried)) for _ in range(count)], 1)
    kept = np.arange(count) == returns.argmax(1)[:, None]
    best_return, best_z = returns.max(1), torch.stack(tried, 1)[kept]
    belief = posterior(kept)

    # Lines 7 to 9: an episode joins the context only if it beats the best so far.
    while trial.remaining >= episodes_per_hypothesis:
        z = diverse(belief + spread * (from_prior() - agent.embeddings[0].mean(0)), tried)
        value = attempt(z)
        better = value > best_return
        kept = np.column_stack([kept, better])
        best_return, best_z = np.maximum(value, best_return), per_task(better, z, best_z)
        belief = per_task(better, posterior(kept), best_z if rollback else belief)
    return best_z  # line 10


def per_task(chosen: Array, first: Tensor, second: Tensor) -> Tensor:
    """[T, Z]: `first` in the chosen tasks, and `second` in the others."""
    return torch.where(torch.from_numpy(chosen)[:, None], first, second)
