"""One independent SAC agent per task, all trained together as one batched network.

One run gives three qualities: `expert` from the final policy, `medium` from the checkpoint whose
return is nearest to halfway from random to expert, and `replay`, every episode of the run.
"""

from collections.abc import Mapping, Sequence
from dataclasses import fields

import numpy as np
import torch
from torch import Tensor

from omrl_core.backbones.sac import Sac
from omrl_core.collect.base import Order
from omrl_core.collect.uniform import uniform_round
from omrl_core.compute.batch import Batch
from omrl_core.compute.policy import Policy
from omrl_core.compute.resume import Resume, detached, section
from omrl_core.compute.streams import Streams
from omrl_core.data.dataset import Dataset
from omrl_core.envs.rollout import Rollout
from omrl_core.resolve import Count, Fraction, Positive
from omrl_core.types import Array, Episodes


class Buffer:
    """Each task's transitions, with the dense reward where a family has one."""

    def __init__(self, order: Order, episodes: int) -> None:
        spec, tasks = order.family.spec, len(order.tasks)
        self.columns = [spec.obs, spec.act, 1, spec.obs, 1]
        self.capacity = episodes * spec.horizon
        self.rows = torch.zeros(tasks * self.capacity, sum(self.columns), device=order.device)
        self.first = self.capacity * torch.arange(tasks, device=order.device)[:, None]
        self.size = torch.zeros_like(self.first)

    def add(self, run: Rollout) -> None:
        episodes, steps = run.episodes, np.arange(run.episodes.rewards.shape[1])
        rewards = episodes.rewards if run.dense_rewards is None else run.dense_rewards
        done = episodes.terminated[:, None] & (steps == episodes.lengths[:, None] - 1)
        parts = episodes.obs[:, :-1], episodes.actions, rewards, episodes.obs[:, 1:], done
        rows = np.concatenate([np.atleast_3d(part) for part in parts], -1, dtype=np.float32)
        # Padding lands beyond `size`, where the next episode overwrites it.
        places = self.first + self.size + torch.from_numpy(steps).to(self.size)
        self.rows[places] = torch.from_numpy(rows).to(self.rows)
        self.size += torch.from_numpy(episodes.lengths[:, None]).to(self.size)

    def sample(self, rng: Streams, n: int) -> Batch:
        rows = self.rows.index_select(0, (self.first + rng.below(self.size, n)).flatten())
        obs, actions, rewards, next_obs, done = rows.view(rng.members, 1, n, -1).split(
            self.columns, -1
        )
        return Batch(obs, actions, rewards[..., 0], next_obs, done[..., 0])


def sac(
    order: Order,
    *,
    width: Count = 32,
    depth: Count = 2,
    batch: Count = 256,
    lr: Positive = 3e-4,
    discount: Fraction = 0.99,
    target_rate: Fraction = 0.005,
    temperature: Positive = 0.2,
    learn_temperature: bool = False,
    random_episodes: Count = 10,
    iterations: Count = 100,
    episodes_per_iteration: Count = 2,
    updates_per_iteration: Count = 10,
    checkpoints: Count = 30,
    probe_episodes: Count = 4,
) -> dict[str, Dataset]:
    settings = {name: value for name, value in locals().items() if name != "order"}
    spec, rng = order.family.spec, Streams(order.seeds("sac").tolist(), order.device)
    policy = Policy(rng, spec.obs, spec.act, 0, width, depth)
    agent = Sac(
        policy,
        rng,
        [],
        width=width,
        depth=depth,
        lr=lr,
        discount=discount,
        target_rate=target_rate,
        temperature=temperature,
        learn_temperature=learn_temperature,
    )
    no_latent = torch.empty(rng.members, 1, 0, device=order.device)
    # Checkpoints are densest early on, where the return changes fastest.
    marks = sorted({int(x) for x in np.ceil(iterations * np.linspace(0, 1, checkpoints + 1) ** 2)})

    @torch.no_grad()
    def act(obs: Array, reward: Array) -> Array:
        state = torch.from_numpy(obs).to(order.device)[:, None, None]
        return policy.sample(state, None, rng).action[:, 0, 0].cpu().numpy()

    def run(purpose: str, episodes: int, first: int = 0) -> list[Rollout]:
        rng.restart(f"{purpose} {first}")
        return [order.run(act, purpose, first + episode) for episode in range(episodes)]

    resume = Resume(order.scratch)
    if saved := resume.load():
        agent.load_state_dict(section(saved, "agent/"))
        history, kept = _unpack(section(saved, "history/")), section(saved, "kept/")
    else:
        history = [uniform_round(order, "warm-up", i) for i in range(random_episodes)]
        kept = detached(policy.state_dict(), "0/")
    buffer = Buffer(order, random_episodes + iterations * episodes_per_iteration)
    for one in history:
        buffer.add(one)

    def state() -> dict[str, Tensor]:
        parts = {"agent/": agent.state_dict(), "history/": _pack(history), "kept/": kept}
        return {prefix + k: v for prefix, part in parts.items() for k, v in part.items()}

    finished = (len(history) - random_episodes) // episodes_per_iteration
    for iteration in range(finished + 1, iterations + 1):
        for one in run("explore", episodes_per_iteration, first=len(history)):
            history.append(one)
            buffer.add(one)
        for step in range(updates_per_iteration):
            agent.update(lambda: buffer.sample(rng, batch), no_latent, step)
        if iteration in marks:
            kept |= detached(policy.state_dict(), f"{iteration}/")
        resume.offer(state)
        order.progress(iteration / iterations)

    expert = run("expert", order.episodes)
    halfway = (_returns(history[:random_episodes]) + _returns(expert)) / 2
    candidates, gaps = [section(kept, f"{mark}/") for mark in marks], []
    for weights in candidates:
        policy.load_state_dict(weights)
        gaps.append(np.abs(_returns(run("probe", probe_episodes)) - halfway))
    nearest = np.argmin(gaps, 0)
    policy.load_state_dict(
        {
            name: torch.stack([candidates[mark][name][task] for task, mark in enumerate(nearest)])
            for name in candidates[0]
        }
    )
    rounds = {"expert": expert, "medium": run("medium", order.episodes), "replay": history}
    return {q: order.dataset(q, runs, collector="sac", **settings) for q, runs in rounds.items()}


def _returns(rounds: Sequence[Rollout]) -> Array:
    """[T] mean returns, in the reward that SAC optimises."""
    rewards = [r.episodes.rewards if r.dense_rewards is None else r.dense_rewards for r in rounds]
    return np.mean([one.sum(-1) for one in rewards], 0)


def _pack(history: Sequence[Rollout]) -> dict[str, Tensor]:
    rounds = [{**vars(r.episodes), "seeds": r.seeds, "dense": r.dense_rewards} for r in history]
    names = [name for name, value in rounds[0].items() if value is not None]
    return {name: torch.from_numpy(np.stack([one[name] for one in rounds])) for name in names}


def _unpack(saved: Mapping[str, Tensor]) -> list[Rollout]:
    arrays = {name: tensor.numpy() for name, tensor in saved.items()}
    episodes = Episodes(*(arrays[field.name] for field in fields(Episodes)))
    dense = arrays.get("dense", [None] * len(arrays["seeds"]))
    return [Rollout(episodes[i], seeds, dense[i], None) for i, seeds in enumerate(arrays["seeds"])]
