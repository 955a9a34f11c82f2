"""A learner trains P agents, one per seed, from the training tasks' data."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from torch import Tensor, nn

from omrl_core.agents.base import Agent
from omrl_core.backbones.base import Backbone
from omrl_core.compute.loop import Phase
from omrl_core.compute.policy import Policy
from omrl_core.data.sampler import Sampler
from omrl_core.resolve import load

Options = Mapping[str, Any]


class Learner(nn.Module):
    """All that changes in training must be in the `state_dict`, for a killed job to resume."""

    produces: ClassVar[type[Agent]]  # decides which rules fit
    agent: Agent

    def __init__(self, data: Sampler) -> None:
        super().__init__()
        self.data, self.rng = data, data.rng

    def phases(self) -> list[Phase]:
        raise NotImplementedError

    def export(self) -> Agent:
        """The agent, ready to act."""
        self.agent.normaliser.load_state_dict(self.data.normaliser.state_dict())
        return self.agent

    def make_backbone(self, part: Options, policy: Policy, shared: Sequence[Tensor]) -> Backbone:
        return load(part["use"])(policy, self.rng, shared, **part["options"])
