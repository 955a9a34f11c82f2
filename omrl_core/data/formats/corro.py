"""CORRO, RETRO and UNICORN: `seed_<k>_goal_<g1>_<g2>.../`, with a .npy file per array."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from omrl_core.data.dataset import Dataset
from omrl_core.data.formats import pickles, sources, task_file
from omrl_core.data.formats.options import Options
from omrl_core.data.formats.rows import Log, Rows, Task, by_task
from omrl_core.errors import OmrlError

_FOLDER = r"(?:seed_([0-9]+)_)?goal_(.+)"
_ARRAYS = ("obs", "actions", "rewards", "next_obs", "terminals")
_LONGEST_NAME = 255


def read(path: Path, options: Options, log: Log) -> Iterator[Task]:
    folders = sources.task_paths(path, _FOLDER, "the folder that holds seed_<k>_goal_<g>")
    if files := [folder for folder in folders if not folder.is_dir()]:
        raise OmrlError(f"{files[0]} is a file, not a task's folder. Unpack it or move it away.")
    names = [re.findall(_FOLDER, folder.name, re.I)[0] for folder in folders]
    if all(seed for seed, _ in names):
        sources.check_series(folders, [int(seed) for seed, _ in names], options)
    for folder, (_, goal) in zip(folders, names, strict=True):
        present = [*_ARRAYS, *(["timeouts"] if (folder / "timeouts.npy").exists() else [])]
        places = {name: str(folder / f"{name}.npy") for name in present}
        if (folder / task_file.BESIDE).exists():
            vector = task_file.beside(folder)
        else:
            vector = None if options.tasks else _goal(goal, folder)
        yield Task(folder.name, _rows(places), vector, places)


def _rows(places: dict[str, str]) -> Rows:
    arrays = {name: pickles.load(Path(place)) for name, place in places.items()}
    if getattr(arrays["obs"], "ndim", 0) != 3:
        return Rows.of(arrays, places)
    # Relabelled data are [steps, trajectories, size].
    steps, count, _ = arrays["obs"].shape
    for name, array in arrays.items():
        if getattr(array, "shape", ())[:2] != (steps, count) or not array.size:
            raise OmrlError(f"{places[name]} does not hold {steps} steps of {count} trajectories.")
        arrays[name] = array.swapaxes(0, 1).reshape(steps * count, -1)
    return replace(Rows.of(arrays, places), ends=np.arange(steps * count) % steps == steps - 1)


def _goal(text: str, folder: Path) -> list[float]:
    try:
        return task_file.vector([float(part) for part in text.split("_")], folder)
    except ValueError:
        raise OmrlError(
            f"{folder}: its name does not end in the task's numbers, as seed_1_goal_0.5_-0.2 "
            "does. Rename it, or give the parameters with --tasks."
        ) from None


def write(dataset: Dataset, path: Path, log: Log) -> None:
    for i, (rows, vector) in enumerate(by_task(dataset)):
        folder = path / _name(i + 1, vector or [i])
        folder.mkdir(parents=True)
        for name in (*_ARRAYS, "timeouts"):
            array = getattr(rows, name).reshape(len(rows.obs), -1)
            np.save(folder / f"{name}.npy", array.astype("u1" if array.dtype == bool else "f8"))
        task_file.put_beside(folder, vector)
    if len(set(dataset.lengths)) > 1:
        log.note("Episodes differ in length, and the authors' loaders cut equal blocks of rows.")


def _name(seed: int, vector: Sequence[float]) -> str:
    """As the authors name folders, cut short if a file system would refuse it."""
    name = f"seed_{seed}_goal_" + "_".join(str(round(float(value), 3)) for value in vector)
    return name if len(name) <= _LONGEST_NAME else name[:_LONGEST_NAME].rpartition("_")[0]
