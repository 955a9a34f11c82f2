"""omrl from Python, without DVC: the same presets and code as the pipeline."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from omrl_core import names
from omrl_core.adapt import evaluate as harness
from omrl_core.adapt.trial import Outcome
from omrl_core.agents.base import Agent
from omrl_core.agents.checkpoint import Checkpoint
from omrl_core.collect.assemble import assemble
from omrl_core.collect.orders import orders, usual_test_tasks
from omrl_core.collect.run import run_collector
from omrl_core.data import ids, minari_io, splits
from omrl_core.data.dataset import Dataset, Meta
from omrl_core.errors import OmrlError, unknown
from omrl_core.learners import train as training
from omrl_core.presets import recipes
from omrl_core.presets.tags import PRESETS, PROTOCOLS, Tags
from omrl_core.resolve import Count, Natural, checked


def load_dataset(id: str, root: Path | str | None = None, family: str | None = None) -> Dataset:
    """A dataset whose tasks need a family of your own opens only if `family` names it too."""
    root = root or os.environ.get("MINARI_DATASETS_PATH") or "data/minari"
    dataset = minari_io.read(Path(root).expanduser(), ids.typed(id))
    if not minari_io.built_in(dataset.meta) and dataset.meta.environment != family:
        raise OmrlError(
            f"using {id} would import {dataset.meta.environment!r}. "
            "If that is your own code, pass it as family=."
        )
    return dataset


def load_agent(folder: Path | str) -> Agent:
    """The agent in a checkpoint, such as data/models/focal/reach/expert/seed0."""
    return Checkpoint.load(folder).agent


def collect(
    family: str,
    quality: str = "expert",
    *,
    preset: str = "fast",
    protocol: str = "gcc",
    task_seed: int = 0,
    **changes: Any,
) -> Dataset:
    """A new dataset, on one core. `changes` are keys of params.yaml's `collect`."""
    if quality not in names.QUALITIES:
        raise unknown("quality", quality, names.QUALITIES)
    tasks, runs = names.family(family), {}
    parts: dict[str, list[Dataset]] = {}
    for role, wanted_from in orders(_tags(family, quality, preset, protocol), changes).items():
        for wanted, order in wanted_from:
            if (key := json.dumps(order)) not in runs:  # one SAC run gives several qualities
                runs[key] = run_collector(tasks, task_seed=task_seed, **order)
            parts.setdefault(role, []).append(runs[key][wanted])
    return assemble(names.canonical(family), **parts)


def split(
    dataset: Dataset,
    test_tasks: int | None = None,
    *,
    protocol: str = "gcc",
    task_seed: int | None = None,
) -> tuple[Dataset, Dataset]:
    """Training and test tasks: the pipeline's split, by default at the dataset's task seed."""
    meta = dataset.meta
    tags = _tags(meta.environment, meta.quality, "fast", protocol)
    count = usual_test_tasks(tags, dataset.task_count) if test_tasks is None else test_tasks
    seed = meta.provenance.get("task_seed", 0) if task_seed is None else task_seed
    return splits.split(dataset, count, checked(Natural, seed, "task_seed"))


def train(
    dataset: Dataset,
    learner: str = "focal",
    *,
    seeds: int | Sequence[int] = 1,
    preset: str = "fast",
    protocol: str = "gcc",
    device: str = "auto",
    **changes: Any,
) -> list[Checkpoint]:
    """One checkpoint per seed, trained on every task of `dataset`."""
    tags = _tags(dataset.meta.environment, dataset.meta.quality, preset, protocol)
    recipe = recipes.learner(learner, tags, changes)
    if isinstance(seeds, int):
        seeds = range(checked(Count, seeds, "seeds"))
    chosen = [checked(Natural, seed, "seeds") for seed in seeds]
    return [result.checkpoint for result in training.train(dataset, recipe, chosen, device)]


def evaluate(
    checkpoint: Checkpoint,
    test: Dataset,
    rule: str = "gcc",
    *,
    preset: str = "fast",
    protocol: str = "gcc",
    train: Dataset | None = None,
    **changes: Any,
) -> Outcome:
    """Adapt to the tasks of `test`, whose data only an offline rule sees.

    The `shifted` rule needs the training tasks' data as `train`.
    """
    meta, agent = test.meta, checkpoint.agent
    if not (meta.environment and meta.tasks):
        raise OmrlError(f"{meta.family} names no task family and task parameters to evaluate on.")
    if agent.spec != test.spec:
        raise OmrlError(f"the agent was trained on {agent.spec}, and this dataset has {test.spec}.")
    _refuse_seen_tasks(checkpoint, meta)
    recipe = recipes.rule(rule, _tags(meta.environment, meta.quality, preset, protocol), changes)
    recipes.check_fit(type(agent), recipe, "rule")
    if recipe["source"] == "shifted" and train is None:
        raise OmrlError("a shifted context needs the training tasks' data. Pass it as train=.")
    data = {"offline": test, "shifted": train}.get(recipe["source"])
    tasks = np.array(meta.tasks)
    env = names.family(meta.environment).make(tasks)
    return harness.evaluate(agent, env, tasks, recipe, checkpoint.training["seed"], data)


def _refuse_seen_tasks(checkpoint: Checkpoint, meta: Meta) -> None:
    trained = checkpoint.training
    same_tasks = (trained["family"], trained["task_seed"]) == (
        meta.family,
        meta.provenance.get("task_seed"),
    )
    if same_tasks and (seen := sorted(set(trained["task_ids"]) & set(meta.task_ids))):
        raise OmrlError(
            f"{len(seen)} of these tasks, the first being task {seen[0]}, were trained on. "
            "Evaluate on the second dataset that `split` returns."
        )


def _tags(family: str | None, quality: str, preset: str, protocol: str) -> Tags:
    if preset not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    if protocol not in PROTOCOLS:
        raise unknown("protocol", protocol, PROTOCOLS)
    return Tags.of(names.family(family) if family else None, quality, preset, protocol)
