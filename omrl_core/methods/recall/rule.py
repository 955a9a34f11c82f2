"""The rule of `recall`: try what best explains the steps seen so far, and keep what pays best."""

import math

import numpy as np
import torch
from torch import Tensor

from omrl_core.adapt.trial import Trial
from omrl_core.methods.recall.agent import RecallAgent, Script
from omrl_core.methods.recall.memory import Memory
from omrl_core.methods.recall.search import search
from omrl_core.resolve import Fraction, Natural


def recall(
    agent: RecallAgent,
    trial: Trial,
    *,
    trying: Fraction = 0.7,  # the share of episodes that try something new
    climb_period: Natural = 3,  # every such try is a climb; with 0, none is, and no search ascends
    patience: Natural = 0,  # above 0, the episodes are those of search.py
    ranked: bool = True,  # or else skills are tried in a random order
) -> Tensor | Script:
    tasks, memory = np.arange(trial.tasks), Memory(agent, trial, ranked)
    if patience and trial.budget:
        return search(memory, trial, patience, ascending=climb_period > 0)
    climbs = climb_period > 0 and agent.model.outcome == "reward"
    beliefs, returns = [], []
    for attempt in range(1, max(1, math.ceil(trying * trial.budget)) + 1):
        climbing = climbs and attempt > 1 and attempt % climb_period == 0
        beliefs.append(memory.climbs() if climbing else memory.untried(tasks))
        if not trial.remaining:
            return beliefs[0]
        seen = trial.rollout(beliefs[-1])
        returns.append(seen.returns)
        memory.add(seen)

    # The other episodes repeat the best so far, which exposes one that was only lucky.
    tried, totals = torch.stack(beliefs, 1), np.stack(returns, 1)
    counts = np.ones_like(totals)
    while True:
        best = (totals / counts).argmax(1)
        belief = tried[torch.from_numpy(tasks), torch.from_numpy(best)]
        if not trial.remaining:
            return belief
        totals[tasks, best] += trial.rollout(belief).returns
        counts[tasks, best] += 1
