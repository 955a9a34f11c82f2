"""evaluate: one rule, with one seed's checkpoint, on the test tasks."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from omrl_core.adapt.evaluate import evaluate
from omrl_core.adapt.trial import Outcome
from omrl_core.agents.checkpoint import Checkpoint
from omrl_core.agents.latent import LatentAgent
from omrl_core.data import packed
from omrl_core.data.dataset import Dataset
from omrl_core.envs.base import TaskFamily
from omrl_core.resolve import load
from omrl_core.types import Array

from .work import Work, write_rows

FORMAT = 1  # of scores.csv
CONTEXT = {"true task": "none"}
DRAWN_TASKS = 3  # test tasks whose paths are kept for figures

Rows = list[dict[str, Any]]


def run(work: Work) -> None:
    spec, key, recipe = work.spec, work.spec["key"], work.spec["recipe"]
    family = load(spec["use"])(spec["environment"])
    split = json.loads(work.inputs["split"].read_bytes())
    checkpoint = Checkpoint.load(work.inputs["manifest"].parent)
    # An online rule's job is given no `context` file.
    data = packed.read(work.inputs["context"]) if "context" in work.inputs else None
    tasks = np.array(split["test_tasks"])
    env, training = family.make(tasks), checkpoint.training["recipe"]
    steps = training["options"].get("steps")

    agents = [*(checkpoint.earlier() if spec["curves"] else ()), (steps, checkpoint.agent)]
    curves: Rows = []
    for index, (step, agent) in enumerate(agents):

        def progress(fraction: float, index: int = index) -> None:
            work.progress((index + fraction) / len(agents))

        outcome = evaluate(agent, env, tasks, recipe, key["seed"], data, progress)
        curves.append({"step": step, **_measures(outcome.scored.mean(), family, split)})

    protocol = {
        "context": CONTEXT.get(recipe["source"], recipe["source"]),
        "episodes": len(outcome.rollouts),
    }
    run_facts = {
        "protocol": spec["protocol"],
        "train_steps": steps,
        "transitions": split["transitions"],
        "critic_reward": spec["critic_reward"] if split["sparse"] else None,
        "format": FORMAT,
    }
    success = [None] * len(tasks) if outcome.success is None else outcome.success.astype(int)
    tables = {
        "scores": [
            {"task": task, **protocol, **_measures(value, family, split), "success": won}
            | run_facts
            for task, value, won in zip(split["test"], outcome.scored, success, strict=True)
        ],
        "adaptation": [
            {"task": task, "episode": episode + 1, **_measures(value, family, split)}
            | {"uncertainty": _uncertainty(outcome, row, episode)}
            for row, task in enumerate(split["test"])
            for episode, value in enumerate(outcome.returns[row])
        ],
        "curves": curves if spec["curves"] else [],
    }
    if isinstance(checkpoint.agent, LatentAgent):
        tables["embeddings"] = _embeddings(checkpoint.agent, outcome, split)
    if "paths" in work.inputs:
        tables["paths"] = _paths(outcome, split, packed.read(work.inputs["paths"]))
    columns = {
        name: key[name] for name in ("family", "quality", "algo", "preset", "task_seed", "seed")
    }
    for name, rows in tables.items():
        write_rows(work.out / f"results/{name}.csv", [columns | row for row in rows])


def _measures(value: float, family: TaskFamily, split: Mapping[str, Any]) -> dict[str, Any]:
    """A return and its score, which is empty if the dataset has no reference returns."""
    references = np.array([split["expert_return"], split["random_return"]], float)
    score = float(family.score(np.array(value), *references))
    return {
        "return": round(float(value), 5),
        "score": round(score, 6) if np.isfinite(score) else None,
    }


def _uncertainty(outcome: Outcome, row: int, episode: int) -> float | None:
    return float(outcome.uncertainty[episode][row]) if episode in outcome.uncertainty else None


def _numbers(values: Iterable[float]) -> str:
    return " ".join(f"{value:.3f}" for value in values)


def _embeddings(agent: LatentAgent, outcome: Outcome, split: Mapping[str, Any]) -> Rows:
    return [
        {"task": task, "split": side, "position": split["positions"][str(task)], "z": _numbers(z)}
        for side, latents in {"train": agent.embeddings[0], "test": outcome.belief}.items()
        for task, z in zip(split[side], latents.tolist(), strict=True)
    ]


def _paths(outcome: Outcome, split: Mapping[str, Any], train: Dataset) -> Rows:
    """A point robot's paths: a dataset episode of each training task, and a few adaptations."""

    def row(goal: Array, obs: Array, **facts: Any) -> dict[str, Any]:
        place = {"goal_x": round(goal[0], 3), "goal_y": round(goal[1], 3)}
        return {**facts, **place, "x": _numbers(obs[:, 0]), "y": _numbers(obs[:, 1])}

    rows, last = [], train.episodes(np.cumsum(np.bincount(train.task)) - 1)
    for i, (task, goal) in enumerate(zip(split["train"], np.array(train.meta.tasks), strict=True)):
        facts: dict[str, Any] = {
            "episode": 1,
            "return": last.returns[i].round(3),
            "uncertainty": None,
        }
        rows.append(row(goal, last.obs[i], task=task, source="dataset", **facts))
    count = len(split["test"])
    for i in np.unique(np.linspace(0, count, DRAWN_TASKS + 2)[1:-1].astype(int)):
        for episode, run in enumerate(outcome.rollouts):
            facts = {"episode": episode + 1, "return": run.episodes.returns[i].round(3)}
            facts["uncertainty"] = _uncertainty(outcome, i, episode)
            origin = {"task": split["test"][i], "source": "adaptation"}
            rows.append(row(split["test_tasks"][i], run.episodes.obs[i], **origin, **facts))
    return rows
