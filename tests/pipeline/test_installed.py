"""The package as a wheel, used from a workspace that `omrl init` makes."""

import shutil
import sys

from workspaces import ROOT, Workspace, jobs_run, stages_run


def test_an_installed_wheel_runs_and_an_upgrade_reruns_what_it_changes(tmp_path):
    source, site = Workspace(tmp_path / "source"), tmp_path / "site packagés"
    for name in ("pyproject.toml", "README.md", "LICENSE", "params.yaml"):
        shutil.copy(ROOT / name, source.path)
    offline = "--no-deps", "--no-build-isolation", "--no-index"
    source.run(sys.executable, "-m", "pip", "install", *offline, "--target", site, ".")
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
    assert stages_run(space.run("dvc", "repro")) == set()

    space.append(site / "omrl_core/adapt/gcc.py", "UPGRADED = 1\n")
    assert jobs_run(space.run("dvc", "repro")) == {"evaluate@gcc": 1}
