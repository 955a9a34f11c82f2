"""The SAC agents of a collection run: what they see, what they remember and how they learn."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch

from omrl_core.backbones.sac import Sac
from omrl_core.collect.base import Order
from omrl_core.collect.buffer import Buffer
from omrl_core.compute.batch import Batch, Metrics
from omrl_core.compute.device import has_bfloat16
from omrl_core.compute.layers import use_bfloat16
from omrl_core.compute.policy import Policy
from omrl_core.compute.replay import Execution, replayed
from omrl_core.compute.streams import Streams
from omrl_core.envs.rollout import Rollout
from omrl_core.resolve import Count, Fraction, Positive, Weight, parameters
from omrl_core.types import Array

LEAST_SPREAD = 0.05  # an object that random actions never move is not magnified without bound


@dataclass(frozen=True, kw_only=True)
class Settings:
    width: Count = 32
    depth: Count = 2
    batch: Count = 256
    lr: Positive = 3e-4
    anneal: bool = False  # lower the learning rate to a tenth over the second half of the run
    discount: Fraction = 0.99
    target_rate: Fraction = 0.005
    policy_period: Count = 1  # critic updates per policy update
    temperature: Positive = 0.2
    cooling: Positive = 1.0  # a fixed temperature ends the run multiplied by this
    learn_temperature: bool = False
    action_penalty: Weight = 0.0  # draws the policy to small actions, and cools with the entropy
    standardise: bool = False  # see the essential observations, scaled by the random episodes'
    healthy_only: bool = False  # learn as if episodes ended outside `TaskFamily.healthy`
    random_episodes: Count = 10
    iterations: Count = 100
    episodes_per_iteration: Count = 2
    updates_per_iteration: Count = 10
    checkpoints: Count = 30
    probe_episodes: Count = 4  # per checkpoint, to find the medium one
    execution: Execution = "auto"
    bfloat16: bool = True  # for wide hidden layers, where the hardware has it


class Learner:
    """The update, apart from `Agents`: a recording that held its own owner would outlive it."""

    def __init__(self, sac: Sac) -> None:
        self.sac = sac
        self.held: Batch | None = None

    def hold(self, batch: Batch) -> None:
        """Keep the batch in one place, where a recorded update finds it."""
        self.held = self.held or Batch(*(part.new_empty(part.shape) for part in batch))
        torch._foreach_copy_(self.held, batch)

    def update(self, step: int) -> Metrics:
        batch = cast(Batch, self.held)
        return self.sac.update(lambda: batch, batch.obs[..., 0, :0], step)


class Agents:
    """One agent for each task of the order."""

    def __init__(self, order: Order, settings: Settings) -> None:
        self.order, self.settings, spec = order, settings, order.family.spec
        self.entries = order.family.essential if settings.standardise else slice(None)
        self.rng = Streams(self.seeds(), order.device)
        self.policy = self.new_policy(self.rng)
        shared = {name: vars(settings)[name] for name in parameters(Sac) if name in vars(settings)}
        self.sac = Sac(self.policy, self.rng, [], **shared)
        if settings.bfloat16 and has_bfloat16(order.device):
            use_bfloat16(self.sac)
        rounds = settings.random_episodes + settings.iterations * settings.episodes_per_iteration
        each = len(self.explorers(0).tasks) // self.rng.members
        self.buffer = Buffer(self.rng, rounds * each * spec.horizon)
        self.learner = Learner(self.sac)
        steps = [*range(settings.updates_per_iteration)] * settings.iterations
        self.replay = replayed(
            self.learner.update, self.sac.kind, steps, self.sac, self.rng, settings.execution
        )

    def seeds(self) -> list[int]:
        """One for each agent."""
        return self.order.seeds("sac").tolist()

    def explorers(self, round_: int) -> Order:
        """The tasks that run an episode in this round of training."""
        return self.order

    def random_rounds(self, history: Sequence[Rollout]) -> Sequence[Rollout]:
        """Episodes of random actions in every task."""
        return history[: self.settings.random_episodes]

    @property
    def input_size(self) -> int:
        return len(range(self.order.family.spec.obs)[self.entries])

    def new_policy(self, rng: Streams) -> Policy:
        act, settings = self.order.family.spec.act, self.settings
        return Policy(rng, self.input_size, act, 0, settings.width, settings.depth)

    def calibrate(self, warm_up: Sequence[Rollout]) -> None:
        """Find each agent's mean and spread of observations."""
        if not self.settings.standardise:
            return
        obs = [self._seen(self.explorers(i), run.episodes.obs) for i, run in enumerate(warm_up)]
        valid = np.stack([run.episodes.valid for run in warm_up], 1).reshape(self.rng.members, -1)
        rows = np.stack(obs, 1)[:, :, 1:].reshape(*valid.shape, -1)
        own = [member[kept] for member, kept in zip(rows, valid, strict=True)]
        self.centre = np.array([one.mean(0) for one in own])[:, None]
        self.spread = np.array([one.std(0) for one in own])[:, None].clip(min=LEAST_SPREAD)

    def _seen(self, order: Order, obs: Array) -> Array:
        return order.env.reveal(obs)[..., self.entries]

    def states(self, order: Order, obs: Array) -> Array:
        """Observations [T, N, S] as the agents see them."""
        seen = self._seen(order, obs)
        return (seen - self.centre) / self.spread if self.settings.standardise else seen

    def inputs(self, order: Order, obs: Array) -> Array:
        """All that a policy is given."""
        return self.states(order, obs)

    def play(
        self, order: Order, policy: Policy, rng: Streams, purpose: str, episode: int
    ) -> Rollout:
        """One stochastic episode in each task."""

        @torch.no_grad()
        def act(obs: Array, reward: Array) -> tuple[Array, Array]:
            inputs = torch.from_numpy(self.inputs(order, obs[:, None])).to(order.device)
            chosen = policy.sample(inputs.reshape(rng.members, 1, -1, policy.obs), None, rng)
            action, mean = (
                x.reshape(len(obs), -1).cpu().numpy() for x in (chosen.action, chosen.mean)
            )
            return action, np.tanh(mean)

        run = order.run(act, purpose, episode)
        # Use up a whole episode's noise, or later draws would depend on when other tasks fell.
        for _ in range(run.episodes.lengths.max(), order.family.spec.horizon):
            rng.normal(len(order.tasks) // rng.members, policy.act)
        return run

    def outcomes(self, order: Order, run: Rollout, after: Array, done: Array) -> list[Array]:
        """For each step: the state to bootstrap from, `done`, and what `batch` rewards it by."""
        return [after, done, run.dense]

    def remember(self, order: Order, run: Rollout) -> None:
        episodes, states = run.episodes, self.states(order, run.episodes.obs)
        last = np.arange(order.family.spec.horizon) == episodes.lengths[:, None] - 1
        done = episodes.terminated[:, None] & last  # a time limit still bootstraps
        kept = episodes.valid
        if self.settings.healthy_only:
            healthy = order.family.healthy(episodes.obs)
            kept, done = kept & healthy[:, :-1], done | ~healthy[:, 1:]
        outcomes = self.outcomes(order, run, states[:, 1:], done)
        self.buffer.add([states[:, :-1], episodes.actions, *outcomes], kept)

    def batch(self) -> Batch:
        obs, actions, next_obs, done, rewards = self.buffer.sample(self.settings.batch)
        return Batch(obs, actions, rewards[..., 0], next_obs, done[..., 0])

    def learn(self, progress: float) -> None:
        """One iteration's updates, `progress` of the way through the run."""
        sac, settings = self.sac, self.settings
        if settings.anneal:
            for optimiser in (sac.critic_optimiser, sac.policy_optimiser):
                optimiser.anneal(min(1, 1.9 - 1.8 * progress))
        if not settings.learn_temperature:
            temperature = settings.temperature * settings.cooling**progress
            sac.log_temperature.detach().fill_(math.log(temperature))
        for step in range(settings.updates_per_iteration):
            self.learner.hold(self.batch())
            self.replay(step)
