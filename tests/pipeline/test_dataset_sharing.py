"""An import goes through DVC's publish stage, to a local DVC remote, and into a clone."""

import os
import subprocess
import sys
from pathlib import Path

from dataset_commands import dataset
from omrl_pipeline import workspace
from toy_datasets import assert_same_arrays, coded, files

from omrl_core.data import importing, minari_io

ID = "omrl/mine/human-v0"
GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
DVC = [sys.executable, "-m", "dvc"]


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_dvc_push_and_pull_carry_a_dataset(tmp_path, monkeypatch):
    monkeypatch.delenv("MINARI_DATASETS_PATH", raising=False)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "site"))
    workspace.create(tmp_path / "first")
    monkeypatch.chdir(tmp_path / "first")
    importing.export(coded(), tmp_path / "files", "d4rl")
    dataset("import", tmp_path / "files", "--format", "d4rl", "--id", ID)
    imported = files(Path("data/imported/omrl"))

    params = Path("params.yaml")
    params.write_text(params.read_text().replace("\nfamily: default", "\nfamily: mine"))
    with Path(".dvc/config").open("a") as config:
        config.write(f"""['remote "local"']\n    url = {tmp_path / "remote"}\n""")
    run(*DVC, "repro", "publish")
    assert files(Path("data/minari/omrl")) == files(Path("data/imported/omrl")) == imported
    run(*DVC, "push", "--remote", "local", "publish")
    run(*GIT, "add", "-A")
    run(*GIT, "commit", "-m", "Publish")
    run(*GIT, "clone", ".", "../second")

    monkeypatch.chdir(tmp_path / "second")
    run(*DVC, "pull", "--remote", "local", "publish")
    assert_same_arrays(minari_io.read(Path("data/minari"), ID), coded())
