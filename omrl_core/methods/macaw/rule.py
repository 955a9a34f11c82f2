"""MACAW with online context, following MAML's protocol."""

from dataclasses import replace

from omrl_core.adapt.stages import initial_stage
from omrl_core.adapt.trial import Trial
from omrl_core.methods.macaw.agent import GradientAgent, Weights
from omrl_core.resolve import Count
from omrl_core.types import Context, Episodes

REACH = 10  # standard deviations of the training data


def maml(agent: GradientAgent, trial: Trial, *, initial: Count | None = None) -> Weights:
    """Explore with the noisy policy; each inner step starts again from the meta-parameters."""
    weights, count = agent.unadapted(trial.tasks), initial_stage(trial.budget, initial)
    rounds = []
    while trial.remaining:
        rounds.append(_within_reach(agent, trial.rollout(weights, explore=True)))
        if len(rounds) >= count:
            weights = agent.infer(Context.of(rounds), trial.rng)
    return weights


def _within_reach(agent: GradientAgent, episodes: Episodes) -> Episodes:
    """Standardising magnifies a toppled object, and the step grows with a power of its inputs."""
    mean, std = agent.normaliser.obs_mean[0].numpy(), agent.normaliser.obs_std[0].numpy()
    if (mean == 0).all() and (std == 1).all():  # trained on raw observations
        return episodes
    return replace(episodes, obs=episodes.obs.clip(mean - REACH * std, mean + REACH * std))
