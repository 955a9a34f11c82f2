"""Components as a user would write them, in stock PyTorch."""

import random

import numpy as np
import torch
from torch import nn

from lab.gru import GruAgent
from omrl_core.agents.encoder import Encoder
from omrl_core.backbones.base import Backbone
from omrl_core.learners.base import Learner
from omrl_core.learners.context import ContextLearner


class Untidy(Learner):
    """Keeps state wherever people do, and draws from every global generator."""

    produces = GruAgent

    def __init__(self, data, steps: int = 12, encoder: str = "an option, not a part"):
        super().__init__(data)
        self.steps, self.agent = steps, GruAgent(data.spec, data.task_count, 2, 8, 0.5)
        self.log_scale = torch.zeros((), requires_grad=True)
        self.optimisers = {
            "agent": torch.optim.RMSprop(self.agent.parameters(), 1e-2, momentum=0.5),
            "scale": torch.optim.Adam([self.log_scale], 0.1),
        }
        self.schedules = [torch.optim.lr_scheduler.LambdaLR(self.optimisers["agent"], np.cos)]
        self.norm = nn.BatchNorm1d(data.spec.obs)
        self.calls, self.average = 0, None

    def update(self, step):
        self.calls += 1
        batch = self.data.batch(self.data.tasks(3), 4)
        z = self.agent.encode(batch, torch.ones(3, 4)) * self.log_scale.exp()
        error = self.agent.act(self.norm(batch.obs[:, 0]), z) - batch.actions[:, 0]
        loss = error.square().mean() * (random.random() + np.random.random())
        self.average = loss.detach() if self.average is None else self.average / 2 + loss.detach()
        (loss / self.average).backward()
        self.optimisers["scale"].step()
        self.optimisers["scale"].zero_grad()
        if self.calls % 3 == 0:  # gradients add up over three steps
            self.optimisers["agent"].step()
            self.optimisers["agent"].zero_grad()
            self.schedules[0].step()
        return {"loss/policy": loss, "calls": self.calls, "reward": batch.rewards.abs().max()}


class WithCritic(Untidy):
    critic = "dense"


class Subclass(ContextLearner):
    pass


class Attentive(Encoder):
    def __init__(self, spec, rng, latent: int = 4, heads: int = 1):
        super().__init__(spec, rng, latent)
        self.project = nn.Linear(spec.obs + 1, latent)
        self.layer = nn.TransformerEncoderLayer(latent, heads, 8, batch_first=True)

    def embed(self, context):
        x = self.project(torch.cat([context.obs, context.rewards[..., None]], -1))
        return self.layer(x[0])[None]


class Regression(Backbone):
    has_critic = False

    def __init__(self, policy, rng, shared, lr: float = 1e-3):
        super().__init__(policy, rng, shared)
        self.optimiser = torch.optim.AdamW(policy.parameters(), lr)

    def update(self, draw, z, step):
        batch = draw()
        loss = (self.policy.mode(batch.obs, z) - batch.actions).square().mean()
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return {"loss": loss}
