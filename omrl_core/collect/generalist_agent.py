"""The generalist's networks and update: SAC, tuned for the most progress per second of one core.

It differs from `backbones.sac` in its n-step returns, its critics with LayerNorm, and a target
that lies between the mean of the two critics and their minimum.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from omrl_core.collect.behaviour import LAYERS, Weights, log_std
from omrl_core.compute.batch import Metrics
from omrl_core.compute.layers import uniform_parameter
from omrl_core.compute.optim import Adam, frozen_copy, soft_update
from omrl_core.compute.policy import HALF_LOG_2PI
from omrl_core.compute.replay import Execution
from omrl_core.compute.streams import Streams
from omrl_core.resolve import Count, Fraction, Positive, Weight


@dataclass(frozen=True, kw_only=True)
class Settings:
    updates: Count = 280_000
    steps_per_update: Positive = 4.0
    robots: Count = 16  # tasks, drawn afresh, that run each round of episodes
    episode_steps: Count = 200  # fewer give more practice at starting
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
    facing: Weight = 0.0  # and this times the cosine between the robot's front and its goal
    first_entropy: float = -0.3  # the target per action, which moves evenly to `last_entropy`
    last_entropy: float = -1.0
    execution: Execution = "auto"


def layer_norm(x: Tensor) -> Tensor:
    """Written out, because a tape cannot record the gradient of torch's own."""
    x = x - x.mean(-1, keepdim=True)
    return x * (x.square().mean(-1, keepdim=True) + 1e-5).rsqrt()


class Net(nn.Module):
    """Two hidden layers, for inputs [N, I]."""

    def __init__(self, rng: Streams, inputs: int, width: int, outputs: int, norm: bool) -> None:
        super().__init__()
        self.norm = norm
        for i, (n, m) in enumerate(pairwise([inputs, *[width] * (LAYERS - 1), outputs])):
            bound = n**-0.5 if i < LAYERS - 1 else 3e-3
            setattr(self, f"weight{i}", uniform_parameter(rng, bound, m, heads=n))
            setattr(self, f"bias{i}", uniform_parameter(rng, bound, heads=m))

    def forward(self, x: Tensor) -> Tensor:
        for i in range(LAYERS):
            if i:
                x = (layer_norm(x) if self.norm else x).relu()
            weight, bias = getattr(self, f"weight{i}"), getattr(self, f"bias{i}")
            narrow = len(bias) == 1  # a shape at which BLAS is slow
            x = ((x * weight.T).sum(-1, keepdim=True) if narrow else x @ weight) + bias
        return x


class Agent(nn.Module):
    """`update` learns from `rows`: inputs, action, n-step return, later inputs, their discount."""

    centre: Tensor
    spread: Tensor
    entropy: Tensor

    def __init__(self, rng: Streams, inputs: int, act: int, settings: Settings) -> None:
        super().__init__()
        self.rng, self.settings = rng, settings
        self.columns = [inputs, act, 1, inputs, 1]
        self.rows = torch.zeros(settings.batch, sum(self.columns), device=rng.device)
        self.policy = Net(rng, inputs, settings.width, 2 * act, norm=False)
        self.policy.get_parameter(f"bias{LAYERS - 1}").data[act:] = 0.5  # a deviation of 0.38
        critics = (Net(rng, inputs + act, settings.critic_width, 1, norm=True) for _ in range(2))
        self.q = nn.ModuleList(critics)
        self.q_target = frozen_copy(self.q)
        self.log_temperature = nn.Parameter(self.rows.new_full((1,), math.log(0.01)))
        self.critic_optimiser = Adam(self.q.parameters(), settings.lr)
        self.policy_optimiser = Adam(
            [*self.policy.parameters(), self.log_temperature], settings.policy_lr
        )
        self.register_buffer("centre", self.rows.new_zeros(inputs))
        self.register_buffer("spread", self.rows.new_ones(inputs))
        self.register_buffer("entropy", self.rows.new_zeros(()))

    def weights(self) -> Weights:
        tensors = {"centre": self.centre, "spread": self.spread, **self.policy.state_dict()}
        return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}

    def schedule(self, progress: float) -> None:
        first, last = self.settings.first_entropy, self.settings.last_entropy
        self.entropy.fill_(self.columns[1] * (first + progress * (last - first)))
        for optimiser in (self.critic_optimiser, self.policy_optimiser):
            optimiser.anneal(min(1, 1.9 - 1.8 * progress))

    def sample(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Actions [N, A], and by how much [N, 1] their entropy falls short of the target."""
        mean, raw = self.policy(inputs).chunk(2, -1)
        noise, scale = self.rng.normal(*mean.shape)[0], log_std(raw.contiguous().tanh())
        action = (mean + noise * scale.exp()).tanh()
        log_prob = -0.5 * noise.square() - scale - HALF_LOG_2PI - (1 + 1e-6 - action.square()).log()
        return action, log_prob.sum(-1, keepdim=True) + self.entropy

    def values(self, critics: nn.ModuleList, inputs: Tensor, action: Tensor) -> Sequence[Tensor]:
        both = torch.cat([inputs, action], -1)
        return [critic(both) for critic in critics]

    def critic_loss(
        self, inputs: Tensor, action: Tensor, returns: Tensor, later: Tensor, discount: Tensor
    ) -> Tensor:
        with torch.no_grad():
            chosen, shortfall = self.sample(later)
            one, other = self.values(self.q_target, later, chosen)
            future = (one + other - self.settings.pessimism * (one - other).abs()) / 2
            future -= self.log_temperature.exp() * shortfall
            target = self.settings.reward_scale * returns + discount * future
        one, other = self.values(self.q, inputs, action)
        return ((one - target).square() + (other - target).square()).mean()

    def policy_loss(self, inputs: Tensor, critic: int) -> Tensor:
        """The temperature's loss too. The critics take turns, which halves their cost."""
        action, shortfall = self.sample(inputs)
        value = self.q[critic](torch.cat([inputs, action], -1))
        loss = self.log_temperature.detach().exp() * shortfall - value
        return (loss - self.log_temperature * shortfall.detach()).mean()

    def update(self, step: int) -> Metrics:
        inputs, action, returns, later, discount = self.rows.split(self.columns, -1)
        inputs, later = ((x - self.centre) / self.spread for x in (inputs, later))
        loss = self.critic_loss(inputs, action, returns, later, discount)
        metrics = {"critic_loss": self.critic_optimiser.minimise(loss)}
        if (critic := self.kind(step)) is not None:
            metrics["policy_loss"] = self.policy_optimiser.minimise(
                self.policy_loss(inputs, critic)
            )
        soft_update(self.q_target, self.q, self.settings.target_rate)
        return metrics

    def kind(self, step: int) -> int | None:
        """Which critic the policy learns from at this step, if any."""
        turn, rest = divmod(step, self.settings.policy_period)
        return None if rest else turn % 2
