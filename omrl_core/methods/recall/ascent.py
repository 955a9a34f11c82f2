"""Gradient ascent on the reward itself, within an episode and with no trained model of it.

Each step's change of reward is regressed on the motion v that the actions caused, and on the change
of action:  Δr / rms(Δr) ≈ g · v + h · Δa.  Old steps are forgotten, so g + h is the local gradient.
"""

import numpy as np

from omrl_core.types import Array

MEMORY = 0.85  # of the regression, per step
SCALE_MEMORY = 0.9  # of rms(Δr); rewards span orders of magnitude on the way to a goal
RIDGE = 0.05
MOMENTUM = 0.7  # of the direction
DITHER_MEMORY = 0.4  # the correlation of the noise from step to step


class Ascent:
    """In T tasks side by side."""

    def __init__(self, tasks: int, actions: int, rng: np.random.Generator) -> None:
        self.rng, self.ridge = rng, RIDGE * np.eye(2 * actions)
        self.gram = np.zeros((tasks, 2 * actions, 2 * actions))
        self.moment, self.square = np.zeros((tasks, 2 * actions)), np.zeros(tasks)
        self.direction, self.dither = np.zeros((2, tasks, actions))

    def observe(self, motion: Array, action_change: Array, reward_change: Array) -> None:
        self.square += (1 - SCALE_MEMORY) * (reward_change**2 - self.square)
        x = np.concatenate([motion, action_change], 1)
        y = reward_change / np.sqrt(self.square + 1e-20)
        self.gram = MEMORY * self.gram + x[:, :, None] * x[:, None]
        self.moment = MEMORY * self.moment + x * y[:, None]

    def gradient(self) -> Array:
        """[T, A], of length 1 or 0."""
        slopes = np.linalg.solve(self.gram + self.ridge, self.moment[..., None])[..., 0]
        uphill = sum(np.split(slopes, 2, 1))
        return uphill / (np.linalg.norm(uphill, axis=1, keepdims=True) + 1e-9)

    def step(self) -> Array:
        """[T, A]: uphill, with the noise that keeps the regression informed."""
        self.direction += (1 - MOMENTUM) * (self.gradient() - self.direction)
        noise = np.sqrt(1 - DITHER_MEMORY**2) * self.rng.standard_normal(self.dither.shape)
        self.dither = DITHER_MEMORY * self.dither + noise
        return self.direction + self.dither / 2
