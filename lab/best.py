"""An adaptation rule: try draws from the prior, and keep each task's best."""

import numpy as np
from torch import Tensor

from omrl_core.adapt.trial import Trial
from omrl_core.agents.latent import LatentAgent


def best_draw(agent: LatentAgent, trial: Trial) -> Tensor:
    draws = agent.prior((trial.budget, trial.tasks), trial.rng)  # [episodes, tasks, Z]
    returns = np.stack([trial.rollout(z).returns for z in draws])
    return draws[returns.argmax(0), np.arange(trial.tasks)]
