"""From a dataset and a recipe to one checkpoint per seed."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from omrl_core.agents.checkpoint import Checkpoint
from omrl_core.compute.device import choose, has_bfloat16
from omrl_core.compute.layers import use_bfloat16
from omrl_core.compute.loop import fit
from omrl_core.compute.streams import Streams
from omrl_core.data.dataset import Dataset
from omrl_core.data.sampler import Sampler
from omrl_core.learners.base import Learner, Options
from omrl_core.learners.watch import watching
from omrl_core.resolve import load


class Trained(NamedTuple):
    checkpoint: Checkpoint
    log: list[dict[str, Any]]  # rows of phase, step, metric and value


def build(dataset: Dataset, recipe: Options, seeds: Sequence[int], device: str = "cpu") -> Learner:
    """`recipe` comes from `presets.recipes.learner`."""
    data = Sampler(dataset, Streams(seeds, device), recipe["normalise"], recipe["dense_critic"])
    learner = load(recipe["use"])(data, **recipe["options"])
    if recipe["bfloat16"] and has_bfloat16(device):
        use_bfloat16(learner)
    return learner


def train(
    dataset: Dataset,
    recipe: Options,
    seeds: Sequence[int],
    device: str = "auto",
    scratch: Path | None = None,
    progress: Callable[[float], None] = lambda fraction: None,
    watch: Mapping[int, Path] | None = None,
) -> list[Trained]:
    """Train the seeds together, as one batched network, on every task of `dataset`."""
    learner = build(dataset, recipe, seeds, choose(device))
    phases, snapshots = learner.phases(), recipe["snapshots"]
    with watching(watch, seeds) as report:
        how = recipe["execution"]
        history = fit(
            learner, phases, learner.rng, learner.export, snapshots, scratch, progress, how, report
        )
    agent, meta = learner.export(), dataset.meta
    source: dict[str, Any] = {
        "family": meta.family,
        "quality": meta.quality,
        "task_ids": meta.task_ids,
        "environment": meta.environment,
        "tasks": meta.tasks,
        "families": meta.families,
    }
    source["task_seed"] = meta.provenance.get("task_seed")
    order = [phase.name for phase in phases]
    keys = sorted(
        (order.index(phase), int(step), metric)
        for phase, step, metric in (key.split("/") for key in history.log)
    )
    results = []
    for member, seed in enumerate(seeds):
        training = {**source, "seed": seed, "recipe": recipe}
        rows = [{"phase": order[i], "step": step, "metric": metric} for i, step, metric in keys]
        for row in rows:
            row["value"] = float(history.log["{phase}/{step}/{metric}".format(**row)][member])
        results.append(
            Trained(Checkpoint.of_member(agent, history.snapshots, member, training), rows)
        )
    return results
