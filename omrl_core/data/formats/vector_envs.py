"""What vector environments and replay buffers add to a recording: mixed rows, and false ones."""

from dataclasses import replace
from typing import Any

import numpy as np

from omrl_core.data.formats.rows import Log, Rows, follows, jumps
from omrl_core.errors import OmrlError
from omrl_core.types import Array

Grid = tuple[int, ...]  # [steps, environments] or [episodes, steps]; empty for a row per step
_MOST_ENVS = 256  # whose rows are told apart by their observations alone


def grid(obs: Any, rewards: Any) -> Grid:
    shape = getattr(obs, "shape", ())
    stacked = len(shape) == 3 and getattr(rewards, "shape", ())[:2] == shape[:2]
    return shape[:2] if stacked and all(shape) else ()


def flat(array: Any, grid: Grid) -> Any:
    stacked = grid and getattr(array, "shape", ())[:2] == grid
    return array.reshape(grid[0] * grid[1], *array.shape[2:]) if stacked else array


def lanes(rows: Rows, grid: Grid, envs: Array | None, place: str) -> list[Array]:
    """The numbers of each environment's rows."""
    index = np.arange(len(rows.obs))
    if envs is not None:
        _, env, counts = np.unique(envs, return_inverse=True, return_counts=True)
        return np.split(env.argsort(kind="stable"), counts.cumsum()[:-1])
    if 1 in grid:
        return [index]
    if rows.next_obs is None:
        if grid or _in_lockstep(rows):
            raise OmrlError(
                f"{place} mixes several environments or episodes, and without next observations "
                "their order is not known. Store them end to end, or add an env_id per row."
            )
        return [index]
    obs, following = rows.obs, rows.next_obs

    def linked(stride: int) -> float:
        count = min(len(obs) - stride, 1024)
        return follows(following[:count], obs[stride : stride + count]).mean() if count > 0 else 0

    if grid:
        return list(index.reshape(grid).T if linked(grid[1]) > linked(1) else index.reshape(grid))
    strides = range(1, min(_MOST_ENVS, len(obs) // 2) + 1)
    stride = next((stride for stride in strides if linked(stride) > 0.5), 1)
    return [index[env::stride] for env in range(stride)]


def _in_lockstep(rows: Rows) -> bool:
    """Whether time limits come in runs of one length, as those of interleaved environments do."""
    flags = rows.flagged if rows.timeouts is None else rows.timeouts
    runs = np.diff(np.flatnonzero(np.diff(flags, prepend=False, append=False)))[::2]
    return len(runs) > 1 and bool(runs.min() == runs.max() > 1)


def cleaned(rows: Rows, log: Log) -> Rows:
    """One environment's rows, less those that are no steps."""
    written = rows.obs.any(1) | rows.actions.any(1) | (rows.rewards != 0) | rows.flagged
    if rows.next_obs is not None:
        written |= rows.next_obs.any(1)
    if not written[-1:].all():
        blank = ~np.logical_or.accumulate(written[::-1])[::-1]
        rows = rows.without(blank, "are the zeros of a buffer that never filled", log)
    return without_resets(rows, log)


def without_resets(rows: Rows, log: Log) -> Rows:
    """Gymnasium's vector environments spend a step on each reset.

    It follows a flag, earns 0, and leads from the final observation to the next episode's first.
    """
    flagged = rows.flagged
    at = np.flatnonzero(flagged[:-1])
    if not at.size or rows.rewards[at + 1].any() or flagged[at + 1].any():
        return rows
    if rows.next_obs is not None and not follows(rows.next_obs[at], rows.obs[at + 1]).all():
        return rows
    # With sparse rewards, a true first step looks the same. Then the reset shows a row earlier.
    size, inner = jumps(rows.obs[:-1], rows.obs[1:]), at[at + 2 < len(flagged)]
    early, late = size[inner].sum(), size[inner + 1].sum()
    if early > 2 * late:
        return rows
    false = np.roll(flagged, 1) & (np.arange(len(flagged)) > 0)
    if late <= 2 * early and rows.next_obs is not None:
        # Either row may hold the reset. An end that leads to the following row counts as unknown.
        following = rows.next_obs.copy()
        following[inner], false[np.setdiff1d(at, inner)] = rows.obs[inner + 2], True
        rows = replace(rows, next_obs=following)
    return rows.without(false, "are a vector environment's resets", log)
