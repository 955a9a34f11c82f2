"""What recall keeps from episode to episode of its test tasks."""

import numpy as np
from torch import Tensor

from omrl_core.adapt.trial import Trial
from omrl_core.methods.recall.agent import RecallAgent
from omrl_core.methods.recall.outcomes import Evidence
from omrl_core.types import Array, Context, Episodes


class Memory:
    def __init__(self, agent: RecallAgent, trial: Trial, ranked: bool) -> None:
        self.ranked = ranked
        self.agent, self.rng, self.evidence = agent, trial.rng, Evidence.none()
        self.likeness = trial.rng.random((trial.tasks, agent.embeddings.shape[1]))  # no order yet
        self.tries = np.zeros(self.likeness.shape, int)

    def add(self, seen: Episodes) -> None:
        self.evidence = self.evidence.plus(self.agent.evidence(Context.of([seen])))
        if self.ranked:
            self.likeness = self.agent.likeness(self.evidence).numpy()

    def untried(self, tasks: Array) -> Tensor:
        """For each of these tasks, the likeliest of the skills that it has tried least."""
        tries = self.tries[tasks]
        fresh = tries == tries.min(1, keepdims=True)
        skills = np.where(fresh, self.likeness[tasks], -np.inf).argmax(1)
        self.tries[tasks, skills] += 1
        return self.agent.embeddings[0, skills.tolist()]

    def climbs(self) -> Tensor:
        return self.agent.climbs(self.evidence, self.likeness.argmax(1).tolist())
