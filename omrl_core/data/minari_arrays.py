"""Minari's HDF5 layout: a group per episode.

Minari's own writer and reader spend milliseconds and 15 kB on each episode, which dwarfs a short
one. These go through h5py's low-level calls and store arrays unchunked, without timestamps.
"""

from pathlib import Path

import h5py
import numpy as np
from h5py import h5a, h5d, h5g, h5p, h5s, h5t

from omrl_core.data.dataset import Dataset
from omrl_core.data.header import REMEDY, Header
from omrl_core.data.limits import check_memory
from omrl_core.errors import OmrlError
from omrl_core.files import sha256
from omrl_core.types import Array

_TASK = b"options/task"  # Minari returns it among the episode's reset options
_SET = b"options/set"  # the task's side of the benchmark split
_DENSE = b"infos/dense_reward"  # like every Minari info, it has a first row for the reset


def write(dataset: Dataset, path: Path) -> None:
    group_plist, array_plist = h5p.create(h5p.GROUP_CREATE), h5p.create(h5p.DATASET_CREATE)
    group_plist.set_obj_track_times(False)
    array_plist.set_obj_track_times(False)
    scalar = h5s.create(h5s.SCALAR)
    types = {kind: h5t.py_create(np.dtype(kind), logical=True) for kind in ("<f4", "?")}
    text = h5py.string_dtype()
    text_type = h5t.py_create(text, logical=True)

    def put(group: h5g.GroupID, name: bytes, values: Array, kind: str = "<f4") -> None:
        space = h5s.create_simple(values.shape)
        array = h5d.create(group, name, types[kind], space, array_plist)
        array.write(h5s.ALL, h5s.ALL, np.ascontiguousarray(values, kind), types[kind])

    # The HDF5 1.8 layout keeps small groups in their headers, and any later library reads it.
    with h5py.File(path, "w", libver=("v108", "v108")) as file:
        for i, (start, length) in enumerate(zip(dataset.starts, dataset.lengths, strict=True)):
            group = h5g.create(file.id, b"episode_%d" % i, gcpl=group_plist)
            steps, last = slice(start, start + length), np.arange(length) == length - 1
            put(group, b"observations", dataset.obs[start + i : start + i + length + 1])
            put(group, b"actions", dataset.actions[steps])
            put(group, b"rewards", dataset.rewards[steps])
            put(group, b"terminations", last & bool(dataset.terminated[i]), "?")
            put(group, b"truncations", last & (not dataset.terminated[i]), "?")
            h5g.create(group, b"infos", gcpl=group_plist)  # Minari cannot print an episode without
            if dataset.dense_rewards is not None:
                put(group, _DENSE, np.concatenate([[0], dataset.dense_rewards[steps]]))
            labels = {b"id": i, b"total_steps": length, _TASK: dataset.task[i]}
            if dataset.seeds[i] >= 0:
                labels[b"seed"] = dataset.seeds[i]
            for name, value in labels.items():
                label = h5a.create(group, name, h5t.STD_I64LE, scalar)
                label.write(np.array(value, np.int64), h5t.NATIVE_INT64)
            if dataset.meta.sets:
                side = np.array(dataset.meta.sets[dataset.task[i]], text)
                h5a.create(group, _SET, text_type, scalar).write(side)


def read(path: Path, header: Header) -> Dataset:
    width = header.spec.obs + header.spec.act + 2
    check_memory(path, 4 * (header.steps + header.episodes) * width)
    try:
        intact = sha256(path) == header.arrays_sha256
        with h5py.File(path, "r") as file:
            _check_complete(path, set(file), header)
            if not intact:
                raise OmrlError(f"{path} does not match its checksum: it is damaged. {REMEDY}")
            return _episodes(path, file, header)
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise OmrlError(f"{path} is missing or damaged ({error}). {REMEDY}") from error


def _check_complete(path: Path, names: set[str], header: Header) -> None:
    first = 0
    for task, count in zip(header.meta.task_ids, header.task_episodes, strict=True):
        missing = [i for i in range(first, first + count) if f"episode_{i}" not in names]
        if len(missing) == count:
            raise OmrlError(f"{path}: task {task} is missing, from 'episode_{first}' on. {REMEDY}")
        if missing:
            raise OmrlError(f"{path}: 'episode_{missing[0]}' of task {task} is missing. {REMEDY}")
        first += count


def _episodes(path: Path, file: h5py.File, header: Header) -> Dataset:
    steps, episodes, spec = header.steps, header.episodes, header.spec
    dataset = Dataset(
        header.meta,
        obs=np.empty((steps + episodes, spec.obs), np.float32),
        actions=np.empty((steps, spec.act), np.float32),
        rewards=np.empty(steps, np.float32),
        lengths=np.empty(episodes, np.int64),
        terminated=np.empty(episodes, bool),
        task=np.repeat(np.arange(len(header.task_episodes)), header.task_episodes),
        seeds=np.full(episodes, -1, np.int64),
        dense_rewards=np.empty(steps, np.float32) if header.dense_rewards else None,
    )
    types = {kind: h5t.py_create(np.dtype(kind)) for kind in "f?"}

    def fill(group: h5g.GroupID, name: bytes, out: Array) -> Array:
        array = h5d.open(group, name)
        key = f"{path}: 'episode_{i}/{name.decode()}'"
        if array.shape != out.shape:
            raise OmrlError(f"{key} has shape {array.shape}, not {out.shape}. {REMEDY}")
        if array.get_offset() is None:  # HDF5 arrays can stand for the contents of other files
            raise OmrlError(f"{key} is not a plain array within the file. {REMEDY}")
        array.read(h5s.ALL, h5s.ALL, out, types[out.dtype.char])
        return out

    def label(group: h5g.GroupID, name: bytes) -> int:
        attribute, value = h5a.open(group, name), np.empty((), np.int64)
        if attribute.shape != ():
            raise ValueError(f"'{name.decode()}' of 'episode_{i}' is not one number")
        attribute.read(value, h5t.NATIVE_INT64)
        return int(value)

    start = 0
    for i in range(episodes):
        group = h5g.open(file.id, b"episode_%d" % i)
        length = dataset.lengths[i] = label(group, b"total_steps")
        if not 0 < length <= steps - start:
            raise ValueError(f"'episode_{i}' claims {length} steps")
        rows = slice(start, start + length)
        fill(group, b"observations", dataset.obs[start + i : start + i + length + 1])
        fill(group, b"actions", dataset.actions[rows])
        fill(group, b"rewards", dataset.rewards[rows])
        dataset.terminated[i] = fill(group, b"terminations", np.empty(length, bool))[-1]
        if dataset.dense_rewards is not None:
            dataset.dense_rewards[rows] = fill(group, _DENSE, np.empty(length + 1, np.float32))[1:]
        if h5a.exists(group, b"seed"):
            dataset.seeds[i] = label(group, b"seed")
        start += length
    return dataset.checked(path)
