"""A SAC collection run, which goes on where it was if it is killed.

`expert` comes from the final policy. `medium` comes from the checkpoint whose return in each task
is nearest to halfway from random to expert. Both act stochastically.
"""

from collections.abc import Mapping, Sequence
from dataclasses import fields

import numpy as np
import torch
from torch import Tensor

from omrl_core.collect.review import review_returns, review_success
from omrl_core.collect.sac_agents import Agents
from omrl_core.collect.uniform import uniform_round
from omrl_core.compute.resume import Resume, detached, section
from omrl_core.compute.streams import Streams
from omrl_core.envs.rollout import Rollout
from omrl_core.types import Array, Episodes

Weights = dict[str, Tensor]

TRAINING_SHARE = 0.8  # of the progress bar


def collect(agents: Agents) -> dict[str, list[Rollout]]:
    """Rounds of episodes by quality. Those of `replay` are the explorers'."""
    order, settings, count = agents.order, agents.settings, len(agents.order.tasks)
    history, checkpoints = train(agents)
    rng = Streams(order.seeds("sac").tolist(), order.device)
    policy = agents.new_policy(rng)
    planned, finished = 2 * order.episodes + len(checkpoints) * settings.probe_episodes, 0

    def run(chosen: Sequence[int] | Array, purpose: str, episodes: int) -> list[Rollout]:
        """Episodes in which each task follows its own agent at its chosen checkpoint."""
        nonlocal finished
        sources = [(checkpoints[c], task % agents.rng.members) for task, c in enumerate(chosen)]
        policy.load_state_dict(
            {name: torch.stack([w[name][i] for w, i in sources]) for name in checkpoints[0]}
        )
        rng.restart(f"{purpose} 0")
        rounds = []
        for episode in range(episodes):
            rounds.append(agents.play(order, policy, rng, purpose, episode))
            finished += 1
            order.progress(TRAINING_SHARE + (1 - TRAINING_SHARE) * finished / planned)
        return rounds

    expert = run([-1] * count, "expert", order.episodes)
    probes = [run([c] * count, "probe", settings.probe_episodes) for c in range(len(checkpoints))]
    groups = [agents.random_rounds(history), expert, *probes]
    random, final, *curve = (_mean_returns(rounds, dense=True) for rounds in groups)
    review_success(order, expert)
    review_returns(order, final, random, best=np.max(curve, 0))
    random, final, *curve = (_mean_returns(rounds, dense=False) for rounds in groups)
    nearest = np.abs(curve - (random + final) / 2).argmin(0)
    return {"expert": expert, "medium": run(nearest, "medium", order.episodes), "replay": history}


def train(agents: Agents) -> tuple[list[Rollout], list[Weights]]:
    """Every round of episodes that was run, and the policy's checkpoints from first to last."""
    order, settings = agents.order, agents.settings
    # Checkpoints are densest early on, where the return changes fastest.
    spacing = np.linspace(0, 1, settings.checkpoints + 1) ** 2
    marks = sorted({int(mark) for mark in np.ceil(settings.iterations * spacing)})

    resume, warm_up = Resume(order.scratch), settings.random_episodes
    if saved := resume.load():
        agents.sac.load_state_dict(section(saved, "agent/"))
        history, kept = _unpack(section(saved, "history/")), section(saved, "kept/")
    else:
        history = [uniform_round(agents.explorers(i), "warm-up", i) for i in range(warm_up)]
        kept = detached(agents.policy.state_dict(), "0/")
    agents.calibrate(history[:warm_up])
    for round_, run in enumerate(history):
        agents.remember(agents.explorers(round_), run)

    def state() -> Weights:
        parts = {"agent/": agents.sac.state_dict(), "history/": _pack(history), "kept/": kept}
        return {prefix + k: v for prefix, part in parts.items() for k, v in part.items()}

    for iteration in range(
        (len(history) - warm_up) // settings.episodes_per_iteration, settings.iterations
    ):
        agents.rng.restart(f"explore {len(history)}")
        for _ in range(settings.episodes_per_iteration):
            explorers = agents.explorers(len(history))
            run = agents.play(explorers, agents.policy, agents.rng, "explore", len(history))
            agents.remember(explorers, run)
            history.append(run)
        agents.learn(iteration / settings.iterations)
        if iteration + 1 in marks:
            kept |= detached(agents.policy.state_dict(), f"{iteration + 1}/")
        resume.offer(state)
        order.progress(TRAINING_SHARE * (iteration + 1) / settings.iterations)
    return history, [section(kept, f"{mark}/") for mark in marks]


def _mean_returns(rounds: Sequence[Rollout], dense: bool) -> Array:
    """[T], in the reward that SAC optimises or in the one that is reported."""
    return np.mean([(run.dense if dense else run.episodes.rewards).sum(-1) for run in rounds], 0)


def _pack(history: Sequence[Rollout]) -> Weights:
    rounds = [{**vars(run), **vars(run.episodes)} for run in history]
    names = [name for name, value in rounds[0].items() if isinstance(value, np.ndarray)]
    return {name: torch.from_numpy(np.stack([one[name] for one in rounds])) for name in names}


def _unpack(saved: Mapping[str, Tensor]) -> list[Rollout]:
    def restore(i: int) -> Rollout:
        arrays = {name: tensor[i].numpy() for name, tensor in saved.items()}
        episodes = Episodes(*(arrays[field.name] for field in fields(Episodes)))
        extras = [arrays.get(name) for name in ("dense_rewards", "success", "features")]
        return Rollout(episodes, arrays["seeds"], *extras)

    return [restore(i) for i in range(len(saved["seeds"]))]
