"""SPC's learner: the context learner, with a world model among the encoder's losses."""

from typing import Any, Literal

import torch
from torch import Tensor

from omrl_core.compute.batch import Batch, Metrics
from omrl_core.compute.optim import Adam, minimise, soft_update
from omrl_core.compute.speedups import ALL_SPEEDUPS
from omrl_core.data.sampler import Sampler
from omrl_core.learners.base import Options
from omrl_core.learners.context import ContextLearner
from omrl_core.methods.spc.agent import SpcAgent
from omrl_core.methods.spc.networks import DEVIATION, NormedMLP
from omrl_core.methods.spc.world_model import WorldModel
from omrl_core.resolve import Count, Fraction, Positive

WEIGHT_DECAY = 0.01  # of the world model, as in AdamW


class Spc(ContextLearner):
    speedups = ALL_SPEEDUPS
    produces = SpcAgent
    agent: SpcAgent

    def __init__(
        self,
        data: Sampler,
        *,
        states: Literal["discrete", "continuous"] = "discrete",
        state_size: Count = 512,  # pairs if discrete, or else numbers
        model_width: Count = 512,
        model_depth: Count = 2,
        model_batch: Count = 64,  # sequences per task
        model_lr: Positive = 1e-4,
        unroll: Count = 5,  # H
        target_rate: Fraction = 0.005,
        output_deviation: Positive = DEVIATION,  # of the encoders' first output weights
        **context: Any,
    ) -> None:
        self.gain = output_deviation / DEVIATION
        self.states: Options = {"states": states, "size": state_size, "width": model_width}
        super().__init__(data, **context)
        self.model_batch, self.unroll, self.target_rate = model_batch, unroll, target_rate
        self.model = WorldModel(self.agent, self.rng, model_width, model_depth)
        trained = (weight for weight in self.model.parameters() if weight.requires_grad)
        self.model_optimiser = Adam(trained, model_lr)

    def make_agent(self, encoder: Options, policy: Options) -> SpcAgent:
        context: Options = {"tasks": self.data.task_count, "encoder": encoder, "policy": policy}
        agent = SpcAgent(self.data.spec, self.rng, **self.states, **context)
        for net in agent.modules():
            if isinstance(net, NormedMLP):
                net.weights[-1].data *= self.gain
        return agent

    def descend(self, loss: Tensor, z: Tensor) -> Metrics:
        rows = self.data.anywhere(self.tasks, self.model_batch)
        states, rewards = self.model.losses(self.data.windows(rows, self.unroll), z)
        minimise(loss + states + rewards, [self.encoder_optimiser, self.model_optimiser])
        self.model_optimiser.decay(WEIGHT_DECAY)
        soft_update(self.model.target_net, self.model.state_net, self.target_rate)
        return {"state_loss": states.detach(), "reward_loss": rewards.detach()}

    @torch.no_grad()
    def draw_batch(self) -> Batch:
        batch, state = super().draw_batch(), self.agent.state
        return batch._replace(obs=state(batch.obs), next_obs=state(batch.next_obs))
