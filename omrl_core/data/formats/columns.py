"""A table of steps as rows, under whichever names a common logger gives its arrays."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from omrl_core.data.formats import vector_envs
from omrl_core.data.formats.rows import Log, Rows, column
from omrl_core.errors import OmrlError
from omrl_core.types import Array

# The first name is D4RL's. Others are from Gymnasium, Stable-Baselines3, RLlib and RLDS.
FIELDS = {
    "obs": "observations observation obs states",
    "actions": "actions action",
    "rewards": "rewards reward",
    "next_obs": "next_observations next_observation next_obs new_obs next_states",
    "terminals": "terminals terminal terminations terminated terminateds is_terminal",
    "timeouts": "timeouts timeout truncations truncated truncateds infos/TimeLimit.truncated",
    "dense_rewards": "infos/dense_reward",
    "seeds": "infos/reset_seed",
}
KEYS = {field: names.split()[0] for field, names in FIELDS.items()}
_REQUIRED = ("obs", "actions", "rewards")
_DONES = ("dones", "done", "dones_float")  # ends of either kind

# Arrays that only say where episodes end, at the top level or under `infos/`.
_MARKS = {
    name: kind
    for kind, names in {
        "last": "episode_terminals episode_ends episode_end is_last",
        "first": "episode_starts episode_start is_first",
        "number": "eps_id episode episodes episode_id episode_ids episode_idx episode_index "
        "traj_id traj_ids trajectory_id",
        "clock": "t step steps timestep timesteps frame_index",
        "lengths": "episode_lengths",
        "env": "env_id env_ids env_index",
        "seam": "pos",
    }.items()
    for name in names.split()
}
_LIKE_A_MARK = re.compile("done|term|trunc|time.?(out|limit)|episod|traj|reset|first|last", re.I)


@dataclass(frozen=True)
class Table:
    """Named arrays, each read on demand."""

    keys: Collection[str]
    get: Callable[[str], Any]  # fails with a message if the key is missing
    place: Callable[[str], str]  # how errors name a key


def read(table: Table, log: Log) -> tuple[Rows, dict[str, str]]:
    """The rows in time order, with every end that the table shows, and each array's place."""
    keys = {name: KEYS[name] for name in _REQUIRED}
    for name, spellings in FIELDS.items():
        if present := [key for key in spellings.split() if key in table.keys]:
            keys[name] = present[0]
    marks = {key: _MARKS[base] for key in table.keys if (base := _base(key)) in _MARKS}
    dones = [key for key in _DONES if key in table.keys]
    either = bool(dones) and "terminals" not in keys
    keys |= {"terminals": dones.pop(0)} if either else {}
    marks |= dict.fromkeys(dones, "last")
    others = sorted(key for key in {*table.keys} - {*keys.values(), *marks} if "/" not in key)
    marks |= {key: "unknown" for key in others if _LIKE_A_MARK.search(key)}
    if others:
        log.note(f"Keys that were not read: {', '.join(others)}.")

    places = {name: table.place(key) for name, key in keys.items()}
    arrays = {name: table.get(key) for name, key in keys.items()}
    grid = vector_envs.grid(arrays["obs"], arrays["rewards"])
    rows = Rows.of({name: vector_envs.flat(a, grid) for name, a in arrays.items()}, places)
    if either and rows.terminals is not None and rows.timeouts is not None:
        rows = replace(rows, terminals=rows.terminals & ~rows.timeouts)
    shown = {key: _mark(table, key, kind, grid, len(rows.obs)) for key, kind in marks.items()}
    values = {key: array for key, array in shown.items() if array is not None}
    if rows.seeds is not None:  # our own export, in which every row is a step
        return rows, places

    envs = next((array for key, array in values.items() if marks[key] == "env"), None)
    pieces = []
    for lane in vector_envs.lanes(rows, grid, envs, places["obs"]):
        ends = _ends({key: array[lane] for key, array in values.items()}, marks, len(lane))
        piece = replace(rows.take(lane), ends=ends)
        for key in (key for key in values if marks[key] == "unknown"):
            _check_agrees(values[key][lane], piece, table.place(key))
        if "is_last" in values and piece.next_obs is None:
            piece = _from_rlds(piece, log)
        pieces.append(vector_envs.cleaned(piece, log))
    rows = Rows.join({str(i): piece for i, piece in enumerate(pieces)})
    if any(marks[key] not in ("env", "seam", "unknown") for key in values):
        rows = _with_timeouts(rows)
    return rows, places


