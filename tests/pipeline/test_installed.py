"""The project as an installed package, with a workspace from `omrl init`, and as an archive."""

import shutil
import sys
from pathlib import Path

import pytest
from workspaces import ROOT, Workspace, jobs_run, stages_run

pytestmark = pytest.mark.slow


def installed_files(site):
    files = (path for path in site.glob("omrl_*/**/*") if path.is_file())
    return {path.relative_to(site): path.read_bytes() for path in files}


def test_an_installed_package_runs_and_an_upgrade_reruns_what_it_changes(tmp_path):
    source, site = Workspace(tmp_path / "source"), tmp_path / "site packagés"
    for name in ("pyproject.toml", "README.md", "LICENSE", "params.yaml"):
        shutil.copy(ROOT / name, source.path)
    offline = "--no-deps", "--no-build-isolation", "--no-index"
    install = sys.executable, "-m", "pip", "install", *offline, "--no-compile", "--target"
    source.run("git", "add", "-A")
    source.run("git", "commit", "-qm", "Package")
    source.run(*install, tmp_path / "from git", f"git+{source.path.as_uri()}")
    source.run(sys.executable, "-m", "pip", "wheel", *offline, ".")
    source.run(*install, site, *source.path.glob("*.whl"))
    assert installed_files(site) == installed_files(tmp_path / "from git") != {}
    shutil.rmtree(source.path)

    space = source
    space.path, space.env["PYTHONPATH"] = tmp_path, str(site)
    space.env["DVC_SITE_CACHE_DIR"] = str(tmp_path / "dvc")
    assert "is not here" in space.run("omrl", "plan", ok=False)
    space.run("omrl", "init", "my study")
    assert "is not empty" in space.run("omrl", "init", "my study", ok=False)
    space.path = tmp_path / "my study"
    assert (space.path / "params.yaml").read_bytes() == (ROOT / "params.yaml").read_bytes()
    space.set(suite="smoke", **space.only(["gcc"]))
    space.run("dvc", "repro")
    assert set(space.scores().algo) == {"gcc"}
    assert stages_run(space.run("dvc", "repro")) == {"plan"}

    space.append(site / "omrl_core/adapt/evaluate.py", "UPGRADED = 1\n")
    assert jobs_run(space.run("dvc", "repro")) == {"evaluate": 1}


def test_a_workspace_with_a_stage_for_each_learner_is_given_the_upgrade_step(tmp_path):
    space = Workspace(tmp_path)
    stages = tmp_path / "dvc.yaml"
    stages.write_text(stages.read_text().replace("pipeline train", "pipeline train ${key}"))
    assert "copy NEW/dvc.yaml" in space.stage("plan", ok=False)


def test_make_repro_needs_no_repository_and_no_git_identity(tmp_path):
    space = Workspace(tmp_path / "archivé 1", ["gcc"])
    shutil.rmtree(space.path / ".git")
    for name in "Makefile", ".python-version":
        shutil.copy(ROOT / name, space.path)
    (space.path / ".venv").mkdir()
    for part in Path(sys.prefix).iterdir():  # in place of the install
        (space.path / ".venv" / part.name).symlink_to(part)
    space.env = {k: v for k, v in space.env.items() if not k.startswith(("GIT_", "EMAIL", "XDG_"))}
    space.env |= {"HOME": str(tmp_path), "GIT_CONFIG_NOSYSTEM": "1"}
    space.run("make", "--assume-old=install", "repro")
    assert set(space.scores().algo) == {"gcc"}
