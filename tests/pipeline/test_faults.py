"""Kills, dead workers, divergence and damage."""

import contextlib
import re
import signal
import subprocess
import time
from functools import partial

import psutil
import pytest
from workspaces import Workspace, jobs_run

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("faults")]
TRAIN = ["python", "-m", "pipeline", "train"]

# Each training prints the first progress that it reports.
NOTE_PROGRESS = """
def train(dataset, recipe, seeds, device, scratch, progress, *rest, real=train):
    seen = []
    results = real(dataset, recipe, seeds, device, scratch, seen.append, *rest)
    print("first progress", *seen[:1], flush=True)
    return results
"""


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    workspace = Workspace(
        tmp_path_factory.mktemp("faults"), ["focal"], seeds=2, train={"steps": 400}
    )
    workspace.append("omrl_core/compute/resume.py", "Resume.interval = 0\n")
    workspace.append("pipeline/stages/train.py", NOTE_PROGRESS)
    workspace.stage("plan", "collect", "publish", "split", "train")
    workspace.models = workspace.contents("data/models/**/*")
    return workspace


@contextlib.contextmanager
def part_way(space, store):
    """The train stage and its workers, once some work has been saved."""
    space.env |= {"OMRL_STORE": str(store), "OMRL_WORKERS": "1"}
    # A test run that was started in the background passes on an ignored SIGINT.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    stage = psutil.Popen(
        TRAIN, cwd=space.path, env=space.env, stderr=subprocess.PIPE, text=True, preexec_fn=heed
    )
    try:
        while not list(store.glob("scratch/*/*/resume.safetensors")):
            assert stage.poll() is None
            time.sleep(0.02)
        yield stage, stage.children(recursive=True)
    finally:
        if stage.poll() is None:
            stage.kill()


@pytest.mark.parametrize("fault", ["kill", "interrupt", "dead worker"])
def test_the_next_run_resumes_to_the_same_checkpoints(space, tmp_path, fault):
    with part_way(space, tmp_path) as (stage, children):
        if fault == "dead worker":
            children[0].kill()
        else:
            stage.send_signal(signal.SIGKILL if fault == "kill" else signal.SIGINT)
        message = stage.communicate(timeout=60)[1]  # ends once no child holds the pipe
    assert stage.returncode != 0 and "Traceback" not in message
    assert {"kill": "", "interrupt": "interrupted", "dead worker": "worker died"}[fault] in message
    finished = int(fault == "dead worker")  # which takes only its own job with it
    assert len(list(tmp_path.glob("jobs/*"))) == finished

    output = space.run(*TRAIN)
    assert jobs_run(output) == {"train": 2 - finished}
    assert max(map(float, re.findall(r"first progress (\S+)", output))) > 1 / 50  # it resumed
    assert space.contents("data/models/**/*") == space.models


def test_a_damaged_job_is_named_and_run_again(space):
    space.env.pop("OMRL_STORE", None)
    damaged = next(space.path.glob(".omrl/jobs/*/model/agent.safetensors"))
    damaged.unlink()
    damaged.write_bytes(b"half a file")
    output = space.run(*TRAIN)
    assert f"{damaged} is damaged" in output and jobs_run(output) == {"train": 1}
    assert space.contents("data/models/**/*") == space.models


def test_one_diverging_seed_fails_loudly_and_the_others_are_kept(tmp_path):
    learners = {"nan": {"base": "focal", "objectives": {"lab.nan:Nan": 1}}}
    algos = {"nan": {"learner": "nan", "rule": "offline"}}
    space = Workspace(tmp_path, learners=learners, algos=algos, algo="nan", seeds=3)
    space.env["OMRL_WORKERS"] = "1"
    (tmp_path / "lab/nan.py").write_text(
        "import torch\n"
        "from omrl_core.objectives.base import Objective\n"
        "class Nan(Objective):\n"
        "    def __init__(self, data, encoder):\n"
        "        super().__init__(data, encoder)\n"
        "        self.factor = torch.tensor([torch.nan if s == 1 else 0 for s in data.rng.seeds])\n"
        "    def loss(self, encoding):\n"
        "        return self.factor * encoding.z.mean((1, 2))\n"
    )
    output = space.run("dvc", "repro", ok=False)
    assert "nan on point-robot (expert), seed 1: seed 1 diverged at step 0" in output
    assert "Traceback" not in output and not (tmp_path / "reports/scores.csv").exists()
    assert jobs_run(space.run("dvc", "repro", ok=False)) == {"train": 1}


def test_two_experiments_that_need_one_job_compute_it_once(tmp_path):
    space = Workspace(tmp_path / "space", ["gcc", "focal"])
    # Every training leaves a line, and lasts long enough for the other experiment to want it.
    space.append(
        "pipeline/stages/train.py",
        f"def run(work, real=run):\n"
        f"    print(file=open({str(tmp_path / 'trainings')!r}, 'a'), flush=True)\n"
        f"    time.sleep(3)\n"
        f"    real(work)\n",
    )
    space.run("dvc", "exp", "run", "--queue", "-S", "algo=gcc,focal", "evaluate")
    space.run("dvc", "exp", "run", "--run-all", "--jobs", "2")
    assert space.run("dvc", "queue", "status").count("Success") == 2
    assert (tmp_path / "trainings").read_text() == "\n"
    # DVC empties a cached file before it writes it, which would empty any link to it.
    assert {path.stat().st_nlink for path in space.path.glob(".omrl/jobs/*/*/*.*")} == {1}