def _base(key: str) -> str:
    return key.removeprefix("infos/")


def _mark(table: Table, key: str, kind: str, grid: vector_envs.Grid, count: int) -> Array | None:
    """[N]: a mark with a value per row, or None if the array is no such thing."""
    try:
        array, place = np.asarray(vector_envs.flat(table.get(key), grid)), table.place(key)
    except ValueError:  # ragged
        return None
    if kind == "seam":
        # Where a ring buffer would write next. That row may hold the newest next observation.
        steps = np.arange(count) // (grid[1] if grid else 1)
        known = array.shape == () and array.dtype.kind in "iu"
        return (steps == array) | (steps == array - 1) if known else None
    if kind in ("last", "first", "lengths") and (kind == "lengths" or array.size != count):
        listed = array.ravel()
        valid = listed.dtype.kind in "iuf" and not grid and (listed >= 0).all()
        starts = np.cumsum(listed) if valid and kind == "lengths" else listed
        if not valid or not starts.size or starts.max() > count:
            raise OmrlError(f"{place} fits neither the {count:,} rows nor episodes of them.")
        # An episode's end is listed as the row after it, or as its last row.
        inclusive = kind == "last" and starts.max() == count - 1
        return np.isin(np.arange(count) + (kind != "first" and not inclusive), starts)
    if kind in ("last", "first"):
        return column("terminals", array, place)
    numeric = array.dtype.kind in "biuf"
    if array.shape[:1] != (count,) or array.size != count or (kind == "clock" and not numeric):
        return None
    if kind == "unknown":
        return array.ravel() == 1 if numeric and np.isin(array, (0, 1)).all() else None
    return array.ravel()


def _ends(values: dict[str, Array], marks: dict[str, str], count: int) -> Array:
    ends = np.arange(count) == count - 1
    for key, array in values.items():
        match marks[key]:
            case "last" | "lengths" | "seam":
                ends |= array
            case "first":
                ends[:-1] |= array[1:]
            case "number":
                ends[:-1] |= array[1:] != array[:-1]
            case "clock" if (array[1:] > array[:-1]).sum() >= count // 2:
                ends[:-1] |= array[1:] <= array[:-1]
    return ends


def _check_agrees(flags: Array, rows: Rows, place: str) -> None:
    """Refuse flags of unknown meaning, unless they mark only ends or starts that are known."""
    ends = rows.ends | rows.flagged
    if (flags & ~ends).any() and (flags & ~np.roll(ends, 1)).any():
        raise OmrlError(
            f"{place} seems to mark episodes, and how is not known. Rename it to terminals, "
            "timeouts or episode_starts, or to something unlike them if it means none of these."
        )


def _from_rlds(rows: Rows, log: Log) -> Rows:
    """There an episode's last row holds only its final observation, which may be terminal."""
    terminals = None if rows.terminals is None else np.roll(rows.terminals, -1)
    steps = replace(rows, next_obs=np.roll(rows.obs, -1, 0), terminals=terminals)
    return steps.without(rows.ends, "hold only an episode's final observation", log)


def _with_timeouts(rows: Rows) -> Rows:
    """A marked end with no terminal flag is a time limit."""
    limits = np.append(rows.ends[:-1], False) & ~rows.flagged
    if rows.timeouts is None:
        return replace(rows, timeouts=limits) if limits.any() or rows.terminals is None else rows
    return replace(rows, timeouts=rows.timeouts | limits)
