"""Storing, loading and importing a small dataset, and one of Meta-World's full size.

DATASET_SCALE=10 makes that ten times larger. Run one test a process to read its peak memory.
"""

import os
import resource
import shutil

import pytest
from timing import random_data

from omrl_core.data import importing, minari_io
from omrl_core.data.formats.options import FORMATS

ID = "omrl/reach/expert-v0"
SIZES = {"small": 1, "full": 45 * int(os.environ.get("DATASET_SCALE", "1"))}  # episodes per task


@pytest.fixture(params=SIZES)
def data(request):
    return random_data("reach", 50, SIZES[request.param])


@pytest.fixture
def once(benchmark, tmp_path):
    yield lambda function, *arguments: benchmark.pedantic(function, arguments, rounds=1)
    print(f"\npeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")
    shutil.rmtree(tmp_path)


def test_write(benchmark, once, data, tmp_path):
    once(minari_io.write, data, tmp_path, ID)
    assert (tmp_path / ID).is_dir()


def test_read(benchmark, once, data, tmp_path):
    minari_io.write(data, tmp_path, ID)
    assert len(once(minari_io.read, tmp_path, ID).lengths) == len(data.lengths)


@pytest.mark.parametrize("format", FORMATS)
def test_import(benchmark, once, data, tmp_path, format):
    importing.export(data, tmp_path, format)
    assert len(once(importing.load, tmp_path, format, ID).lengths) == len(data.lengths)
