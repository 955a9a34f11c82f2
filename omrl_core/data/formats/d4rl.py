"""D4RL-style HDF5: a file per task, and an array per key with a row per step."""

from collections.abc import Iterator
from pathlib import Path

import h5py

from omrl_core.data.dataset import Dataset
from omrl_core.data.formats import hdf5, sources, task_file
from omrl_core.data.formats.options import Options
from omrl_core.data.formats.rows import Log, Rows, Task, by_task
from omrl_core.errors import OmrlError

KEYS = {
    "obs": "observations",
    "actions": "actions",
    "rewards": "rewards",
    "next_obs": "next_observations",
    "terminals": "terminals",
    "timeouts": "timeouts",
    "dense_rewards": "infos/dense_reward",
    "seeds": "infos/reset_seed",
}
REQUIRED = ("obs", "actions", "rewards", "terminals")
TASK = "metadata/task_vector"


def read(path: Path, options: Options, log: Log) -> Iterator[Task]:
    files = sources.hdf5_files(path, "an HDF5 file, or a folder with one per task")
    if numbers := sources.series(files):
        sources.check_series(files, numbers, options)
    for source in files:
        with hdf5.opened(source) as file:
            rows, places = _rows(file)
            vector = None
            if hdf5.holds(file, TASK):
                vector = task_file.vector(hdf5.array(file, TASK), hdf5.place(file, TASK))
            if others := sorted(set(file) - set(KEYS.values()) - {"infos", "metadata", "virtual"}):
                log.note(f"Keys that were not read: {', '.join(others)}.")
        # Only our own exports have seeds, and their next observations are real.
        yield Task(source.name, rows, vector, places, may_be_shifted=rows.seeds is None)


def _rows(file: h5py.File) -> tuple[Rows, dict[str, str]]:
    """The top-level arrays. `virtual/<chunk>` groups repeat those, so they serve only alone."""
    chunks = file.get("virtual")
    if KEYS["obs"] in file or not isinstance(chunks, h5py.Group) or not len(chunks):
        return hdf5.rows(file, KEYS, REQUIRED)
    ordered = sorted(chunks, key=lambda name: (len(name), name))
    pieces = {hdf5.place(chunks, n): hdf5.rows(chunks[n], KEYS, REQUIRED) for n in ordered}
    places = {name: hdf5.place(chunks, f"*/{key}") for name, key in KEYS.items()}
    return Rows.join({name: rows for name, (rows, _) in pieces.items()}), places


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
