"""Other projects' files as a dataset, and back."""

import importlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from omrl_core import names
from omrl_core.data import completion, ids
from omrl_core.data.dataset import Dataset, Meta
from omrl_core.data.formats import boundaries, task_file
from omrl_core.data.formats.options import FORMATS, TERMINALS, Options
from omrl_core.data.formats.rows import Log, Task, check_sizes
from omrl_core.data.limits import check_memory
from omrl_core.envs.base import TaskFamily
from omrl_core.errors import OmrlError, unknown
from omrl_core.files import staged
from omrl_core.types import Array

ROUNDING = 1e-4  # an action this far outside its range is on the edge


def load(path: Path, format: str, id: str, options: Options | None = None) -> Dataset:
    """The dataset in these files. Its provenance counts unused rows and notes every judgement."""
    options, log, name = options or Options(), Log(), ids.parse(id)
    _check(options, format)
    family = names.family(options.family) if options.family else None
    tasks = _tasks(path, format, options, log)
    vectors = _vectors(tasks, options)
    if family:
        _check_family(family, tasks[0], vectors, options)
    cuts, limit = boundaries.divide(tasks, options, family.spec.horizon if family else None, log)
    meta = Meta(name.family, name.quality, family.spec.horizon if family else limit, [0])
    parts = [_assemble(cut, meta, limit, options, log) for cut in cuts]
    if any(part.dense_rewards is None for part in parts):
        parts = [replace(part, dense_rewards=None) for part in parts]
    sources = [task.name for task in tasks]
    del tasks, cuts
    meta = replace(
        meta,
        task_ids=list(range(len(parts))),
        environment=names.canonical(options.family) if options.family else None,
        tasks=vectors,
    )
    dataset = replace(Dataset.join(parts), meta=meta).checked(path)
    dataset = completion.completed(dataset, family, options, log)
    provenance = {
        "collector": "imported",
        "format": format,
        "source": path.resolve().name,
        "task_sources": sources,
        "rows": log.rows,
        "unused_rows": dict(+log.unused),
        "notes": log.remarks(),
    }
    if options.action_range:
        provenance["action_range"] = list(options.action_range)
    return replace(dataset, meta=replace(dataset.meta, provenance=provenance))


def export(dataset: Dataset, path: Path, format: str) -> list[str]:
    """Write a dataset at a new path, and say what the format could not hold."""
    module, log = _module(format), Log()
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise OmrlError(
            f"{path} already exists, and an export overwrites nothing. Name a new path."
        )
    try:
        with staged(path.resolve()) as draft:
            module.write(dataset, draft, log)
    except OSError as error:
        raise OmrlError(f"Cannot write {path}: {error.strerror or error}. Name another.") from error
    if format != "d4rl" and dataset.dense_rewards is not None:
        log.note("The sparse rewards were written; only d4rl also holds the dense ones.")
    return log.remarks()


def _module(format: str) -> Any:
    if format not in FORMATS:
        raise unknown("--format", format, FORMATS)
    return importlib.import_module(f"omrl_core.data.formats.{format}")


def _check(options: Options, format: str) -> None:
    if options.checkpoints and format != "focal":
        raise OmrlError(f"--checkpoints applies to the focal format, not {format}. Leave it out.")
    if options.tasks and not options.tasks.is_file():
        raise OmrlError(f"--tasks: {options.tasks} is not a file. Check the path.")
    if options.terminals not in TERMINALS:
        raise unknown("--terminals", options.terminals, TERMINALS)
    if options.horizon is not None and not 1 <= options.horizon <= 10**7:
        raise OmrlError(f"--horizon: {options.horizon} is not valid. Give 1 to 10,000,000 steps.")
    low, high = options.action_range or (-1, 1)
    if not -np.inf < low < high < np.inf:
        raise OmrlError(f"--action-range: {low} {high} is not valid. Give the lower bound first.")
    if not np.isfinite([options.expert_return or 0, options.random_return or 0]).all():
        raise OmrlError("--expert-return and --random-return must be finite numbers.")


def _tasks(path: Path, format: str, options: Options, log: Log) -> list[Task]:
    tasks, size = [], 0
    try:
        for task in _module(format).read(path, options, log):
            tasks.append(task)
            log.rows += len(task.rows.obs)
            size += sum(array.nbytes for array in task.rows.arrays().values())
            check_memory(path, 2 * size)  # the rows, and the dataset that they become
    except OSError as error:
        raise OmrlError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    if not tasks:
        raise OmrlError(f"{path} holds no episodes. Check --format and --checkpoints.")
    check_sizes({task.places["obs"]: task.rows for task in tasks})
    return tasks


