"""BOReL: the folders that CORRO inherited, but `terminals` means "inside the goal"."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from omrl_core.data.dataset import Dataset
from omrl_core.data.formats import corro
from omrl_core.data.formats.options import Options
from omrl_core.data.formats.rows import Log, Task


def read(path: Path, options: Options, log: Log) -> Iterator[Task]:
    for task in corro.read(path, options, log):
        flags = task.rows.terminals
        # Only our own exports have timeouts, and their terminals are real.
        if options.terminals == "auto" and task.rows.timeouts is None and flags is not None:
            remark = "Terminal flags ignored, since in BOReL they mean 'inside the goal': {}"
            log.counts[remark] += int(flags.sum())
            task = replace(task, rows=replace(task.rows, terminals=None))
        yield task


def write(dataset: Dataset, path: Path, log: Log) -> None:
    corro.write(dataset, path, log)
    if (np.bincount(dataset.task) % 2).any():
        log.note("BOReL's loader takes episodes in pairs, and some tasks have an odd number.")
