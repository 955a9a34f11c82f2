"""A learner and its agent: a GRU reads the context into z, and a policy clones the data given z."""

import torch
from torch import Tensor, nn

from omrl_core.agents.latent import LatentAgent
from omrl_core.compute.batch import Batch
from omrl_core.data.sampler import Data
from omrl_core.learners.base import Learner
from omrl_core.types import Spec


class GruAgent(LatentAgent):
    def __init__(self, spec: Spec, tasks: int, latent: int, width: int, dropout: float) -> None:
        super().__init__(spec, tasks, latent)
        self.gru = nn.GRU(spec.obs + spec.act + 1, width, batch_first=True)
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, latent), nn.Tanh())
        hidden = nn.Linear(spec.obs + latent, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        self.policy = nn.Sequential(*hidden, nn.Linear(width, spec.act), nn.Tanh())

    def encode(self, context: Batch, weights: Tensor) -> Tensor:  # [tasks, steps, ·] to [tasks, Z]
        steps = torch.cat([context.obs, context.actions, context.rewards[..., None]], -1)
        each = self.head(self.gru(steps)[0]) * weights[..., None]
        return each.sum(1) / weights.sum(1, keepdim=True)

    def act(self, obs: Tensor, z: Tensor) -> Tensor:
        return self.policy(torch.cat([obs, z], -1))


class Gru(Learner):
    produces = GruAgent

    def __init__(
        self, data: Data, steps: int = 600, width: int = 64, lr: float = 3e-3, dropout: float = 0.1
    ) -> None:
        super().__init__(data)
        self.steps = steps
        self.agent = GruAgent(data.spec, data.task_count, 8, width, dropout)
        self.optimiser = torch.optim.AdamW(self.agent.parameters(), lr, weight_decay=1e-4)
        self.schedule = torch.optim.lr_scheduler.CosineAnnealingLR(self.optimiser, steps)

    def update(self, step: int) -> dict[str, Tensor]:
        tasks = self.data.tasks(32)
        window, batch = self.data.windows(tasks, 1, 20), self.data.batch(tasks, 16)
        context = Batch(*(part[:, 0] for part in window.transitions))  # each task's one window
        z = self.agent.encode(context, window.mask[:, 0])
        actions = self.agent.act(batch.obs, z[:, None].expand(-1, 16, -1))
        loss = nn.functional.mse_loss(actions, batch.actions)
        self.optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.agent.parameters(), 1.0)
        self.optimiser.step()
        self.schedule.step()
        return {"loss": loss}
