"""A kill, a Ctrl-C or a full disk in each stage in turn, and then the same scores."""

import os
import shutil
import signal
import subprocess
import time
from functools import partial
from itertools import pairwise

import psutil
import pytest
from workspaces import STAGES, Workspace, jobs_run

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("stage faults")]
# Each stage, and a function that writes for it.
WRITERS = {
    "plan": ("pipeline/planning/plan.py", "run"),
    "collect": ("pipeline/stages/collect.py", "run"),
    "publish": ("pipeline/stages/publish.py", "run"),
    "split": ("pipeline/stages/split.py", "run"),
    "train": ("pipeline/stages/train.py", "run"),
    "evaluate": ("pipeline/stages/evaluate.py", "run"),
    "report": ("omrl_core/report/build.py", "write"),
}
# In the stage that STALL names, it cuts what it wrote in half and waits for the fault.
STALL = """
def {name}(*args, real={name}):
    import os, pathlib, time
    real(*args)
    if os.environ.get("STALL") == {stage!r}:
        for pattern in ("data/plan", "reports/.staged-*", ".omrl/scratch/*/out"):
            if (pattern == "data/plan") == ({stage!r} == "plan"):
                for path in pathlib.Path().glob(pattern + "/**/*.*"):
                    os.truncate(path, path.stat().st_size // 2)
        pathlib.Path("stalled").touch()
        time.sleep(600)
"""
RESULTS = "data/minari/omrl/**/*", "reports/scores.csv", "reports/adaptation.csv"


def workspace(path):
    space = Workspace(path, ["gcc"])
    space.env["OMRL_WORKERS"] = "1"
    for stage, (file, name) in WRITERS.items():
        space.append(file, STALL.format(name=name, stage=stage))
    return space


@pytest.fixture(scope="module")
def calm(tmp_path_factory):
    space = workspace(tmp_path_factory.mktemp("calm"))
    space.stage(*STAGES)
    space.results = [space.contents(pattern) for pattern in RESULTS]
    return space


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_a_signal_in_every_stage(calm, tmp_path, fault):
    space, marker = workspace(tmp_path), tmp_path / "stalled"
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background run ignores it
    for before, stage in pairwise(["plan", *WRITERS]):
        start = "plan" if fault == signal.SIGKILL else before  # planning anew takes seconds
        dvc = psutil.Popen(
            ["dvc", "repro", "--downstream", start],
            cwd=tmp_path,
            env=space.env | {"STALL": stage},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            preexec_fn=heed,
            start_new_session=True,
        )
        while not marker.exists():
            assert dvc.poll() is None, dvc.communicate()[0]
            time.sleep(0.05)
        started = dvc.children(recursive=True)
        os.killpg(dvc.pid, fault)  # as a terminal or a scheduler does
        assert "Traceback" not in dvc.communicate(timeout=60)[0] and dvc.returncode != 0
        psutil.wait_procs(started, timeout=1)
        assert not any(map(alive, started))
        marker.unlink()
    assert jobs_run(space.run("dvc", "repro")) == {}
    assert [space.contents(pattern) for pattern in RESULTS] == calm.results
    assert not list(tmp_path.glob("reports/.staged*"))


def test_a_full_disk_in_every_stage(calm):
    shutil.rmtree(calm.path / ".omrl")
    shutil.rmtree(calm.path / "data/receipts")
    for stage in WRITERS:
        command = f"python -m pipeline {stage}"
        output = calm.run("bash", "-c", f"ulimit -f 1; {command}", ok=False)
        assert "File too large" in output and "Traceback" not in output, output
        calm.run(*command.split())
    assert [calm.contents(pattern) for pattern in RESULTS] == calm.results


def test_a_nan_action_names_its_run_and_step_and_reaches_no_table(calm):
    (calm.path / "lab/lost.py").write_text(
        "def lost(agent, trial):\n    return agent.prior(trial.tasks, trial.rng) * float('nan')\n"
    )
    calm.set(
        algo="gcc+lost",
        algos=calm.params()["algos"] | {"lost": {"learner": "focal", "rule": "lab.lost:lost"}},
    )
    output = calm.run("dvc", "repro", ok=False)
    assert "lost on point-robot (expert), seed 0: the policy chose a NaN" in output
    assert "at step 0" in output and "Traceback" not in output
    assert "lost" not in (calm.path / "reports/scores.csv").read_text()
