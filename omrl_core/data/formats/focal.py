"""FOCAL, IDAQ and CSRO: `goal_idx<task>/trj_evalsample<episode>_step<checkpoint>.npy`.

Each file is one episode, pickled as an object array with rows (s, a, r, s').
"""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from omrl_core.data.dataset import Dataset
from omrl_core.data.formats import pickles, sources, task_file
from omrl_core.data.formats.options import Options
from omrl_core.data.formats.rows import Log, Rows, Task, by_task
from omrl_core.errors import OmrlError

_EPISODE = r"trj_evalsample([0-9]+)_step([0-9]+)\.npy"
_DETERMINISTIC = r"trj_eval[0-9]+_step[0-9]+\.npy"
_COLUMNS = {"obs": "s", "actions": "a", "rewards": "r", "next_obs": "s'"}


def read(path: Path, options: Options, log: Log) -> Iterator[Task]:
    folders = sources.task_paths(path, r"goal_idx[0-9]+", "the folder that holds goal_idx0")
    if folders != [path]:
        numbers = [int(folder.name[len("goal_idx") :]) for folder in folders]
        sources.check_numbers(folders, numbers, "task", options)
    found = {folder: _files(folder, options, log) for folder in folders}
    _check_even(found, options, log)
    if (folders[0].parent / "normalizer.npz").exists():
        log.note("normalizer.npz was not applied: observations are as the episode files hold them.")
    for folder, checkpoints in found.items():
        files = [file for step in sorted(checkpoints) for file in checkpoints[step]]
        if files:
            rows = Rows.join({str(file): _episode(file) for file in files})
            places = {name: f"{folder}: column {key}" for name, key in _COLUMNS.items()}
            yield Task(folder.name, rows, task_file.beside(folder), places)


def _files(folder: Path, options: Options, log: Log) -> dict[int, list[Path]]:
    """A task's episodes by checkpoint."""
    first, last = options.checkpoints or (0, np.inf)
    found: dict[int, dict[int, Path]] = {}
    for file in sources.listed(folder, _EPISODE):
        episode, step = map(int, re.findall("[0-9]+", file.name))
        found.setdefault(step, {})[episode] = file
    chosen = {step: files for step, files in found.items() if first <= step <= last}
    skipped = sum(len(found[step]) for step in found.keys() - chosen.keys())
    log.counts["Episode files of other checkpoints, left out: {}"] += skipped
    log.counts["Deterministic episodes (trj_eval), left out as FOCAL leaves them: {}"] += len(
        sources.listed(folder, _DETERMINISTIC)
    )
    if not chosen and not options.allow_missing:
        held = f"Its checkpoints are {_span(sorted(found))}. " if found else ""
        raise OmrlError(
            f"{folder} holds no trj_evalsample<n>_step<k>.npy to import. {held}"
            "Restore the task, change --checkpoints, or pass --allow-missing to leave it out."
        )
    log.counts["Tasks with no episodes, left out: {}"] += not chosen
    for step, files in chosen.items():
        what = f"at checkpoint {step}, episode"
        sources.check_numbers(list(files.values()), list(files), what, options)
    return {step: list(files.values()) for step, files in chosen.items()}


def _check_even(found: dict[Path, dict[int, list[Path]]], options: Options, log: Log) -> None:
    steps = sorted({step for checkpoints in found.values() for step in checkpoints})
    for folder, checkpoints in found.items():
        if (lost := sorted(set(steps) - set(checkpoints))) and not options.allow_missing:
            raise OmrlError(
                f"{folder}: checkpoint {lost[0]} is missing, and other tasks have it. Restore "
                "it, choose others with --checkpoints, or pass --allow-missing."
            )
    if len(steps) > 1:
        log.note(f"Checkpoints {_span(steps)} were pooled. --checkpoints chooses among them.")
    counts = {folder.name: sum(map(len, files.values())) for folder, files in found.items()}
    usual = max(Counter(counts.values()).items(), key=lambda item: item[::-1])[0]
    if short := [f"{name} ({count})" for name, count in counts.items() if 0 < count < usual]:
        log.note(f"Most tasks have {usual} episodes. Fewer: {', '.join(short)}.")


def _span(steps: list[int]) -> str:
    return ", ".join(map(str, steps)) if len(steps) < 6 else f"{steps[0]} to {steps[-1]}"


def _episode(file: Path) -> Rows:
    table = pickles.load(file)
    if not isinstance(table, np.ndarray) or table.shape[1:] != (4,):
        raise OmrlError(f"{file} is not an array with a row (s, a, r, s') per step. Restore it.")
    columns = {name: table[:, i].tolist() for i, name in enumerate(_COLUMNS)}
    return Rows.of(columns, {name: f"{file}: column {key}" for name, key in _COLUMNS.items()})


def write(dataset: Dataset, path: Path, log: Log) -> None:
    for i, (rows, vector) in enumerate(by_task(dataset)):
        folder = path / f"goal_idx{i}"
        folder.mkdir(parents=True)
        table = np.empty((len(rows.obs), 4), object)
        for column, name in enumerate(_COLUMNS):
            values = rows.rewards.tolist() if name == "rewards" else getattr(rows, name)
            table[:, column] = np.fromiter(values, object)
        for n, episode in enumerate(np.split(table, np.flatnonzero(rows.ends)[:-1] + 1)):
            np.save(folder / f"trj_evalsample{n}_step0.npy", episode)
        task_file.put_beside(folder, vector)
    log.counts["Terminations that this format cannot hold: {}"] += int(dataset.terminated.sum())
    log.note("The files carry checkpoint 0: set that step in FOCAL's configuration.")
