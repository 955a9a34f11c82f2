"""`make gpu-check`, rehearsed on the CPU, and the choice of a device."""

import os
import subprocess
import sys
from pathlib import Path

import gpu_check
import pytest
import torch

from omrl_core.compute import device, replay
from omrl_core.errors import OmrlError

ROOT = Path(__file__).parents[2]
ABSENT = (
    "dvc gymnasium h5py metaworld minari mujoco pandas pydantic pytest ruamel safetensors scipy"
)


@pytest.mark.slow
def test_the_dry_run_passes_with_only_torch_numpy_and_pyyaml(tmp_path):
    blocked = f"import sys\nsys.modules.update(dict.fromkeys({ABSENT.split()}))\n"
    (tmp_path / "sitecustomize.py").write_text(blocked)
    command = ["make", "gpu-check", "DRY=1", f"PYTHON={sys.executable}"]
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("\nok ") == len(gpu_check.EVERY) + 4


def stale(self):
    return dict(zip(self.names, self.run().clone(), strict=True))


@pytest.mark.parametrize(("target", "name", "fault", "message"), [
    (replay.Recording, "__call__", stale, "replay: the weights are"),
    (replay, "_tape", lambda program: 1 / 0, "Going on eagerly"),
])  # fmt: skip
def test_a_wrong_or_failed_recording_fails_it(target, name, fault, message, monkeypatch, capsys):
    monkeypatch.setattr(target, name, fault)
    with pytest.raises(SystemExit, match="True"):
        gpu_check.main(["--dry-run", "--only", "blind"])
    assert f"FAILED blind: {message}" in capsys.readouterr().out


def gpus(monkeypatch, count, available, error=None):
    def probe(where):
        if error:
            raise RuntimeError(error)

    monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
    monkeypatch.setattr(device, "_probe", probe)


def test_auto_takes_a_working_gpu_and_says_nothing_where_there_is_none(monkeypatch, caplog):
    gpus(monkeypatch, 1, True)
    assert [device.choose(name) for name in ("auto", "cpu", "cuda")] == ["cuda", "cpu", "cuda"]
    gpus(monkeypatch, 0, False)
    assert device.choose("auto") == "cpu" and not caplog.messages
    with pytest.raises(OmrlError, match="finds no GPU"):
        device.choose("cuda")


@pytest.mark.parametrize(("available", "error", "remedy"), [
    (True, "CUDA error: no kernel image is available for execution on the device", "CUDA 12.6"),
    (False, "The NVIDIA driver on your system is too old (found version 12020).", "driver 580"),
    (True, "CUDA error: out of memory", "CUDA_VISIBLE_DEVICES"),
])  # fmt: skip
def test_a_gpu_that_runs_no_kernel_is_passed_over(available, error, remedy, monkeypatch, caplog):
    gpus(monkeypatch, 1, available, error)
    assert device.choose("auto") == "cpu"
    assert error in caplog.text and remedy in caplog.text
    with pytest.raises(OmrlError, match=remedy):
        device.choose("cuda")
