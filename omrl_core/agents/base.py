"""An agent is what training leaves behind: everything needed to adapt and to act."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from omrl_core.compute.batch import Batch
from omrl_core.compute.normaliser import Normaliser
from omrl_core.compute.streams import Streams
from omrl_core.types import Actor, Array, Context, Spec

Gaussian = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]  # such as a `Policy`


class Agent(nn.Module):
    """A belief is what an agent holds of T tasks: latent vectors, adapted weights or a GRU state.

    An agent is used through `infer` and `actor`, which take and give NumPy arrays. A checkpoint
    holds its `state_dict` and its `config`: the arguments that it was made with, which must be
    plain JSON. The agent of a learner that batches seeds also takes `rng`, for its P members.
    """

    config: dict[str, Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        agent = super().__new__(cls)
        given = inspect.signature(cls.__init__).bind_partial(agent, *args)
        agent.config = dict(list(given.arguments.items())[1:]) | kwargs
        for supplied in ("spec", "rng"):
            agent.config.pop(supplied, None)
        return agent

    def __init__(self, spec: Spec, rng: Streams | None = None) -> None:
        super().__init__()
        self.spec = spec
        self.normaliser = Normaliser(rng or Streams([0], torch.get_default_device()), spec.obs)

    def infer(self, context: Context, rng: np.random.Generator) -> Any:
        """The belief about each of the context's tasks."""
        raise NotImplementedError

    def actor(self, belief: Any, rng: np.random.Generator | None = None) -> Actor:
        """The policy under a belief: deterministic, or stochastic if given `rng`."""
        raise NotImplementedError

    def policy_actor(self, policy: Gaussian, z: Tensor, rng: np.random.Generator | None) -> Actor:
        """π(a | s, z) for one z [T, Z] per task."""

        @torch.no_grad()
        def act(obs: Array, reward: Array) -> Array:
            mean, log_std = policy(self.normaliser.obs(obs)[None, :, None], z[None])
            return squash(mean[0, :, 0], log_std[0, :, 0], rng)

        return act


def squash(mean: Tensor, log_std: Tensor, rng: np.random.Generator | None) -> Array:
    if rng is not None:
        mean = mean + log_std.exp() * torch.from_numpy(rng.standard_normal(mean.shape)).to(mean)
    return mean.tanh().cpu().numpy()


class AdaptiveAgent(Agent):
    """An agent that infers the task from a context, as the controls do not."""


class Steps(NamedTuple):
    """Places in a context's episodes: `array[steps]` is [T, N, ...]."""

    task: Array
    episode: Array
    step: Array


def counted_steps(context: Context) -> tuple[Steps, Array]:
    """The steps that count, padded to one number per task, and their weights [T, N]."""
    weights = context.weights.reshape(len(context.weights), -1)
    order = np.argsort(weights == 0, 1, kind="stable")[:, : np.count_nonzero(weights, 1).max()]
    episode, step = np.divmod(order, context.weights.shape[-1])
    steps = Steps(np.arange(len(weights))[:, None], episode, step)
    return steps, context.weights[steps]


def transitions(context: Context, at: Steps, normaliser: Normaliser) -> Batch:
    """[1, T, N] transitions, as training saw them."""
    episodes, whole = context.episodes, (at.task, at.episode)
    done = episodes.terminated[whole] & (at.step == episodes.lengths[whole] - 1)
    obs = normaliser.obs(episodes.obs[at])
    parts = (
        obs,
        torch.from_numpy(episodes.actions[at]).to(obs),
        normaliser.rewards(episodes.rewards[at]),
        normaliser.obs(episodes.obs[at._replace(step=at.step + 1)]),
        torch.from_numpy(done).to(obs),
    )
    return Batch(*(part[None] for part in parts))