def _vectors(tasks: Sequence[Task], options: Options) -> list[list[float]] | None:
    if options.tasks:
        return task_file.read(options.tasks, [task.name for task in tasks])
    vectors = [task.vector for task in tasks if task.vector]
    if vectors and (lacking := [task.name for task in tasks if not task.vector]):
        raise OmrlError(
            f"{lacking[0]} has no task parameters, and other tasks do. Give all with --tasks."
        )
    return task_file.same_size(vectors, [task.name for task in tasks]) if vectors else None


def _check_family(
    family: TaskFamily, task: Task, vectors: list[list[float]] | None, options: Options
) -> None:
    if vectors is None:
        raise OmrlError(
            f"--family {options.family} needs each task's parameters, which these files do not "
            f"hold. Give --tasks FILE, with {family.task_size} numbers for each task."
        )
    sizes = [
        (task.places["obs"], task.rows.obs.shape[1], family.spec.obs),
        (task.places["actions"], task.rows.actions.shape[1], family.spec.act),
        (f"{options.tasks or task.name}: a task", len(vectors[0]), family.task_size),
    ]
    for place, found, wanted in sizes:
        if found != wanted:
            raise OmrlError(
                f"{place} has {found} values, and {options.family} takes {wanted}. Correct the "
                "data, name another --family, or leave it out to train without evaluation."
            )
    family.checked(vectors)


def _assemble(cut: boundaries.Cut, meta: Meta, limit: int, options: Options, log: Log) -> Dataset:
    """One task's episodes. No step's next observation comes from another episode."""
    rows, unknown_next = cut.rows, cut.open_ends & ~cut.echoes
    # Such a row is a truncated episode's last observation. A terminal one is kept for its reward.
    lost = unknown_next & ~cut.terminals
    used = ~lost & ~cut.echoes
    log.unused["end a truncated episode and have no next observation"] += int(lost.sum())
    log.unused["repeat a terminal flag (--terminals ignore keeps them)"] += int(cut.echoes.sum())
    if not used.any():
        raise OmrlError(
            f"{cut.task.places['obs']}: no row has a known next observation, because each ends "
            "an episode. Check its flags, or pass --ignore-timeouts or --terminals ignore."
        )
    last = np.flatnonzero(used & (cut.ends | np.append(lost[1:], False)))
    finals = rows.obs[last + ~cut.ends[last]]
    if rows.next_obs is not None:
        known = (cut.ends & ~unknown_next)[last]
        finals[known] = rows.next_obs[last[known]]
    totals = np.cumsum(used)[last]
    lengths = np.diff(totals, prepend=0)
    remarks = {
        "Terminal steps with no next observation, which repeat their own: {}": unknown_next & ~lost,
        "Episodes that stop early with no flag, kept as truncated: {}": (
            cut.ends & ~cut.terminals & ~cut.timeouts & (cut.steps < limit)
        ),
    }
    log.counts.update({remark: int(at.sum()) for remark, at in remarks.items()})
    return Dataset(
        meta,
        np.insert(rows.obs[used], totals, finals, axis=0),
        _actions(cut.task, options, log)[used],
        rows.rewards[used],
        lengths,
        cut.terminals[last],
        np.zeros(len(last), np.int64),
        np.full(len(last), -1) if rows.seeds is None else rows.seeds[last - lengths + 1],
        None if rows.dense_rewards is None else rows.dense_rewards[used],
    )


def _actions(task: Task, options: Options, log: Log) -> Array:
    recorded = actions = task.rows.actions
    low, high = options.action_range or (-1, 1)
    if options.action_range:
        actions = ((recorded - np.float64(low)) * (2 / (high - low)) - 1).astype(np.float32)
    outside = int((np.abs(actions) > 1 + ROUNDING).any(1).sum())
    if outside and not options.clip_actions:
        raise OmrlError(
            f"{task.places['actions']} runs from {recorded.min():g} to {recorded.max():g}, outside "
            f"[{low:g}, {high:g}]. Give the environment's bounds with --action-range LOW HIGH, "
            "or pass --clip-actions if it clipped them itself."
        )
    log.counts["Steps whose action was clipped: {}"] += outside
    return actions.clip(-1, 1)
