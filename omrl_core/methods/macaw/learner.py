"""MACAW's outer loop (Mitchell et al., 2021). The inner step is the agent's."""

import math

import numpy as np
import torch
from torch import Tensor

from omrl_core.compute.batch import Metrics
from omrl_core.compute.layers import mean
from omrl_core.compute.loop import Phase
from omrl_core.compute.optim import Adam, minimise
from omrl_core.compute.speedups import ALL_SPEEDUPS
from omrl_core.data.sampler import Sampler, take
from omrl_core.learners.base import BatchedLearner
from omrl_core.methods.macaw.agent import Experience, GradientAgent, Weights, weighted_regression
from omrl_core.resolve import Count, Fraction, Positive, Several

TARGET_SHARE = 0.1  # the outer value target bootstraps from 0.9 old + 0.1 adapted parameters


class Macaw(BatchedLearner):
    speedups = ALL_SPEEDUPS
    produces = GradientAgent
    critic = "sparse"  # the inner step must use the reward that it will observe when tested
    agent: GradientAgent

    def __init__(
        self,
        data: Sampler,
        *,
        steps: Count = 1_000_000,
        anneal: bool = False,
        tasks: Count = 5,
        batch: Several = 256,
        consecutive_inner_batch: bool = True,
        width: Count = 100,
        depth: Count = 3,
        code: Count = 100,
        discount: Fraction = 0.99,
        reward_scale: Positive = 1.0,
        inner_lr: Positive = 1e-3,
        head_weight: Positive = 0.01,
        value_lr: Positive = 1e-5,
        policy_lr: Positive = 1e-4,
        rates_lr: Positive = 1e-3,
    ) -> None:
        super().__init__(data)
        self.steps, self.anneal, self.tasks, self.batch = steps, anneal, tasks, batch
        self.inner_rows = data.consecutive if consecutive_inner_batch else data.anywhere
        self.agent = GradientAgent(
            data.spec,
            self.rng,
            width=width,
            depth=depth,
            code=code,
            inner_lr=inner_lr,
            head_weight=head_weight,
            batch=batch,
            discount=discount,
            reward_scale=reward_scale,
        )
        self.export()  # the agent needs the normaliser to compute returns
        dataset = data.dataset
        taken = np.arange(data.spec.horizon) < dataset.lengths[:, None]
        rewards = np.zeros(taken.shape, np.float32)
        rewards[taken] = dataset.rewards
        to_go = self.agent.returns_to_go(rewards, dataset.lengths, dataset.terminated)
        self.returns, self.last_discount = (data.tensor(x.numpy()[taken]) for x in to_go)
        largest = reward_scale * self.agent.normaliser.rewards(dataset.rewards).abs().max().item()
        self.value_bound = largest / (1 - discount) if discount < 1 else math.inf

        groups: dict[str, list[Tensor]] = {"value_net": [], "policy_net": [], "rates": []}
        for name, parameter in self.agent.named_parameters():
            groups["rates" if "raw_" in name else name.partition(".")[0]].append(parameter)
        self.value_optimiser = Adam(groups["value_net"], value_lr)
        self.policy_optimiser = Adam(groups["policy_net"], policy_lr)
        self.rates_optimiser = Adam(groups["rates"], rates_lr)

    def phases(self) -> list[Phase]:
        return [Phase("policy", self.steps, self.update, self.anneal)]

    def experience(self, rows: Tensor) -> Experience:
        data, episode = self.data, take(self.data.episode, rows)
        return Experience(
            take(data.obs, rows + episode),
            take(data.actions, rows),
            take(self.returns, rows),
            take(data.obs, take(data.starts, episode) + take(data.lengths, episode) + episode),
            take(self.last_discount, rows),
        )

    @torch.no_grad()
    def value_target(self, value: Weights, steps: Experience) -> Tensor:
        """G⁺, with the last state's value held to what the data's rewards can add up to.

        No loss anchors the value of a state that only ends episodes, such as the farthest point of
        a run. Unbounded, it feeds on its own extrapolation until it drowns the returns.
        """
        last = self.agent.value(value, steps.last_obs).clamp(-self.value_bound, self.value_bound)
        return steps.returns + steps.last_discount * last

    def losses(self, inner: Experience, outer: Experience) -> tuple[Tensor, Tensor]:
        """The adapted value's and policy's losses on a new batch, through the inner step."""
        agent = self.agent
        gradient, value, policy = agent.adapt(inner)
        target = self.value_target(agent.value_net.stepped(gradient, TARGET_SHARE), outer)
        estimate = agent.value(value, outer.obs)
        advantage = agent.bootstrapped(value, outer) - estimate.detach()
        action, _ = agent.policy(policy, outer.obs)
        policy_loss = mean(weighted_regression(action, outer.actions, advantage))
        return mean((estimate - target).square()), policy_loss

    def update(self, step: int) -> Metrics:
        tasks = self.data.tasks(self.tasks)
        inner = self.experience(self.inner_rows(tasks, self.batch))
        outer = self.experience(self.data.anywhere(tasks, self.batch))
        value_loss, policy_loss = self.losses(inner, outer)
        optimisers = self.value_optimiser, self.policy_optimiser, self.rates_optimiser
        minimise(value_loss + policy_loss, optimisers)  # the two losses share no weight
        return {"value_loss": value_loss.detach(), "policy_loss": policy_loss.detach()}
