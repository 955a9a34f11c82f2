"""MACAW's agent (Mitchell et al., 2021): its belief is the policy's weights after one SGD step."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from omrl_core.agents.base import AdaptiveAgent, Steps, counted_steps, transitions
from omrl_core.compute.layers import affine, uniform_parameter
from omrl_core.compute.policy import HALF_LOG_2PI
from omrl_core.compute.streams import Streams
from omrl_core.types import Actor, Array, Context, Spec

ACTION_STD = 0.2
MAX_WEIGHT = 20
HEAD_WIDTH = 32

Weights = list[Tensor]  # for each layer [P, T, (inputs + 1) * outputs]; the last row is the bias


class Experience(NamedTuple):
    """[P, T, N] steps, each with the rest of its episode summed up."""

    obs: Tensor
    actions: Tensor
    returns: Tensor  # G, the discounted reward-to-go
    last_obs: Tensor
    last_discount: Tensor  # γ^(H - t), or 0 if the episode terminated


class WeightTransform(nn.Module):
    """A layer whose weights are generated, W = uA + c, so that one step changes W at high rank."""

    def __init__(self, rng: Streams, inputs: int, outputs: int, code: int, inner_lr: float) -> None:
        super().__init__()
        self.shape = inputs + 1, outputs
        self.u = nn.Parameter(rng.normal(1, code) / outputs)
        self.a = uniform_parameter(rng, code**-0.5, code, math.prod(self.shape))
        self.c = uniform_parameter(rng, code**-0.5, 1, math.prod(self.shape))
        rates = torch.full((rng.members, 1, 3), math.log(inner_lr), device=rng.device)
        self.raw_rates = nn.Parameter(rates)

    def generate(self, tasks: int) -> Tensor:
        return torch.baddbmm(self.c, self.u.expand(-1, tasks, -1), self.a)

    def stepped(self, g: Tensor, share: float = 1.0) -> Tensor:
        """W after an SGD step on u, A and c, given each task's g = ∂L/∂W.

        As ∂L/∂u = gAᵀ, ∂L/∂A = uᵀg and ∂L/∂c = g, no task needs a copy of A.
        """
        u_rate, a_rate, c_rate = (share * softplus(self.raw_rates)).split(1, -1)
        u = self.u - u_rate * (g @ self.a.mT)
        overlap = (u * self.u).sum(-1, keepdim=True)
        return torch.baddbmm(self.c, u, self.a) - (a_rate * overlap + c_rate) * g


class AdaptableNet(nn.Module):
    def __init__(
        self, rng: Streams, shapes: Sequence[tuple[int, int]], code: int, inner_lr: float
    ) -> None:
        super().__init__()
        self.layers = [WeightTransform(rng, *shape, code, inner_lr) for shape in shapes]
        self.registered = nn.ModuleList(self.layers)

    def forward(self, weights: Weights, x: Tensor, layers: range) -> Tensor:
        """Apply these layers, with ReLU between them, to x [P, T, N, I]."""
        rows = x.flatten(0, 1)
        for index in layers:
            weight, bias = (
                weights[index]
                .reshape(len(rows), *self.layers[index].shape)
                .split([rows.shape[-1], 1], 1)
            )
            rows = affine(rows if index == layers[0] else rows.relu(), weight, bias)
        return rows.unflatten(0, x.shape[:2])

    def gradients(self, tasks: int, loss: Callable[[Weights], Tensor]) -> Weights:
        """Each task's ∂L/∂W, itself differentiable while training."""
        second_order = torch.is_grad_enabled()
        with torch.enable_grad():
            weights = [layer.generate(tasks).requires_grad_() for layer in self.layers]
            total = loss(weights).sum()
            return list(torch.autograd.grad(total, weights, create_graph=second_order))

    def stepped(self, gradients: Weights, share: float = 1.0) -> Weights:
        return [layer.stepped(g, share) for layer, g in zip(self.layers, gradients, strict=True)]


