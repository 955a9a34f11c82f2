"""omrl from Python, without DVC. It builds and runs the pipeline's jobs, and stores none."""

import json
import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from omrl_core import names
from omrl_core.adapt.trial import Outcome
from omrl_core.agents.base import Agent
from omrl_core.agents.checkpoint import Checkpoint
from omrl_core.collect.assemble import assemble
from omrl_core.data import ids, minari_io, tasks
from omrl_core.data.dataset import Dataset, Meta
from omrl_core.errors import OmrlError, unknown
from omrl_core.jobs import collecting, dividing, evaluating, specs, splitting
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


def load_agent(folder: Path | str, trust: str | Collection[str] = ()) -> Agent:
    """The agent in a checkpoint, such as data/models/focal/reach/expert/seed0.

    One that needs your own code opens only if `trust` names that module.
    """
    return Checkpoint.load(folder, [trust] if isinstance(trust, str) else trust).agent


def collect(
    family: str,
    quality: str = "expert",
    *,
    preset: str = "fast",
    protocol: str = "gcc",
    task_seed: int = 0,
    data_seed: int = 0,
    **changes: Any,
) -> Dataset:
    """A new dataset, on one core. `changes` are keys of params.yaml's `collect`."""
    if quality not in names.QUALITIES:
        raise unknown("quality", quality, names.QUALITIES)
    environment, tags = names.canonical(family), _tags(family, quality, preset, protocol)
    seeds = checked(Natural, task_seed, "task_seed"), checked(Natural, data_seed, "data_seed")
    runs: dict[str, dict[str, Dataset]] = {}
    parts: dict[str, list[Dataset]] = {}
    for role, wanted_from in specs.collection(environment, tags, changes, *seeds).items():
        for wanted, spec in wanted_from:
            if (key := json.dumps(spec)) not in runs:  # one SAC run gives several qualities
                runs[key] = collecting.collect(spec)
            parts.setdefault(role, []).append(runs[key][wanted])
    count = sum(part.task_count for part in parts["data"])
    benchmark = splitting.splitter(tags, count, task_seed) if count > 1 else None
    return assemble(environment, preset, benchmark, **parts)


def sets(
    dataset: Dataset,
    how: Any = "random",
    *,
    test_tasks: int | None = None,
    validation_tasks: int | None = None,
    protocol: str = "gcc",
    seed: int | None = None,
) -> dict[str, Dataset]:
    """The pipeline's sets of tasks, by name. `how` takes the values of the parameter `split`."""
    meta = dataset.meta
    if meta.families and test_tasks is not None:
        raise OmrlError(f"test_tasks: {meta.family} tests on its unseen families. Leave it out.")
    splitter = splitting.splitter(
        _tags(meta.environment, meta.quality, dividing.preset_of(meta) or "fast", protocol),
        dataset.task_count,
        meta.provenance.get("task_seed", 0),
        how,
        test_tasks=test_tasks,
        validation_tasks=validation_tasks,
        seed=seed,
    )
    if protocol != "gcc":  # not the protocol of the split that a dataset states by default
        splitter = replace(splitter, stated=False)
    return dividing.divide(dataset, splitter, specs.families_of(meta))


def split(
    dataset: Dataset,
    test_tasks: int | None = None,
    *,
    protocol: str = "gcc",
    task_seed: int | None = None,
) -> tuple[Dataset, Dataset]:
    """Training and test tasks: the pipeline's split, by default at the dataset's task seed."""
    found = sets(dataset, test_tasks=test_tasks, protocol=protocol, seed=task_seed)
    return found["train"], found["test"]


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
    meta = dataset.meta
    recipe = recipes.learner(
        learner, _tags(meta.environment, meta.quality, preset, protocol), changes
    )
    if isinstance(seeds, int):
        seeds = range(checked(Count, seeds, "seeds"))
    chosen = [checked(Natural, seed, "seeds") for seed in seeds]
    dataset = replace(dataset, meta=dividing.described(meta, specs.families_of(meta)))
    return [result.checkpoint for result in training.train(dataset, recipe, chosen, device)]


def evaluate(
    checkpoint: Checkpoint,
    test: Dataset,
    rule: str = "gcc",
    *,
    preset: str = "fast",
    protocol: str = "gcc",
    train: Dataset | None = None,
    stored_policies: Sequence[Path | str] = (),
    **changes: Any,
) -> Outcome:
    """Adapt to the tasks of `test`, whose data only an offline rule sees.

    The `shifted` rule needs the training tasks' data as `train`, and if stored policies of your
    own made that data, their files as `stored_policies`.
    """
    meta, agent, families = test.meta, checkpoint.agent, specs.families_of(test.meta)
    if not families:
        raise OmrlError(f"{meta.family} names no task family and task parameters to evaluate on.")
    if agent.spec != test.spec:
        raise OmrlError(f"the agent was trained on {agent.spec}, and this dataset has {test.spec}.")
    _refuse_seen_tasks(checkpoint.training, meta)
    tags = _tags(meta.environment, meta.quality, preset, protocol)
    recipe = specs.adaptation(rule, tags, changes, type(agent))
    recipe = specs.with_behaviours(recipe, tags, stored_policies, "stored_policies")
    context = evaluating.CONTEXT.get(recipe["source"])
    if context == "train" and train is None:
        raise OmrlError("a shifted context needs the training tasks' data. Pass it as train=.")
    data = {"own": test, "train": train, None: None}[context]
    arena = evaluating.Arena(dividing.described(meta, families), families)
    return arena.adapt(agent, recipe, checkpoint.training["seed"], data)


def _refuse_seen_tasks(trained: dict[str, Any], meta: Meta) -> None:
    """By their parameters. Where the checkpoint lacks those, by their numbers."""
    origin = meta.family, meta.provenance.get("task_seed")
    same = origin == (trained["family"], trained["task_seed"])
    seen = np.isin(meta.task_ids, trained["task_ids"]) & same
    if trained.get("tasks"):
        own = {key: trained[key] for key in ("environment", "tasks", "families")}
        known = replace(meta, **own, expert_returns=None, random_returns=None)
        known = replace(known, environment=known.environment or meta.environment)
        if not tasks.two_repeated(known):  # or else no other tasks exist to be held out
            seen = tasks.among(tasks.of(meta), tasks.of(known))
    if seen.any():
        raise OmrlError(
            f"{seen.sum()} of these tasks, the first being task {meta.task_ids[seen.argmax()]}, "
            "were trained on. Evaluate on the second dataset that `split` returns."
        )


def _tags(family: str | None, quality: str, preset: str, protocol: str) -> Tags:
    if preset not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    if protocol not in PROTOCOLS:
        raise unknown("protocol", protocol, PROTOCOLS)
    return Tags.of(names.family(family) if family else None, quality, preset, protocol)
