"""A learner trains an agent from the training tasks' data."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from omrl_core.agents.base import Agent
from omrl_core.agents.latent import LatentAgent
from omrl_core.backbones.base import Backbone
from omrl_core.compute.batch import Batch, Metrics
from omrl_core.compute.loop import Phase
from omrl_core.compute.policy import Policy
from omrl_core.compute.speedups import Speedup, Speedups, declares
from omrl_core.data.sampler import Data, Sampler
from omrl_core.resolve import components, load

Options = Mapping[str, Any]
CriticReward = Literal["dense", "sparse"] | None


class Learner(nn.Module):
    """Plain PyTorch on one seed. A subclass sets `agent` and `steps`, and gives `update`.

    It is built on the training's device, with every global generator seeded. A killed job resumes
    with the modules, optimisers, schedulers, tensors and numbers that are among its attributes.
    """

    produces: ClassVar[type[Agent]]  # decides which rules fit
    # What its critic learns from in a sparse family. Only "dense" puts that reward in `data.batch`.
    critic: ClassVar[CriticReward] = None
    needs_tasks: ClassVar[bool] = False  # whether it reads the training tasks' parameters
    speedups: ClassVar[Speedups] = ()
    agent: Agent
    steps: int

    def __init__(self, data: Data) -> None:
        super().__init__()
        self.data, self.rng = data, data.rng

    def update(self, step: int) -> Metrics:
        """One step of training. It returns the losses to log, by name."""
        raise NotImplementedError

    def phases(self) -> list[Phase]:
        """The stages of training, in order. Snapshots are taken in the one named policy."""
        return [Phase("policy", self.steps, self.update)]

    def task_embeddings(self) -> Tensor:
        """A latent agent's prior: z of each training task, by default from one of its episodes."""
        assert isinstance(self.agent, LatentAgent)
        episodes = self.data.episodes(self.data.every_task(), 1)
        context = Batch(*(part[:, 0] for part in episodes.transitions))
        return self.agent.encode(context, episodes.mask[:, 0].float())

    @torch.no_grad()
    def export(self) -> Agent:
        """The agent, ready to act."""
        self.agent.normaliser.load_state_dict(self.data.normaliser.state_dict())
        if isinstance(self.agent, LatentAgent):
            self.rng.restart("prior")
            self.agent.embeddings.copy_(self.task_embeddings())
        return self.agent


class BatchedLearner(Learner):
    """A learner whose weights, batches and losses start with an axis of P seeds."""

    data: Sampler  # type: ignore[assignment]

    def __init__(self, data: Sampler) -> None:
        super().__init__(data)  # type: ignore[arg-type]

    def make(self, part: Options, *args: Any) -> Any:
        """A component of the recipe. Any stock layers in it are built on the device."""
        with self.rng.device:
            return load(part["use"])(*args, **part["options"])

    def make_backbone(self, part: Options, policy: Policy, shared: Sequence[Tensor]) -> Backbone:
        backbone = self.make(part, policy, self.rng, shared)
        backbone.calibrate(self.data.breadth)
        return backbone


def allows(recipe: Options, speedup: Speedup) -> bool:
    """Whether the learner and all its components declare this speed-up."""
    if speedup == "batch" and not issubclass(load(recipe["use"]), BatchedLearner):
        return False
    return all(declares(load(use), speedup) for use in components(recipe))


def critic_reward(recipe: Options) -> CriticReward:
    """The reward that the critic learns from in a sparse family, or None if there is no critic."""
    reward, backbone = load(recipe["use"]).critic, recipe["options"].get("backbone")
    if isinstance(backbone, Mapping) and "use" in backbone and load(backbone["use"]).has_critic:
        reward = reward or "dense"
    return "sparse" if reward and not recipe["dense_critic"] else reward
