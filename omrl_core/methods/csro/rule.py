"""CSRO's non-prior context collection."""

from torch import Tensor

from omrl_core.adapt.stages import initial_stage
from omrl_core.adapt.trial import Trial
from omrl_core.agents.latent import LatentAgent
from omrl_core.methods.focal.rule import follow
from omrl_core.resolve import Count
from omrl_core.types import Array


def random_exploration(agent: LatentAgent, trial: Trial, *, initial: Count | None = None) -> Tensor:
    """Uniform actions, then the stochastic policy."""

    def uniform(obs: Array, reward: Array) -> Array:
        return trial.rng.uniform(-1, 1, (trial.tasks, trial.spec.act))

    rounds = [trial.run(uniform) for _ in range(initial_stage(trial.budget, initial))]
    return follow(agent, trial, rounds, explore=True)
