"""The agent of `recall`. A belief is a training task's skill z, or a reward's w to climb."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from omrl_core.agents.base import counted_steps, transitions
from omrl_core.agents.latent import LatentAgent, Tracker
from omrl_core.compute.batch import Batch
from omrl_core.compute.policy import Policy
from omrl_core.compute.streams import Streams
from omrl_core.envs.rollout import repeating
from omrl_core.methods.recall import outcomes
from omrl_core.methods.recall.outcomes import Evidence, Outcome, OutcomeModel
from omrl_core.methods.recall.skills import Adapted
from omrl_core.types import Actor, Array, Context, Episodes, Spec

MOVES = 256  # actions that a climb chooses among


class Script(NamedTuple):
    """The belief that a search ends in."""

    actions: Array  # [T, H, A]


class RecallAgent(LatentAgent):
    """Beliefs are rows (z, w), of which one part is 0."""

    # For each training task, the Gaussian over w of the tasks that are like it.
    means: Tensor  # [K, F, O]
    precisions: Tensor  # [K, F, F]
    dynamics: Tensor  # [S + A + 1, S]: s′ − s is about (s, a, 1) times this
    moves: Tensor  # [MOVES, A], from slight to as strong as can be
    # For search.py.
    effects: Tensor  # [S, A]: a change of state times this is the motion that each action caused
    postures: Tensor  # [K, A]: each training task's median action, such as a closed hand
    top_reward: Tensor  # what the best steps of the training data are paid

    def __init__(
        self,
        spec: Spec,
        rng: Streams,
        *,
        tasks: int,
        latent: int,
        outcome: Outcome,
        rank: int,
        waves: int,
        policy: Mapping[str, Any],
        adapters: int,
    ) -> None:
        super().__init__(spec, tasks, latent + rank + waves, rng)
        self.model = OutcomeModel(spec, rng, outcome, rank, waves)
        self.policy = Policy(rng, spec.obs, spec.act, latent, **policy)
        if adapters:
            shape = latent, adapters, self.policy.net.width, self.policy.net.depth
            self.policy.add_module("net", Adapted(rng, spec.obs, spec.act, *shape))
        eye = torch.eye(self.model.size, device=rng.device)
        self.register_buffer("means", eye.new_zeros(tasks, len(eye), len(self.model.noise)))
        self.register_buffer("precisions", eye.repeat(tasks, 1, 1))
        self.register_buffer("dynamics", eye.new_zeros(spec.obs + spec.act + 1, spec.obs))
        sizes = torch.logspace(-1.5, 0.7, MOVES, device=rng.device)[:, None]
        self.register_buffer("moves", (sizes * rng.normal(MOVES, spec.act)[0]).clamp(-1, 1))
        self.register_buffer("effects", eye.new_zeros(spec.obs, spec.act))
        self.register_buffer("postures", eye.new_zeros(tasks, spec.act))
        self.register_buffer("top_reward", eye.new_zeros(()))

    @torch.no_grad()
    def evidence(self, context: Context) -> Evidence:
        steps, weights = counted_steps(context)
        batch = Batch(*(part[0] for part in transitions(context, steps, self.normaliser)))
        return self.model.evidence(batch, torch.from_numpy(weights).to(batch.obs))

    def likeness(self, evidence: Evidence) -> Tensor:
        """[T, K]: how well each training task explains what was seen in each task."""
        return outcomes.log_likelihoods(evidence, self.means.double(), self.precisions.double())

    def skills(self, evidence: Evidence) -> Tensor:
        return self.embeddings[0, self.likeness(evidence).argmax(1)]

    def climbs(self, evidence: Evidence, like: list[int]) -> Tensor:
        """The beliefs that climb each task's own w, with that of training task `like` as prior."""
        w, _ = outcomes.posterior(
            evidence, self.means[like].double(), self.precisions[like].double()
        )
        return pad(w[..., 0].float(), (self.policy.latent, 0))

    def infer(self, context: Context, rng: np.random.Generator) -> Tensor:
        return self.skills(self.evidence(context))

    def tracker(self, rng: np.random.Generator) -> Tracker:
        total = Evidence.none()

        def observe(step: Episodes) -> Tensor:
            nonlocal total
            total = total.plus(self.evidence(Context.of([step])))
            return self.skills(total)

        return observe

    def motion(self, obs: Array, next_obs: Array) -> Array:
        """[T, A], where 1 is about full speed."""
        return (next_obs - obs) @ self.effects.numpy()

    def actor(self, belief: Tensor | Script, rng: np.random.Generator | None = None) -> Actor:
        if isinstance(belief, Script):
            return repeating(belief.actions)
        z, w = belief.split([self.policy.latent, self.model.size], 1)
        skill, climbing = self.policy_actor(self.policy, z, rng), w.any(1).numpy()

        def act(obs: Array, reward: Array) -> Array:
            actions = skill(obs, reward)
            if climbing.any():
                actions[climbing] = self.uphill(obs[climbing], w[climbing]).numpy()
            return actions

        return act

    @torch.no_grad()
    def uphill(self, obs: Array, w: Tensor) -> Tensor:
        """[T, A]: the move with the highest predicted reward."""
        states = self.normaliser.obs(obs)[:, None].expand(-1, MOVES, -1)
        unknown = torch.zeros(len(w), MOVES)
        steps = Batch(states, self.moves.expand(len(w), -1, -1), unknown, states, unknown)
        moved = states + outcomes.regression(steps, "state")[0] @ self.dynamics
        return self.moves[self.model.reward(steps._replace(next_obs=moved), w).argmax(1)]
