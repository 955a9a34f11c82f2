"""What an evaluation keeps for the report's figures: embeddings, and a point robot's paths."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from torch import Tensor

from omrl_core.adapt.trial import Outcome
from omrl_core.agents.base import Agent
from omrl_core.agents.latent import LatentAgent
from omrl_core.data.dataset import Dataset
from omrl_core.types import Array

from .work import Rows

DRAWN_TASKS = 3  # test tasks whose paths are kept


def uncertainty(outcome: Outcome, row: int, episode: int) -> float | None:
    return float(outcome.uncertainty[episode][row]) if episode in outcome.uncertainty else None


def embeddings(agent: Agent, outcomes: Mapping[str, Outcome], split: Mapping[str, Any]) -> Rows:
    if not isinstance(agent, LatentAgent):
        return []
    latents = {"train": agent.embeddings[0]} | {
        name: one.belief for name, one in outcomes.items() if isinstance(one.belief, Tensor)
    }
    return [
        {"task": task, "split": name, "position": split["positions"][str(task)], "z": _numbers(z)}
        for name, own in latents.items()
        for task, z in zip(split[name], own.tolist(), strict=True)
    ]


def paths(outcome: Outcome, split: Mapping[str, Any], train: Dataset) -> Rows:
    """A dataset episode of each training task, and a few adaptations."""

    def row(goal: Array, obs: Array, **facts: Any) -> dict[str, Any]:
        place = {"goal_x": round(goal[0], 3), "goal_y": round(goal[1], 3)}
        return {**facts, **place, "x": _numbers(obs[:, 0]), "y": _numbers(obs[:, 1])}

    rows, last = [], train.episodes(np.cumsum(np.bincount(train.task)) - 1)
    for i, (task, goal) in enumerate(zip(split["train"], np.array(train.meta.tasks), strict=True)):
        facts: dict[str, Any] = {"episode": 1, "return": last.returns[i].round(3)}
        rows.append(row(goal, last.obs[i], task=task, source="dataset", **facts, uncertainty=None))
    goals = split["evaluated"]["test"]["meta"]["tasks"]
    for i in np.unique(np.linspace(0, len(goals), DRAWN_TASKS + 2)[1:-1].astype(int)):
        for episode, run in enumerate(outcome.rollouts):
            facts = {"episode": episode + 1, "return": run.episodes.returns[i].round(3)}
            facts["uncertainty"] = uncertainty(outcome, i, episode)
            origin = {"task": split["test"][i], "source": "adaptation"}
            rows.append(row(goals[i], run.episodes.obs[i], **origin, **facts))
    return rows


def _numbers(values: Iterable[float]) -> str:
    return " ".join(f"{value:.3f}" for value in values)
