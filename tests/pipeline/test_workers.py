"""Results do not depend on who computes them: one worker, several, or a Ray cluster."""

import contextlib
import socket
import subprocess
import time

import psutil
import pytest
from loopback_ray import two_nodes
from workspaces import STAGES, Workspace, jobs_run, stages_run

from omrl_core.errors import OmrlError
from pipeline.running.cluster import Cluster

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("workers")]
RESULTS = "data/raw/**/*", "data/minari/omrl/**/*", "data/models/**/*", "reports/scores.csv"
TRAIN = ["python", "-m", "pipeline", "train"]


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    """With odd sizes, which BLAS would round differently in a batch of seeds."""
    odd = {"tasks": 3, "batch": 7, "policy": {"width": 13}, "encoder": {"latent": 3, "width": 9}}
    workspace = Workspace(tmp_path_factory.mktemp("workers"), ["gcc"], seeds=3)
    workspace.set(collect={"tasks": 7, "shard": 3}, learners={"focal": odd | {"steps": 600}})
    workspace.append("omrl_core/compute/resume.py", "Resume.interval = 0\n")
    workspace.env["OMRL_WORKERS"] = "1"
    workspace.run("dvc", "repro")
    workspace.results = [workspace.contents(pattern) for pattern in RESULTS]
    return workspace


def assert_recomputed_alike(space, output):
    assert list(jobs_run(output)) == ["collect", "publish", "split", "train", "evaluate"]
    assert [space.contents(pattern) for pattern in RESULTS] == space.results


def test_more_workers_give_the_same_bytes(space, tmp_path):
    space.env["OMRL_WORKERS"] = "3"
    space.forget(tmp_path)
    assert_recomputed_alike(space, space.stage(*STAGES))


@pytest.fixture(scope="module")
def nodes(space):
    with two_nodes() as (address, env, started):
        space.env |= env
        space.set(cluster=address)
        yield started


def busy(node):
    """The node's worker that is running a job."""
    for process in node.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if process.cmdline()[:1] and process.cmdline()[0].strip() == "ray::_work":
                return process
    return None


def test_ray_gives_the_same_bytes(space, nodes, tmp_path):
    assert stages_run(space.run("dvc", "repro")) <= {"plan", "report"}
    space.forget(tmp_path)
    assert_recomputed_alike(space, space.run("dvc", "repro", "--force"))


def test_both_nodes_work_and_killing_a_worker_loses_nothing(space, nodes, tmp_path):
    space.run("python", "-m", "pipeline", "plan")
    space.env["OMRL_STORE"] = str(tmp_path)
    stage = subprocess.Popen(TRAIN, cwd=space.path, env=space.env)
    try:
        while not (len(list(tmp_path.glob("scratch/*/*/resume.*"))) == 2 and all(map(busy, nodes))):
            assert stage.poll() is None
            time.sleep(0.02)
        busy(nodes[1]).kill()
        assert stage.wait(timeout=200) == 0
    finally:
        stage.kill()
    assert space.contents(RESULTS[2]) == space.results[2]


def test_a_missing_token_is_named(space, nodes, tmp_path, monkeypatch):
    monkeypatch.delitem(space.env, "RAY_AUTH_TOKEN")
    space.env["OMRL_STORE"] = str(tmp_path)
    output = space.run(*TRAIN, ok=False)
    assert "needs its authentication token" in output and "Traceback" not in output


def test_gpu_jobs_on_a_cluster_without_gpus_are_refused(space, nodes):
    space.set(device="cuda")
    assert "these jobs need a GPU" in space.run("dvc", "repro", ok=False)


def test_a_cluster_that_does_not_answer_is_named(space, tmp_path):
    space.forget(tmp_path)
    with socket.socket() as deaf:  # holds a port, and does not listen
        deaf.bind(("127.0.0.1", 0))
        space.set(cluster=f"127.0.0.1:{deaf.getsockname()[1]}", device="cpu")
        output = space.run("dvc", "repro", "--force", ok=False)
    assert "no Ray cluster answers at '127.0.0.1:" in output and "Traceback" not in output


def test_a_machine_that_is_no_node_is_told_to_join(monkeypatch):
    monkeypatch.setattr(psutil, "process_iter", lambda names: [])
    with socket.create_server(("127.0.0.1", 0)) as head:
        address = f"127.0.0.1:{head.getsockname()[1]}"
        with pytest.raises(OmrlError, match=f"not one of its nodes.*ray start --address={address}"):
            Cluster(address)


def test_each_gpu_gets_a_worker_and_cpu_jobs_keep_the_cores(tmp_path):
    """Two GPUs are pretended; the jobs only note which one they were given."""
    space = Workspace(tmp_path, ["gcc"])
    (tmp_path / "pipeline/stages/note.py").write_text(
        "import os, pathlib, time\n"
        "def run(work):\n"
        "    name = f\"{work.spec['device']} {os.environ['CUDA_VISIBLE_DEVICES']}\"\n"
        "    pathlib.Path('seen', name).touch()\n"
        "    for _ in range(600):  # until all three workers have come\n"
        "        time.sleep(0.1 * (len(os.listdir('seen')) < 3))\n"
    )
    (tmp_path / "seen").mkdir()
    space.env["CUDA_VISIBLE_DEVICES"] = "5,7"
    space.stage("plan")
    (tmp_path / "data/plan/workers.json").write_text('{"cluster": "local", "gpus": ["5", "7"]}')
    script = """
from pipeline.running import job, sharing, store
devices = enumerate(["cuda"] * 4 + ["cpu"])
jobs = {str(i): job.Job("note", "", {"device": d}, "", {}) for i, d in devices}
assert sharing.compute(jobs, store.Store(), "") == []
"""
    space.run("python", "-c", script)
    assert {path.name for path in tmp_path.glob("seen/*")} == {"cuda 5", "cuda 7", "cpu 5,7"}
