"""The generalist's networks and update: SAC, tuned for the most progress per second of one core.

It differs from `backbones.sac` in its n-step returns, its critics with LayerNorm, and a target
that lies between the mean of the two critics and their minimum.
"""

import math
from dataclasses import dataclass

import numpy as np

from omrl_core.collect.behaviour import LOG_STD, NAMES, Weights, log_std
from omrl_core.collect.tiny_net import Adam, Net
from omrl_core.resolve import Count, Fraction, Positive, Weight
from omrl_core.types import Array


@dataclass(frozen=True, kw_only=True)
class Settings:
    updates: Count = 280_000
    steps_per_update: Positive = 4.0
    robots: Count = 16  # tasks, drawn afresh, that run each round of episodes
    episode_steps: Count = 200  # fewer give more practice at starting
    rough: Fraction = 0.0  # this first share of the run is simulated roughly, which is faster
    warm_up: Count = 5000  # steps before the first update
    capacity: Count = 400_000  # the latest steps, which are learned from
    width: Count = 128
    critic_width: Count = 128
    batch: Count = 128
    lr: Positive = 1e-3  # falls to a tenth over the second half
    policy_lr: Positive = 5e-4
    discount: Fraction = 0.98
    lookahead: Count = 3  # the n of n-step returns
    target_rate: Fraction = 0.02
    policy_period: Count = 2
    pessimism: Fraction = 0.5  # 0 is the critics' mean, and 1 their minimum
    reward_scale: Positive = 0.1
    bonus: float = 0.0  # added to each step's reward in training
    action_cost: Weight = 0.0  # and minus this times ‖a‖²
    facing: Weight = 0.0  # and this times the cosine between the robot's front and its goal
    widening: Fraction = (
        0.0  # over this first share of the run, goals spread from ahead to all round
    )
    first_entropy: float = -0.3  # the target per action, which moves evenly to `last_entropy`
    last_entropy: float = -1.0


class Agent:
    def __init__(self, rng: np.random.Generator, inputs: int, act: int, settings: Settings) -> None:
        self.rng, self.settings, self.act = rng, settings, act
        self.policy = Net(rng, (inputs, settings.width, 2 * act), heads=1, norm=False)
        self.policy.parts[-1][..., act:] = 0.5  # a deviation of 0.38
        self.q = Net(rng, (inputs + act, settings.critic_width, 1), heads=2, norm=True)
        self.q_target = self.q.copy()
        self.log_temperature = np.full(1, math.log(0.01), np.float32)
        self.centre, self.spread = np.zeros(inputs, np.float32), np.ones(inputs, np.float32)
        self.adams = [Adam(v) for v in (self.q.vector, self.policy.vector, self.log_temperature)]
        self.entropy = 0.0  # the target

    def weights(self) -> Weights:
        layers = (part[0, 0] if i % 2 else part[0] for i, part in enumerate(self.policy.parts))
        return dict(zip(NAMES, (self.centre, self.spread, *layers), strict=True))

    def state(self) -> dict[str, Array]:
        """Every array that training changes. Writing into them restores it."""
        state = {"centre": self.centre, "spread": self.spread, "target": self.q_target.vector}
        for name, adam in zip(("q", "policy", "temperature"), self.adams, strict=True):
            state |= {name: adam.vector, f"{name} moments": adam.moments}
        return state

    def sample(self, inputs: Array) -> tuple[Array, Array, Array, Array]:
        """Actions [N, A], and by how much [N, 1] their entropy falls short of the target.

        Then, for the gradient: the noise before tanh, and the output that set its size.
        """
        output = self.policy(inputs)[0]
        squashed = np.tanh(output[:, self.act :])
        scale, noise = log_std(squashed), self.rng.standard_normal(squashed.shape, np.float32)
        shift = noise * np.exp(scale)
        action = np.tanh(output[:, : self.act] + shift)
        log_prob = -0.5 * noise**2 - scale - np.log(1 + 1e-6 - action**2)
        offset = self.entropy - self.act * math.log(2 * math.pi) / 2
        return action, log_prob.sum(-1, keepdims=True) + offset, shift, squashed

    def critic_gradient(
        self, inputs: Array, action: Array, returns: Array, later: Array, discount: Array
    ) -> Array:
        """Of both critics' mean squared errors."""
        chosen, shortfall, *_ = self.sample(later)
        one, other = self.q_target(np.concatenate([later, chosen], -1))
        future = (one + other - self.settings.pessimism * np.abs(one - other)) / 2
        future -= np.exp(self.log_temperature) * shortfall
        target = self.settings.reward_scale * returns + discount * future
        errors = self.q(np.concatenate([inputs, action], -1)) - target
        return self.q.backward(2 / len(inputs) * errors)

    def policy_gradients(self, inputs: Array, critic: int) -> tuple[Array, Array]:
        """Of the mean of temperature × log π - Q for the policy, and the log temperature's."""
        action, shortfall, shift, squashed = self.sample(inputs)
        value = self.q(np.concatenate([inputs, action], -1), slice(critic, critic + 1))
        ascent = self.q.backward(np.ones_like(value), weights=False)[0, :, -self.act :]
        temperature, room = np.exp(self.log_temperature), 1 - action**2
        by_mean = room * (2 * temperature * action / (room + 1e-6) - ascent)
        by_scale = (
            (by_mean * shift - temperature) * (1 - squashed**2) * (LOG_STD[1] - LOG_STD[0]) / 2
        )
        slope = np.concatenate([by_mean, by_scale], -1)[None] / len(inputs)
        return self.policy.backward(slope), -shortfall.mean(0)

    def update(self, rows: Array, step: int) -> None:
        """A row holds inputs, an action, its n-step return, the later inputs and their discount."""
        settings, size, (q, policy, temperature) = self.settings, len(self.centre), self.adams
        progress, first = step / settings.updates, settings.first_entropy
        self.entropy = self.act * (first + progress * (settings.last_entropy - first))
        share = min(1, 1.9 - 1.8 * progress)
        inputs = (rows[:, :size] - self.centre) / self.spread
        later = (rows[:, -size - 1 : -1] - self.centre) / self.spread
        action, returns = rows[:, size : -size - 2], rows[:, -size - 2, None]
        gradient = self.critic_gradient(inputs, action, returns, later, rows[:, -1:])
        q.step(gradient, share * settings.lr, step + 1)
        turn, rest = divmod(step, settings.policy_period)
        if not rest:  # the critics take turns at teaching the policy, which halves that cost
            gradients = self.policy_gradients(inputs, turn % 2)
            for adam, gradient in zip((policy, temperature), gradients, strict=True):
                adam.step(gradient, share * settings.policy_lr, turn + 1)
        self.q_target.vector += settings.target_rate * (self.q.vector - self.q_target.vector)
