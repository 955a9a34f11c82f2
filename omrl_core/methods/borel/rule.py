"""BOReL's test protocol: the belief updates at every step and persists across episodes."""

from torch import Tensor

from omrl_core.adapt.trial import Trial
from omrl_core.methods.borel.agent import RecurrentAgent
from omrl_core.types import Context


def recurrent(agent: RecurrentAgent, trial: Trial) -> Tensor:
    belief = agent.initial(trial.tasks)
    while trial.remaining:
        belief = agent.infer(Context.of([trial.rollout(belief)]), trial.rng, belief)
    return belief
