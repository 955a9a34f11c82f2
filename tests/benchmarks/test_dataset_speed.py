"""Storing, loading and importing a dataset of Meta-World's full size.

DATASET_SCALE=10 makes it ten times larger. Run one test a process to read its peak memory.
"""

import os
import resource
import shutil

import numpy as np
import pytest

from omrl_core.data import importing, minari_io
from omrl_core.data.dataset import Dataset, Meta
from omrl_core.data.formats.options import FORMATS

ID = "omrl/reach/expert-v0"
TASKS, EPISODES, HORIZON = 50, 45 * int(os.environ.get("DATASET_SCALE", "1")), 500


def full_size():
    rng, count = np.random.default_rng(0), TASKS * EPISODES
    return Dataset(
        Meta("reach", "expert", HORIZON, list(range(TASKS))),
        rng.random((count * (HORIZON + 1), 39), np.float32),
        rng.random((count * HORIZON, 4), np.float32),
        rng.random(count * HORIZON, np.float32),
        np.full(count, HORIZON),
        np.zeros(count, bool),
        np.repeat(np.arange(TASKS), EPISODES),
        np.arange(count),
    )


@pytest.fixture
def once(benchmark, tmp_path):
    yield lambda function, *arguments: benchmark.pedantic(function, arguments, rounds=1)
    print(f"\npeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")
    shutil.rmtree(tmp_path)


def test_write(benchmark, once, tmp_path):
    once(minari_io.write, full_size(), tmp_path, ID)
    assert (tmp_path / ID).is_dir()


def test_read(benchmark, once, tmp_path):
    minari_io.write(full_size(), tmp_path, ID)
    assert len(once(minari_io.read, tmp_path, ID).lengths) == TASKS * EPISODES


@pytest.mark.parametrize("format", FORMATS)
def test_import(benchmark, once, tmp_path, format):
    importing.export(full_size(), tmp_path, format)
    assert len(once(importing.load, tmp_path, format, ID).lengths) == TASKS * EPISODES
