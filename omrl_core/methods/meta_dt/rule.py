"""Meta-DT's test protocols: few-shot and zero-shot."""

from omrl_core.adapt.trial import Trial, uses
from omrl_core.compute.batch import Windows
from omrl_core.methods.meta_dt.agent import SelfGuidedAgent
from omrl_core.types import Actor, Context


def self_guided(agent: SelfGuidedAgent, trial: Trial) -> Windows | None:
    """The first episode has no prompt, and each later one a prompt from those before it."""
    prompt, rounds = None, []
    while trial.remaining:
        rounds.append(trial.rollout(prompt))
        prompt = agent.infer(Context.of(rounds), trial.rng)
    return prompt


@uses("zero-shot")
def unprompted(agent: SelfGuidedAgent, trial: Trial) -> Actor:
    """Only the scored episode's own steps tell the task."""
    return agent.actor(None)
