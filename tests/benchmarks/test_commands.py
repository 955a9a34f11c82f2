"""The commands' start-up, and what a second core gives a stage."""

import copy
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from timing import seconds
from workspaces import Workspace, jobs_run


@pytest.mark.parametrize("command", ["--help", "list", "plan"])
def test_start_up(benchmark, tmp_path, command):
    space = Workspace(tmp_path, suite="quick")
    assert benchmark.pedantic(space.run, ["omrl", command], rounds=3, warmup_rounds=1)


@pytest.mark.parametrize("stage", ["collect", "evaluate"])
def test_two_cores(benchmark, ratio, tmp_path, stage):
    """The best that two cores can give is two independent one-worker runs at once."""
    space = Workspace(tmp_path / "own", ["gcc"], suite="quick", family="reach", seeds=6)
    space.set(train={"steps": 10}, **({} if stage == "collect" else {"collect": {"episodes": 1}}))
    space.run("dvc", "repro", "plan" if stage == "collect" else "train")
    twins = [copy.copy(space) for _ in range(2)]
    for index, twin in enumerate(twins):
        twin.path = shutil.copytree(space.path, tmp_path / str(index), symlinks=True)
        twin.env = space.env | {"OMRL_WORKERS": "1"}
    space.env["OMRL_WORKERS"] = "2"

    def run(one):
        assert jobs_run(one.run("python", "-m", "pipeline", *stage.split()))

    benchmark.pedantic(run, [space])
    with ThreadPoolExecutor() as pool:
        ratio(seconds(lambda: list(pool.map(run, twins))) / 2, "half of two independent runs")
