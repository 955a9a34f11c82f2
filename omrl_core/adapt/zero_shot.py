"""Adapting within the scored episode, with no context before it."""

import numpy as np
import torch

from omrl_core.adapt.trial import Trial, uses
from omrl_core.agents.latent import LatentAgent
from omrl_core.types import Actor, Array, Episodes


@uses("zero-shot")
def zero_shot(agent: LatentAgent, trial: Trial) -> Actor:
    """Start at z = 0, and after every step infer z from the episode so far."""
    observe, z = agent.tracker(trial.rng), torch.zeros(trial.tasks, agent.latent)
    lengths, ended = np.ones(trial.tasks, np.int64), np.zeros(trial.tasks, bool)
    seen: list[Array] = []
    taken: list[Array] = []

    def act(obs: Array, reward: Array) -> Array:
        nonlocal z
        seen.append(obs)
        if taken:
            step = np.stack(seen[-2:], 1), taken[-1][:, None], reward[:, None]
            z = observe(Episodes(*step, lengths, ended))
        taken.append(np.clip(agent.actor_from(seen[0], z)(obs, reward), -1, 1, dtype=np.float32))
        return taken[-1]

    return act
