"""The rule of `gcc-plus`: a search for the goal in which every step is evidence.

GCC learns only from its best episodes. But wherever reward rises towards a goal, any two steps with
different rewards say which of two places is nearer to it, in a failed episode too.
"""

import numpy as np
import torch
from torch import Tensor

from omrl_core.adapt.trial import Trial
from omrl_core.methods.gcc.rule import per_task
from omrl_core.methods.gcc_plus.agent import GoalAgent
from omrl_core.methods.gcc_plus.goal_space import GoalSpace, Steps
from omrl_core.resolve import Count, Natural, Positive, Weight
from omrl_core.types import Array, Episodes


def gcc_plus(
    agent: GoalAgent,
    trial: Trial,
    *,
    hypotheses: Count = 512,
    tours: Natural = 1,  # episodes that visit several goals in turn
    stops: Count = 8,
    confidence: Weight = 25.0,  # in the steps' evidence; with 0 the search only covers the prior
    radius: Positive = 0.4,  # around a goal that failed outright, in the prior's largest spread
) -> Tensor:
    space, rng = GoalSpace(agent), trial.rng
    seen: list[list[Steps]] = [[] for _ in range(trial.tasks)]

    def remember(episodes: Episodes) -> Array:
        for task, steps in enumerate(seen):
            steps.append(space.subsample(episodes[task]))
        return episodes.returns

    for _ in range(min(tours, trial.budget - 1)):
        remember(trial.run(agent.touring(space.tour(stops, trial.tasks, rng))))

    tried = torch.zeros(trial.tasks, 0, agent.latent)
    best_z, best_return = space.centre.expand(trial.tasks, -1), np.full(trial.tasks, -np.inf)
    while trial.remaining:
        # The further the best return falls short of the data's, the further to look.
        shortfall = space.shortfall(best_return)
        candidates, chosen = space.draw(hypotheses, rng), []
        for task, share in enumerate(shortfall.tolist()):
            belief = (confidence * space.agreement(candidates, seen[task], rng)).softmax(0)
            chosen.append(space.likeliest(candidates, belief, tried[task], radius * share))
        z = torch.stack(chosen)
        tried, returns = torch.cat([tried, z[:, None]], 1), remember(trial.rollout(z))
        best_z = per_task(returns > best_return, z, best_z)
        best_return = np.maximum(returns, best_return)
    return best_z
