"""D4RL-style HDF5: a file per task, and an array per key with a row per step."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from omrl_core.data.dataset import Dataset
from omrl_core.data.formats import columns, hdf5, sources, task_file
from omrl_core.data.formats.columns import KEYS
from omrl_core.data.formats.options import Options
from omrl_core.data.formats.rows import Log, Rows, Task, by_task
from omrl_core.errors import OmrlError

TASK = "metadata/task_vector"
_D3RLPY = {"columns", "num_episodes"}


def read(path: Path, options: Options, log: Log) -> Iterator[Task]:
    files = sources.hdf5_files(path, "an HDF5 file, or a folder with one per task")
    if numbers := sources.series(files):
        sources.check_series(files, numbers, options)
    for source in files:
        with hdf5.opened(source) as file:
            rows, places = _rows(file, log)
            vector = None
            if hdf5.holds(file, TASK):
                vector = task_file.vector(hdf5.array(file, TASK), hdf5.place(file, TASK))
            episodic = set(file) >= _D3RLPY
        # Only our own exports have seeds, and their next observations are real.
        yield Task(source.name, rows, vector, places, rows.seeds is None, episodic)


def _rows(file: h5py.File, log: Log) -> tuple[Rows, dict[str, str]]:
    """The top-level arrays. `virtual/<chunk>` groups repeat those, so they serve only alone."""
    if "terminal_discounts" in file:
        raise OmrlError(f"{file.filename} is MACAW's, and runs backwards. Pass --format macaw.")
    if set(file) >= _D3RLPY:
        return _episodes(file)
    chunks = file.get("virtual")
    if KEYS["obs"] in file or not isinstance(chunks, h5py.Group) or not len(chunks):
        return columns.read(_table(file), log)
    ordered = sorted(chunks, key=lambda name: (len(name), name))
    pieces = {hdf5.place(chunks, n): columns.read(_table(chunks[n]), log)[0] for n in ordered}
    return Rows.join(pieces), {name: hdf5.place(chunks, f"*/{key}") for name, key in KEYS.items()}


def _table(group: h5py.Group) -> columns.Table:
    infos = group.get("infos")
    inner = [f"infos/{key}" for key in infos] if isinstance(infos, h5py.Group) else []
    keys = [key for key in (*group, *inner) if isinstance(group.get(key), h5py.Dataset)]
    return columns.Table(keys, partial(hdf5.array, group), partial(hdf5.place, group))


def _episodes(file: h5py.File) -> tuple[Rows, dict[str, str]]:
    """d3rlpy 2: arrays named `<key>_<episode>`, with no final observation."""
    count, pieces = np.ravel(hdf5.array(file, "num_episodes")), {}
    if count.shape != (1,) or count.dtype.kind not in "iu" or count[0] < 1:
        raise OmrlError(f"{hdf5.place(file, 'num_episodes')} is not a count. Copy the file again.")
    names = ("obs", "actions", "rewards")
    for i in range(count[0]):
        rows, places = hdf5.rows(file, {name: f"{KEYS[name]}_{i}" for name in names}, names)
        terminals = rows.ends & bool(np.any(hdf5.array(file, f"terminated_{i}")))
        pieces[places["obs"]] = replace(rows, terminals=terminals, timeouts=rows.ends & ~terminals)
    return Rows.join(pieces), {name: hdf5.place(file, f"{KEYS[name]}_*") for name in names}


def write(dataset: Dataset, path: Path, log: Log) -> None:
    """A folder with a file per task, or one file if `path` is named like one."""
    single = path.suffix.lower() in (".hdf5", ".h5")
    if single and dataset.task_count > 1:
        raise OmrlError(
            f"{path.name} is one file, which holds one task, and the dataset has "
            f"{dataset.task_count}. Name a folder."
        )
    for i, (rows, vector) in enumerate(by_task(dataset)):
        target = path if single else path / f"task_{i}.hdf5"
        target.parent.mkdir(exist_ok=True)
        with h5py.File(target, "w") as file:
            for name, array in rows.arrays().items():
                if name in KEYS:
                    file.create_dataset(KEYS[name], data=array, track_times=False)
            if vector:
                file.create_dataset(TASK, data=vector, track_times=False)
