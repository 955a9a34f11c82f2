"""Agents that infer nothing: one is told nothing of the task, the other everything."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from omrl_core.agents.base import Agent
from omrl_core.compute.normaliser import Normaliser
from omrl_core.compute.policy import Policy
from omrl_core.compute.streams import Streams
from omrl_core.types import Actor, Array, Spec


class ControlAgent(Agent):
    """A policy whose z is `task_size` standardised task parameters.

    If `described`, they are as `TaskFamily.describe` gives them: an angle as its cosine and sine.
    """

    def __init__(
        self,
        spec: Spec,
        rng: Streams,
        *,
        task_size: int,
        policy: Mapping[str, Any],
        described: bool = False,
    ) -> None:
        super().__init__(spec, rng)
        self.described = described
        self.task_normaliser = Normaliser(rng, task_size)
        self.policy = Policy(rng, spec.obs, spec.act, task_size, **policy)

    def actor(self, belief: Tensor, rng: np.random.Generator | None = None) -> Actor:
        return self.policy_actor(self.policy, belief, rng)


class BlindAgent(ControlAgent):
    def uninformed(self, tasks: int) -> Tensor:
        return torch.empty(tasks, 0)


class OracleAgent(ControlAgent):
    def informed(self, tasks: Array) -> Tensor:
        return self.task_normaliser.obs(tasks)
