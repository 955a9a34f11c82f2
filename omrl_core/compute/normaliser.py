"""Standardising observations and rewards with the training tasks' statistics."""

import numpy as np
import torch
from torch import Tensor, nn

from omrl_core.compute.streams import Streams
from omrl_core.types import Array

# Coordinates that barely move in the data are not magnified past this share of the typical spread.
FLOOR = 0.1


class Normaliser(nn.Module):
    """The identity until it is fitted. Each member holds the same numbers, to stand alone."""

    obs_mean: Tensor
    obs_std: Tensor
    reward_mean: Tensor
    reward_std: Tensor

    def __init__(self, rng: Streams, obs: int) -> None:
        super().__init__()
        for name, shape in {"obs": (rng.members, obs), "reward": (rng.members,)}.items():
            self.register_buffer(f"{name}_mean", torch.zeros(shape, device=rng.device))
            self.register_buffer(f"{name}_std", torch.ones(shape, device=rng.device))

    def fit(self, obs: Array, rewards: Array, centre_rewards: bool = True) -> None:
        spread = obs.std(0, dtype=np.float64)
        moving = spread[spread > 1e-6]
        floor = FLOOR * np.median(moving) if len(moving) else 1.0
        self.obs_mean[:] = torch.from_numpy(obs.mean(0, dtype=np.float64))
        self.obs_std[:] = torch.from_numpy(np.maximum(spread, floor))
        self.reward_mean[:] = float(rewards.mean(dtype=np.float64)) if centre_rewards else 0.0
        self.reward_std[:] = float(rewards.std(dtype=np.float64)) or 1.0

    def obs(self, obs: Array) -> Tensor:
        return (torch.tensor(obs).to(self.obs_mean) - self.obs_mean[0]) / self.obs_std[0]

    def rewards(self, rewards: Array) -> Tensor:
        return (torch.tensor(rewards).to(self.obs_mean) - self.reward_mean[0]) / self.reward_std[0]
