"""MACAW with online context, following MAML's protocol."""

from omrl_core.adapt.stages import initial_stage
from omrl_core.adapt.trial import Trial
from omrl_core.methods.macaw.agent import GradientAgent, Weights
from omrl_core.resolve import Count
from omrl_core.types import Context


def maml(agent: GradientAgent, trial: Trial, *, initial: Count | None = None) -> Weights:
    """Explore with the noisy policy; each inner step starts again from the meta-parameters."""
    weights, count = agent.unadapted(trial.tasks), initial_stage(trial.budget, initial)
    rounds = []
    while trial.remaining:
        rounds.append(trial.rollout(weights, explore=True))
        if len(rounds) >= count:
            weights = agent.infer(Context.of(rounds), trial.rng)
    return weights
