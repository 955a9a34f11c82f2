"""A SAC collection run, which goes on where it was if it is killed.

`expert` comes from the final policy. `medium` comes from the checkpoint whose return in each task
is nearest to halfway from random to expert. `mixed` comes from checkpoints early to final. All act
stochastically.
"""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import torch
from torch import Tensor

from omrl_core.collect.base import Effort
from omrl_core.collect.costs import updating
from omrl_core.collect.review import mean_returns, review_returns, review_success
from omrl_core.collect.sac_agents import Agents
from omrl_core.collect.stages import halfway, marks, mixture
from omrl_core.collect.uniform import uniform_round
from omrl_core.compute.resume import Resume
from omrl_core.compute.streams import Streams
from omrl_core.compute.tensors import detached, section
from omrl_core.envs.base import TaskFamily
from omrl_core.envs.rollout import Rollout
from omrl_core.types import Episodes

Weights = dict[str, Tensor]

TRAINING_SHARE = 0.8  # of the progress bar


def collect(agents: Agents) -> dict[str, list[Rollout]]:
    """Rounds of episodes by quality. Those of `replay` are the explorers'."""
    order, settings, count = agents.order, agents.settings, len(agents.order.tasks)
    history, kept = train(agents)
    rng = Streams(order.seeds("sac").tolist(), order.device)
    policy, last = agents.new_policy(rng), settings.iterations
    candidates = sorted({0, *marks(last, settings.checkpoints)})
    stages = [marks(last)[stage] for stage in mixture(order.episodes)]
    planned = 2 * order.episodes + len(candidates) * settings.probe_episodes + len(stages)
    finished = 0

    def run(chosen: Sequence[int], purpose: str, episodes: int, first: int = 0) -> list[Rollout]:
        """Episodes in which each task follows its own agent, as it was at its chosen iteration."""
        nonlocal finished
        sources = [(kept[mark], task % agents.rng.members) for task, mark in enumerate(chosen)]
        policy.load_state_dict(
            {name: torch.stack([w[name][i] for w, i in sources]) for name in kept[0]}
        )
        rng.restart(f"{purpose} {first}")
        rounds = []
        for episode in range(first, first + episodes):
            rounds.append(agents.play(order, policy, rng, purpose, episode))
            finished += 1
            order.progress(TRAINING_SHARE + (1 - TRAINING_SHARE) * finished / planned)
        return rounds

    expert = run([last] * count, "expert", order.episodes)
    probes = [run([mark] * count, "probe", settings.probe_episodes) for mark in candidates]
    groups = [agents.random_rounds(history), expert, *probes]
    random, final, *curve = (mean_returns(rounds, dense=True) for rounds in groups)
    review_success(order, expert)
    review_returns(order, final, random, best=np.max(curve, 0))
    random, final, *curve = map(mean_returns, groups)
    medium = run([candidates[i] for i in halfway(curve, random, final)], "medium", order.episodes)
    mixed: list[Rollout] = []
    for mark in sorted(set(stages)):
        mixed += run([mark] * count, "mixed", stages.count(mark), len(mixed))
    return {"expert": expert, "medium": medium, "mixed": mixed, "replay": history}


def effort(family: TaskFamily, order: Mapping[str, Any], options: Mapping[str, Any]) -> Effort:
    """Of a run with one agent for each task, or with `explorers` of one for all."""
    tasks, iterations = order["stop"] - order["start"], options["iterations"]
    history = options["random_episodes"] + iterations * options["episodes_per_iteration"]
    explored = history * min(1, options.get("explorers", tasks) / tasks)
    probes = options["checkpoints"] * options["probe_episodes"]
    agents, updates = 1 if "explorers" in options else tasks, options["updates_per_iteration"]
    seconds = updating(family, agents, iterations * updates, options)
    return Effort(explored + probes + 2 * order["episodes"], seconds, replay=history)


def train(agents: Agents) -> tuple[list[Rollout], dict[int, Weights]]:
    """Every round of episodes that was run, and the policy's checkpoints by iteration."""
    order, settings = agents.order, agents.settings
    wanted = {0, *marks(settings.iterations, settings.checkpoints), *marks(settings.iterations)}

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
        if iteration + 1 in wanted:
            kept |= detached(agents.policy.state_dict(), f"{iteration + 1}/")
        resume.offer(state)
        order.progress(TRAINING_SHARE * (iteration + 1) / settings.iterations)
    return history, {mark: section(kept, f"{mark}/") for mark in wanted}


def _pack(history: Sequence[Rollout]) -> Weights:
    rounds = [{**vars(run), **vars(run.episodes)} for run in history]
    names = [name for name, value in rounds[0].items() if isinstance(value, np.ndarray)]
    return {name: torch.from_numpy(np.stack([one[name] for one in rounds])) for name in names}


def _unpack(saved: Mapping[str, Tensor]) -> list[Rollout]:
    def restore(i: int) -> Rollout:
        arrays = {name: tensor[i].numpy() for name, tensor in saved.items()}
        episodes = Episodes(*(arrays[field.name] for field in fields(Episodes)))
        extras = [arrays.get(name) for name in ("dense_rewards", "success", "features", "noise")]
        return Rollout(episodes, arrays["seeds"], *extras)

    return [restore(i) for i in range(len(saved["seeds"]))]
