"""Other projects' files as a dataset, and back."""

import importlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from omrl_core import names
from omrl_core.data import ids, measuring, rewards
from omrl_core.data.dataset import Dataset, Meta
from omrl_core.data.formats import boundaries, task_file
from omrl_core.data.formats.options import FORMATS, TERMINALS, Options
from omrl_core.data.formats.rows import Log, Task, check_sizes
from omrl_core.data.limits import check_memory
from omrl_core.envs.base import TaskFamily
from omrl_core.envs.metaworld_names import POOLS
from omrl_core.errors import OmrlError, unknown
from omrl_core.files import staged
from omrl_core.types import Array

ROUNDING = 1e-4  # an action this far outside its range is on the edge


def load(path: Path, format: str, id: str, options: Options | None = None) -> Dataset:
    """The dataset in these files. Its provenance counts unused rows and notes every judgement."""
    options, log, name = options or Options(), Log(), ids.parse(id)
    _check(options, format)
    if names.canonical(options.family) in POOLS:
        raise OmrlError(
            f"--family {options.family} pools several families, and an import holds one. Import "
            "each family's files by its own name, or collect the pool."
        )
    family = names.family(options.family) if options.family else None
    tasks = _tasks(path, format, replace(options, quality=options.quality or name.quality), log)
    vectors = _vectors(tasks, options)
    if family:
        _check_family(family, tasks[0], vectors, options)
    provenance: dict[str, Any] = {
        "collector": "imported",
        "format": format,
        "source": path.resolve().name,
        "task_sources": [task.name for task in tasks],
    }
    if stated := _bounds(tasks, options):
        provenance["action_range"] = [one.tolist() if np.ptp(one) else one[0] for one in stated]
    tasks = [_with_unit_actions(task, stated, options, log) for task in tasks]
    cuts, limit = boundaries.divide(tasks, options, family.spec.horizon if family else None, log)
    meta = Meta(name.family, name.quality, family.spec.horizon if family else limit, [0])
    terminals_end = rewards.check(cuts, family, np.array(vectors), log) if family else True
    expert, origin = _expert(cuts, meta, terminals_end, options)
    parts = [_assemble(cut, meta, limit, log) for cut in cuts]
    del tasks, cuts
    if any(part.dense_rewards is None for part in parts):
        parts = [replace(part, dense_rewards=None) for part in parts]
    random = None if options.random_return is None else [options.random_return] * len(parts)
    if family and expert and not random:
        random = measuring.random_returns(family, np.array(vectors))
    if family and not expert:
        log.note(f"Results will have returns but no score: {origin}. --expert-return gives one.")
    provenance |= {"expert_reference": origin} if expert else {}
    provenance |= {"rows": log.rows, "unused_rows": dict(+log.unused), "notes": log.remarks()}
    meta = replace(
        meta,
        task_ids=list(range(len(parts))),
        environment=names.canonical(options.family) if options.family else None,
        tasks=vectors,
        expert_returns=expert,
        random_returns=random,
        provenance=provenance,
    )
    return replace(Dataset.join(parts), meta=meta).checked(path)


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
    if format not in ("d4rl", "minari") and dataset.dense_rewards is not None:
        log.note("The sparse rewards were written; only d4rl and minari also hold the dense ones.")
    return log.remarks()


def _module(format: str) -> Any:
    if format not in FORMATS:
        raise unknown("--format", format, FORMATS)
    return importlib.import_module(f"omrl_core.data.formats.{format.replace('-', '_')}")


def _check(options: Options, format: str) -> None:
    if options.checkpoints and format != "focal":
        raise OmrlError(f"--checkpoints applies to the focal format, not {format}. Leave it out.")
    if options.quality and format != "prompt-dt":
        raise OmrlError(f"--quality applies to the prompt-dt format, not {format}. Leave it out.")
    if options.tasks and not options.tasks.is_file():
        raise OmrlError(f"--tasks: {options.tasks} is not a file. Check the path.")
    if options.terminals not in TERMINALS:
        raise unknown("--terminals", options.terminals, TERMINALS)
    if options.horizon is not None and not 1 <= options.horizon <= 10**7:
        raise OmrlError(f"--horizon: {options.horizon} is not valid. Give 1 to 10,000,000 steps.")
    if not np.isfinite([options.expert_return or 0, options.random_return or 0]).all():
        raise OmrlError("--expert-return and --random-return must be finite numbers.")


