"""MACAW: an HDF5 buffer per task, in which each episode runs backwards in time."""

import pickle
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np

from omrl_core.data.dataset import Dataset
from omrl_core.data.formats import hdf5, pickles, sources, task_file
from omrl_core.data.formats.options import Options
from omrl_core.data.formats.rows import Log, Rows, Task, by_task, follows
from omrl_core.errors import OmrlError
from omrl_core.types import Array

DISCOUNT = 0.99
_BUFFER = re.compile(r"buffers_(.+)_([0-9]+)_sub_task_[0-9]+\.hdf5")
_KEYS = {name: name for name in ("obs", "actions", "rewards", "next_obs", "terminals", "timeouts")}
_REQUIRED = tuple(_KEYS)[:-1]  # only our own exports have timeouts
_TASK_KEYS = {"cheetah-vel": "velocity", "cheetah-dir": "direction"}  # others say "goal"


def read(path: Path, options: Options, log: Log) -> Iterator[Task]:
    files = sources.hdf5_files(path, "a buffer, or the folder that holds one per task")
    matches = [_BUFFER.fullmatch(file.name) for file in files]
    if files != [path] and all(matches):
        sources.check_numbers(files, [int(m[2]) for m in matches if m], "task", options)
    elif numbers := sources.series(files):
        sources.check_series(files, numbers, options)
    described = [
        m and f.with_name(f"env_{m[1]}_task{m[2]}.pkl") for f, m in zip(files, matches, strict=True)
    ]
    wanted = not options.tasks and any(file and file.exists() for file in described)
    for source, task in zip(files, described, strict=True):
        with hdf5.opened(source) as file:
            rows, places = hdf5.rows(file, _KEYS, _REQUIRED)
            rows = _forwards(rows, _last_steps(file, len(rows.obs)), log)
        vector = None
        if wanted and task:
            vector = task_file.vector(pickles.load(task), task)
        yield Task(source.name, rows, vector, places)


def _last_steps(file: h5py.File, count: int) -> Array:
    """[N]: rows one discount away from their episode's end, if the file tells."""
    if "terminal_discounts" not in file or "discount_factor" not in file:
        return np.zeros(count, bool)
    discounts = np.ravel(hdf5.array(file, "terminal_discounts"))
    factor = np.ravel(hdf5.array(file, "discount_factor"))
    for key, array, size in (
        ("terminal_discounts", discounts, count),
        ("discount_factor", factor, 1),
    ):
        if len(array) != size or array.dtype.kind not in "iuf":
            raise OmrlError(f"{hdf5.place(file, key)} should hold {size:,} numbers. Restore it.")
    return np.isclose(discounts, factor, rtol=1e-6, atol=0) & (0 < factor[0] < 1)


def _forwards(rows: Rows, last: Array, log: Log) -> Rows:
    assert rows.next_obs is not None and rows.terminals is not None
    backwards = follows(rows.next_obs[1:], rows.obs[:-1])
    # Links within an episode only: a reset may happen to start where the last episode ended.
    last = last | rows.terminals
    if (follows(rows.next_obs[:-1], rows.obs[1:]) & ~last[:-1]).sum() > (
        backwards & ~last[1:]
    ).sum():
        log.note("Episodes were stored forwards, unlike MACAW's own, and were read so.")
        return replace(rows, ends=rows.ends | last)
    first_rows = last | np.append(True, ~backwards)
    return replace(rows, ends=first_rows).take(_reversal(np.append(first_rows[1:], True)))


def _reversal(ends: Array) -> Array:
    """The order that reverses each block of rows, given each block's last row."""
    last = np.flatnonzero(ends)
    lengths = np.diff(last, prepend=-1)
    return np.repeat(2 * last - lengths + 1, lengths) - np.arange(len(ends))


def write(dataset: Dataset, path: Path, log: Log) -> None:
    from scipy.signal import lfilter  # slow to import, and reading does not need it

    path.mkdir()
    name = dataset.meta.family.replace("-", "_")
    for i, (forwards, vector) in enumerate(by_task(dataset)):
        rows = forwards.take(_reversal(forwards.ends))
        starts = np.flatnonzero(rows.ends)
        start = starts[np.cumsum(rows.ends) - 1]
        returns = [lfilter([1], [1, -DISCOUNT], r) for r in np.split(rows.rewards, starts[1:])]
        arrays = {key: getattr(rows, key) for key in _KEYS} | {
            "terminal_obs": rows.arrays()["next_obs"][start],
            "terminal_discounts": DISCOUNT ** (np.arange(len(start)) - start + 1),
            "mc_rewards": np.concatenate(returns),
        }
        with h5py.File(path / f"buffers_{name}_train_{i}_sub_task_0.hdf5", "w") as file:
            for key, array in arrays.items():
                data = array.reshape(len(start), -1).astype("?" if array.dtype == bool else "f4")
                file.create_dataset(key, data=data, compression="lzf", track_times=False)
            file.create_dataset("discount_factor", data=DISCOUNT, track_times=False)
        if vector:
            target = path / f"env_{name}_train_task{i}.pkl"
            target.write_bytes(description(dataset.meta.family, vector))


def description(family: str, vector: Sequence[float]) -> bytes:
    """The pickle that holds a task's parameters."""
    key = _TASK_KEYS.get(family, "goal")
    return pickle.dumps([{key: vector[0] if len(vector) == 1 else list(vector)}], 2)
