"""Meta-DT's world model: a task code from the latest steps, and decoders that train it."""

from typing import Literal

import torch
from torch import Tensor, nn

from omrl_core.compute.batch import Windows
from omrl_core.types import Spec

Decodes = Literal["reward", "state", "both"]


class WorldModel(nn.Module):
    """Its methods take steps [B, h + L], and answer for the last L, each from the h before it."""

    def __init__(self, spec: Spec, history: int, latent: int, width: int, decodes: Decodes) -> None:
        super().__init__()
        self.history = history
        self.embed_obs, self.embed_action = _dense(spec.obs, latent), _dense(spec.act, latent)
        self.embed_reward = _dense(1, latent)
        self.gru, self.code = nn.GRU(3 * latent, width, batch_first=True), nn.Linear(width, latent)

        self.decoder_obs, self.decoder_action = _dense(spec.obs, latent), _dense(spec.act, latent)
        self.reward = _decoder(4 * latent, width, 1) if decodes != "state" else None
        self.state = _decoder(3 * latent, width, spec.obs) if decodes != "reward" else None

        for name, weight in self.named_parameters():
            if "bias" in name:
                nn.init.zeros_(weight)
            elif name.startswith("gru"):
                nn.init.orthogonal_(weight)
            else:
                nn.init.xavier_uniform_(weight)

    def codes(self, steps: Windows) -> Tensor:
        """z [B, L, Z]."""
        parts = (
            self.embed_obs(steps.obs),
            self.embed_action(steps.actions),
            self.embed_reward(steps.rewards[..., None]),
        )
        histories = torch.cat(parts, -1)[:, :-1].unfold(1, self.history, 1).mT  # [B, L, h, ·]
        _, last = self.gru(histories.flatten(0, 1))
        return self.code(last[0]).unflatten(0, histories.shape[:2])

    def errors(self, steps: Windows) -> list[Tensor]:
        """Each decoder's prediction less the truth: [B, L, 1] for r, and [B, L, S] for s′."""
        z, now = self.codes(steps), Windows(*(x[:, self.history :] for x in steps))
        obs, action, errors = self.decoder_obs(now.obs), self.decoder_action(now.actions), []
        if self.reward is not None:
            inputs = torch.cat([obs, action, self.decoder_obs(now.next_obs), z], -1)
            errors.append(self.reward(inputs) - now.rewards[..., None])
        if self.state is not None:
            errors.append(self.state(torch.cat([obs, action, z], -1)) - now.next_obs)
        return errors


def _dense(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.ReLU())


def _decoder(inputs: int, width: int, outputs: int) -> nn.Module:
    return nn.Sequential(_dense(inputs, width), _dense(width, width), nn.Linear(width, outputs))