def _tasks(path: Path, format: str, options: Options, log: Log) -> list[Task]:
    tasks, size = [], 0
    try:
        for task in _module(format).read(path, options, log):
            if not len(task.rows.obs):
                raise OmrlError(f"{task.places['obs']} holds no steps. Record the task again.")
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


def _assemble(cut: boundaries.Cut, meta: Meta, limit: int, log: Log) -> Dataset:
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
        rows.actions[used],
        rows.rewards[used],
        lengths,
        cut.terminals[last],
        np.zeros(len(last), np.int64),
        np.full(len(last), -1) if rows.seeds is None else rows.seeds[last - lengths + 1],
        None if rows.dense_rewards is None else rows.dense_rewards[used],
    )


def _expert(
    cuts: Sequence[boundaries.Cut], meta: Meta, terminals_end: bool, options: Options
) -> tuple[list[float] | None, str]:
    """Each task's expert return, and where it came from or why there is none."""
    if options.expert_return is not None:
        return [options.expert_return] * len(cuts), "given"
    if meta.quality != "expert":
        return None, "the data are not an expert's"
    if returns := measuring.expert_returns(cuts, meta.horizon, terminals_end):
        return returns, "whole episodes"
    return None, f"the episodes stop before the horizon, {meta.horizon} steps"


def _bounds(tasks: Sequence[Task], options: Options) -> tuple[Array, Array] | None:
    """The range of each action dimension, as the user or else the files state it."""
    size, given = tasks[0].rows.actions.shape[1], options.action_range
    if given is None:
        first = tasks[0].bounds
        for task in tasks:
            if not np.array_equal(task.bounds or [], first or []) or (
                first and len(first[0]) != size
            ):
                raise OmrlError(
                    f"{task.name}: its action space differs from that of {tasks[0].name}, or from "
                    "its actions. Give one for all with --action-range LOW HIGH."
                )
        return first
    shown = " ".join(",".join(f"{x:g}" for x in np.ravel(bound)) for bound in given)
    if any(np.size(bound) not in (1, size) for bound in given):
        raise OmrlError(
            f"--action-range: {shown} does not fit actions of size {size}. Give each bound as one "
            "number, or as one per dimension between commas, with points for decimals."
        )
    low, high = (np.broadcast_to(np.array(bound, float), size) for bound in given)
    if not (np.isfinite(np.stack([low, high])).all() and (low < high).all()):
        raise OmrlError(
            f"--action-range: {shown} is not valid. Give finite numbers, the lower bound first: "
            "0,0 1,100 means [0, 1] and [0, 100]."
        )
    return low, high


def _with_unit_actions(
    task: Task, bounds: tuple[Array, Array] | None, options: Options, log: Log
) -> Task:
    recorded = task.rows.actions
    low, high = bounds or np.outer([-1, 1], np.ones(recorded.shape[1]))
    actions = ((recorded - (low + high) / 2) * (2 / (high - low))).astype(np.float32)
    outside = np.abs(actions) > 1 + ROUNDING
    if outside.any() and not options.clip_actions:
        i = outside.any(0).argmax()
        raise OmrlError(
            f"{task.places['actions']} runs from {recorded[:, i].min():g} to "
            f"{recorded[:, i].max():g} in dimension {i}, outside [{low[i]:g}, {high[i]:g}]. Give "
            "the environment's bounds with --action-range LOW HIGH (per dimension: 0,0 1,100), "
            "or pass --clip-actions if it clipped them itself."
        )
    log.counts["Steps whose action was clipped: {}"] += int(outside.any(1).sum())
    return replace(task, rows=replace(task.rows, actions=actions.clip(-1, 1)))
