"""evaluate: one rule, with one seed's checkpoint, on each set of held-out tasks."""

import json
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from omrl_core.adapt.trial import Outcome
from omrl_core.agents.checkpoint import Checkpoint
from omrl_core.data import packed
from omrl_core.data.dataset import Dataset, Meta
from omrl_core.jobs.evaluating import Arena
from omrl_core.report.version import FORMAT
from omrl_core.types import Array

from . import drawings
from .work import Rows, Work, write_rows

CONTEXT = {"true task": "none"}


def run(work: Work) -> None:
    spec, key = work.spec, work.spec["key"]
    split = json.loads(work.inputs["split"].read_bytes())
    checkpoint = Checkpoint.load(work.inputs["manifest"].parent, spec["trust"])
    earlier = checkpoint.earlier() if spec["curves"] else ()
    agents = [*earlier, (spec["train_steps"], checkpoint.agent)]
    tables: dict[str, Rows] = defaultdict(list)
    outcomes: dict[str, Outcome] = {}
    total = len(split["evaluated"]) * len(agents)

    for name, own in split["evaluated"].items():
        arena, data = Arena(Meta(**own["meta"]), spec["families"]), context(work.inputs, name)
        for index, (step, agent) in enumerate(agents, len(outcomes) * len(agents)):

            def progress(fraction: float, index: int = index) -> None:
                work.progress((index + fraction) / total)

            outcome = arena.adapt(agent, spec["recipe"], key["seed"], data, progress)
            scores = _scores(outcome.returns, arena, own["references"])
            which = {"split": name, "episodes": len(outcome.rollouts)}
            means = _measures(outcome.scored.mean(), scores[:, -1].mean())
            tables["curves"] += [{"step": step, **means, **which}] * spec["curves"]
        outcomes[name], facts = outcome, _facts(spec, split, outcome)
        for row, (task, returns) in enumerate(zip(split[name], outcome.returns, strict=True)):
            won = None if outcome.success is None else int(outcome.success[row])
            pooled = arena.families[row].name if arena.meta.families else None
            tables["scores"].append(
                {
                    "task": task,
                    **facts[0],
                    **_measures(returns[-1], scores[row, -1]),
                    "success": won,
                }
                | facts[1]
                | {"split": name, "task_family": pooled, "seen": own["seen"][row]}
                | {"context_size": int(outcome.context_size[row])}
            )
            tables["adaptation"] += [
                {"task": task, "episode": episode + 1, **_measures(value, scores[row, episode])}
                | {"uncertainty": drawings.uncertainty(outcome, row, episode), **which}
                for episode, value in enumerate(returns)
            ]

    if spec["drawn"]:
        tables["embeddings"] = drawings.embeddings(checkpoint.agent, outcomes, split)
    if "paths" in work.inputs:
        tables["paths"] = drawings.paths(outcomes["test"], split, packed.read(work.inputs["paths"]))
    first = {n: key[n] for n in ("family", "quality", "algo", "preset", "task_seed", "seed")}
    for name, rows in tables.items():
        whole = [first | row | {"data_seed": key["data_seed"]} for row in rows]
        write_rows(work.out / f"results/{name}.csv", whole)


def context(inputs: Mapping[str, Any], name: str) -> Dataset | None:
    """The data that a rule may see in one set. An online rule's job is given no such file."""
    path = inputs.get(f"context {name}")
    return packed.read(path) if path else None


def _scores(returns: Array, arena: Arena, references: list[list[float] | None]) -> Array:
    """[tasks, episodes]; NaN where the references cannot carry a score."""
    rows = zip(arena.families, returns, references, strict=True)
    return np.array([f.score(own, *scale) if scale else own * np.nan for f, own, scale in rows])


def _measures(value: float, score: float) -> dict[str, Any]:
    rounded = round(float(score), 6) if np.isfinite(score) else None
    return {"return": round(float(value), 5), "score": rounded}


def _facts(spec: Mapping[str, Any], split: Mapping[str, Any], outcome: Outcome) -> Rows:
    """What ran: the columns before a row's results, and those after them."""
    source = "shifted-closed-loop" if outcome.closed_loop else spec["recipe"]["source"]
    return [
        {"context": CONTEXT.get(source, source), "episodes": len(outcome.rollouts)},
        {
            "protocol": spec["protocol"],
            "train_steps": spec["train_steps"],
            "transitions": split["transitions"],
            "critic_reward": spec["critic_reward"] if split["sparse"] else None,
            "format": FORMAT,
            "collector": split["collector"],
            "data_preset": split["data_preset"],
        },
    ]