class GradientAgent(AdaptiveAgent):
    def __init__(
        self,
        spec: Spec,
        rng: Streams,
        *,
        width: int,
        depth: int,
        code: int,
        inner_lr: float,
        head_weight: float,
        batch: int,
        discount: float,
        reward_scale: float,
    ) -> None:
        super().__init__(spec, rng)
        self.depth, self.batch = depth, batch
        self.discount, self.reward_scale = discount, reward_scale
        trunk = [(spec.obs, width)] + [(width, width)] * (depth - 1)
        head = [(width + spec.act, HEAD_WIDTH), (HEAD_WIDTH, 1)]
        self.value_net = AdaptableNet(rng, [*trunk, (width, 1)], code, inner_lr)
        self.policy_net = AdaptableNet(rng, [*trunk, (width, spec.act), *head], code, inner_lr)
        start = torch.full((rng.members, 1), math.log(head_weight), device=rng.device)
        self.raw_head_weight = nn.Parameter(start)

    def value(self, weights: Weights, obs: Tensor) -> Tensor:
        return self.value_net(weights, obs, range(self.depth + 1)).squeeze(-1)

    def policy(self, weights: Weights, obs: Tensor) -> tuple[Tensor, Tensor]:
        """The mean action, and the features that the advantage head shares."""
        features = self.policy_net(weights, obs, range(self.depth)).relu()
        action = self.policy_net(weights, features, range(self.depth, self.depth + 1))
        return action.tanh(), features

    @torch.no_grad()
    def bootstrapped(self, value: Weights, steps: Experience) -> Tensor:
        """G⁺: the return, completed by the value of the state where time ran out."""
        return steps.returns + steps.last_discount * self.value(value, steps.last_obs)

    @torch.no_grad()
    def advantage(self, value: Weights, steps: Experience) -> Tensor:
        return self.bootstrapped(value, steps) - self.value(value, steps.obs)

    def inner_value_loss(self, value: Weights, steps: Experience) -> Tensor:
        return (self.value(value, steps.obs) - steps.returns).square().mean(-1)

    def inner_policy_loss(self, policy: Weights, steps: Experience, advantage: Tensor) -> Tensor:
        """[P, T]: weighted regression, plus the head's regression on the advantage."""
        action, features = self.policy(policy, steps.obs)
        x = torch.cat([features, steps.actions], -1)
        head = self.policy_net(policy, x, range(self.depth + 1, self.depth + 3)).squeeze(-1)
        head_loss = softplus(self.raw_head_weight) * (head - advantage).square().mean(-1)
        return weighted_regression(action, steps.actions, advantage) + head_loss

    def adapt(self, steps: Experience) -> tuple[Weights, Weights, Weights]:
        """The inner step: the value's gradient, the adapted value and the adapted policy."""
        tasks = steps.obs.shape[1]
        gradient = self.value_net.gradients(tasks, lambda w: self.inner_value_loss(w, steps))
        value = self.value_net.stepped(gradient)
        advantage = self.advantage(value, steps)
        policy = self.policy_net.stepped(
            self.policy_net.gradients(tasks, lambda w: self.inner_policy_loss(w, steps, advantage))
        )
        return gradient, value, policy

    def unadapted(self, tasks: int) -> Weights:
        return [layer.generate(tasks) for layer in self.policy_net.layers]

    def returns_to_go(
        self, rewards: Array, lengths: Array, terminated: Array
    ) -> tuple[Tensor, Tensor]:
        """G and the last discount [..., H], from padded episodes' rewards."""
        time = torch.arange(rewards.shape[-1])
        left = torch.from_numpy(lengths)[..., None] - time
        scaled = self.reward_scale * self.normaliser.rewards(rewards).cpu() * (left > 0)
        decay = (self.discount ** (time[:, None] - time).abs()).tril().to(scaled)
        cut_short = torch.from_numpy(~terminated)[..., None]
        return scaled @ decay, (cut_short * self.discount ** left.clamp(min=0)).to(scaled)

    @torch.no_grad()
    def infer(self, context: Context, rng: np.random.Generator) -> Weights:
        counted, weights = counted_steps(context)
        picks = [rng.choice(len(w), self.batch, p=w / w.sum(dtype=float)) for w in weights]
        at = Steps(counted.task, *(np.take_along_axis(a, np.stack(picks), 1) for a in counted[1:]))
        episodes, batch = context.episodes, transitions(context, at, self.normaliser)
        returns, discount = self.returns_to_go(
            episodes.rewards, episodes.lengths, episodes.terminated
        )
        ends = at._replace(step=episodes.lengths[at.task, at.episode])
        last_obs = self.normaliser.obs(episodes.obs[ends])
        remainder = (part[None] for part in (returns[at], last_obs, discount[at]))
        return self.adapt(Experience(batch.obs, batch.actions, *remainder))[2]

    def actor(self, belief: Weights, rng: np.random.Generator | None = None) -> Actor:
        weights = [weight.contiguous() for weight in belief]

        @torch.no_grad()
        def act(obs: Array, reward: Array) -> Array:
            action = self.policy(weights, self.normaliser.obs(obs)[None, :, None])[0][0, :, 0]
            noise = 0 if rng is None else rng.normal(0, ACTION_STD, action.shape)
            return np.clip(action.numpy() + noise, -1, 1, dtype=np.float32)

        return act


def softplus(x: Tensor) -> Tensor:
    """Torch's own rounds a short tensor differently as the population grows."""
    return x.exp().log1p()


def weighted_regression(action: Tensor, logged: Tensor, advantage: Tensor) -> Tensor:
    """[P, T]: -ω log π, where ω = exp of the advantage standardised within the task's batch."""
    spread = advantage.std(-1, keepdim=True) + 1e-6
    standard = (advantage - advantage.mean(-1, keepdim=True)) / spread
    surprise = ((logged - action) / ACTION_STD).square() / 2 + math.log(ACTION_STD) + HALF_LOG_2PI
    return (standard.clamp(max=math.log(MAX_WEIGHT)).exp() * surprise.sum(-1)).mean(-1)
