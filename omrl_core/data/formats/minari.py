"""Minari datasets, one per task. Read without Minari, which imports what their metadata names."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from omrl_core.data import header as headers
from omrl_core.data import ids, minari_arrays, minari_io
from omrl_core.data.dataset import Dataset
from omrl_core.data.formats import hdf5, sources, task_file, vector_envs
from omrl_core.data.formats.options import Options
from omrl_core.data.formats.rows import Log, Rows, Task, by_task, column
from omrl_core.data.header import ARRAYS, METADATA
from omrl_core.errors import OmrlError
from omrl_core.types import Array

_KEYS = {
    "obs": "observations",
    "actions": "actions",
    "rewards": "rewards",
    "terminals": "terminations",
    "timeouts": "truncations",
}
_DENSE = "infos/dense_reward"
_TASK = "task_vector"  # a key of the metadata, which exports add


def read(path: Path, options: Options, log: Log) -> Iterator[Task]:
    for folder in (folders := _folders(path, options)):
        metadata = _metadata(folder)
        if "omrl" not in metadata:
            yield _task(folder, metadata, log)
        elif len(folders) == 1:
            yield from _own_tasks(folder, metadata)
        else:
            raise OmrlError(f"{folder} is an omrl dataset, with tasks of its own. Import it alone.")


def _folders(path: Path, options: Options) -> list[Path]:
    near = (path, *path.resolve().parents[:2]) if path.exists() else ()
    inside = path.is_file() or path.name == "data"
    for folder in near if inside else near[:1]:
        if (folder / METADATA).exists() or (folder / ARRAYS).exists():
            return [folder]
    folders = sources.task_paths(path, r".+-v[0-9]+", "a Minari dataset, or a folder of them")
    versions = defaultdict(list)
    for folder in folders:
        versions[folder.name.rpartition("-")[0]].append(folder.name)
    if twice := next((names for names in versions.values() if len(names) > 1), None):
        raise OmrlError(
            f"{folders[0].parent} holds {twice[0]} and {twice[1]}, which are versions of one "
            "dataset, and each would become a task. Move one away, or rename it."
        )
    if numbers := sources.series(folders):
        sources.check_series(folders, numbers, options)
    return folders


def _metadata(folder: Path) -> dict[str, Any]:
    """Early releases of Minari wrote none."""
    if not (file := folder / METADATA).exists():
        return {}
    try:
        metadata = dict(json.loads(file.read_bytes()))
    except (TypeError, ValueError, RecursionError) as error:
        raise OmrlError(f"{file} is truncated or damaged ({error}). Copy it again.") from None
    if metadata.get("data_format", "hdf5") != "hdf5":
        raise OmrlError(
            f"{folder} is stored as {metadata['data_format']!r}, and only Minari's default, HDF5, "
            "is read. Create it again with data_format='hdf5'."
        )
    return metadata


def _task(folder: Path, metadata: dict[str, Any], log: Log) -> Task:
    bounds = _bounds(metadata, folder / METADATA)
    with hdf5.opened(folder / ARRAYS) as file:
        held = sum(bool(re.fullmatch("episode_[0-9]+", name)) for name in file)
        count = metadata.get("total_episodes")
        names = (f"episode_{i}" for i in range(max(held, count if type(count) is int else 0, 1)))
        rows = Rows.join({hdf5.place(file, name): _episode(file, name) for name in names})
        places = {name: hdf5.place(file, f"episode_*/{key}") for name, key in _KEYS.items()}
    vector = metadata.get(_TASK) and task_file.vector(metadata[_TASK], folder / METADATA)
    rows = vector_envs.without_resets(rows, log)
    return Task(
        folder.name, rows, vector, places, may_be_shifted=True, episodic=True, bounds=bounds
    )


def _episode(file: h5py.File, name: str) -> Rows:
    group = file.get(name)
    if not isinstance(group, h5py.Group):
        raise OmrlError(f"{hdf5.place(file, name)} is missing. Copy or download the dataset again.")
    places = {field: hdf5.place(group, key) for field, key in _KEYS.items()}
    arrays = {field: hdf5.array(group, key) for field, key in _KEYS.items()}
    obs = column("obs", arrays["obs"], places["obs"])
    if len(obs) != np.size(arrays["rewards"]):  # a few published episodes lack the final one
        arrays |= {"obs": obs[:-1], "next_obs": obs[1:]}
    rows = Rows.of(arrays, places | {"next_obs": places["obs"]})
    seeds, seed = np.full(len(rows.obs), -1), group.attrs.get("seed")
    seeds[0] = seed if isinstance(seed, np.integer) and 0 <= seed < 2**63 else -1
    dense = None
    if hdf5.holds(group, _DENSE):  # like every info, it has a first row for the reset
        dense = column("rewards", hdf5.array(group, _DENSE), hdf5.place(group, _DENSE))[1:]
    fits = dense is not None and len(dense) == len(seeds)
    return replace(rows, seeds=seeds, dense_rewards=dense if fits else None)


def _bounds(metadata: dict[str, Any], place: Path) -> tuple[Array, Array] | None:
    """The action space's, if it has any."""
    if "action_space" not in metadata:
        return None
    try:
        space = json.loads(metadata["action_space"])
        if space["type"] != "Box":
            raise OmrlError(f"{place}: its actions are {space['type']!r}. They must be a Box.")
        low, high = np.array([space["low"], space["high"]], float).reshape(2, -1)
    except (KeyError, TypeError, ValueError, RecursionError):
        raise OmrlError(f"{place}: 'action_space' is damaged. Copy the dataset again.") from None
    return (low, high) if np.isfinite([low, high]).all() and (low < high).all() else None


def _own_tasks(folder: Path, metadata: dict[str, Any]) -> Iterator[Task]:
    header = headers.parse(metadata, metadata.get("dataset_id", ""), folder / METADATA)
    places = {name: f"{folder / ARRAYS}: '{key}'" for name, key in _KEYS.items()}
    for i, (rows, vector) in enumerate(by_task(minari_arrays.read(folder / ARRAYS, header))):
        yield Task(f"task_{i}", rows, list(vector) if vector else None, places, episodic=True)


def write(dataset: Dataset, path: Path, log: Log) -> None:
    """A namespace: placed under a Minari root, its datasets are `<folder>/task_<i>-v0`."""
    if not re.fullmatch(r"[\w-]+", path.name, re.A) or path.name in (ids.NAMESPACE, "data"):
        raise OmrlError(
            f"'{path.name}' cannot be a Minari namespace. Name a folder in letters, digits, "
            "hyphens and underscores, other than 'omrl' and 'data'."
        )
    for i in range(dataset.task_count):
        task, folder = dataset.subset([i]), path / f"task_{i}-v0"
        (folder / ARRAYS).parent.mkdir(parents=True)
        minari_arrays.write(task, folder / ARRAYS)
        metadata = minari_io.stock_metadata(f"{path.name}/{folder.name}", task, folder)
        minari_io.write_metadata(metadata | {_TASK: task.meta.tasks and task.meta.tasks[0]}, folder)
    (path / minari_io.NAMESPACE_FILE).write_text("{}")
