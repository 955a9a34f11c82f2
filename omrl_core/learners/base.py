"""A learner trains P agents, one per seed, from the training tasks' data."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

from torch import Tensor, nn

from omrl_core.agents.base import Agent
from omrl_core.backbones.base import Backbone
from omrl_core.compute.loop import Phase
from omrl_core.compute.policy import Policy
from omrl_core.data.sampler import Sampler
from omrl_core.resolve import load

Options = Mapping[str, Any]
CriticReward = Literal["dense", "sparse"] | None


class Learner(nn.Module):
    """All that changes in training must be in the `state_dict`, for a killed job to resume."""

    produces: ClassVar[type[Agent]]  # decides which rules fit
    critic: ClassVar[CriticReward] = None  # the reward that a critic of its own learns from
    needs_tasks: ClassVar[bool] = False  # whether it reads the training tasks' parameters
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


def critic_reward(recipe: Options) -> CriticReward:
    """The reward that the critic learns from in a sparse family, or None if there is no critic."""
    reward, backbone = load(recipe["use"]).critic, recipe["options"].get("backbone")
    if isinstance(backbone, Mapping) and "use" in backbone and load(backbone["use"]).has_critic:
        reward = reward or "dense"
    return "sparse" if reward and not recipe["dense_critic"] else reward
