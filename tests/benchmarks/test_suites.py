"""Whole suites through `dvc repro`, beside the release that BEFORE names, such as a commit."""

import os
import resource
import subprocess
import time

import pytest
from workspaces import ROOT, Workspace


def measured(space, suite):
    """Wall seconds, CPU seconds and lines printed."""

    def cpu():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    space.set(suite=suite)
    space.run("python", "-m", "compileall", "-q", "omrl_core", "pipeline")
    start = time.perf_counter(), cpu()
    output = space.run("dvc", "repro")
    return time.perf_counter() - start[0], cpu() - start[1], len(output.splitlines())


@pytest.mark.parametrize("suite", ["smoke", "quick"])
def test_suite(benchmark, tmp_path, suite):
    now = Workspace(tmp_path / "now")
    print(f"\n{suite}: %.1f s, %.1f CPU-s, %d lines" % benchmark.pedantic(measured, [now, suite]))
    if release := os.environ.get("BEFORE"):
        (tmp_path / "source").mkdir()
        archive = subprocess.check_output(["git", "archive", release], cwd=ROOT)
        subprocess.run(["tar", "x"], input=archive, cwd=tmp_path / "source", check=True)
        before = Workspace(tmp_path / "before", source=tmp_path / "source")
        print(f"{release}: %.1f s, %.1f CPU-s, %d lines" % measured(before, suite))
        assert len(now.scores()) == len(before.scores())
