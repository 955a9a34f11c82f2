"""A study on an import goes to a local DVC remote, and on in a clone."""

import copy
import shutil

import pytest
from toy_datasets import assert_same_arrays
from toys import point_data
from workspaces import Workspace, jobs_run

from omrl_core.data import minari_io

pytestmark = pytest.mark.slow
ID = "omrl/mine/expert-v0"


def test_after_a_pull_an_import_trains_and_a_new_seed_costs_only_itself(tmp_path):
    first, data = Workspace(tmp_path / "first", ["gcc"], family="mine+point-robot"), point_data()[0]
    minari_io.write(data, first.path / "data/imported", ID)
    first.append(".dvc/config", f"""['remote "local"']\n    url = {tmp_path / "remote"}\n""")
    first.run("dvc", "repro")
    first.run("dvc", "push", "--remote", "local")
    first.run("bash", "-ec", "git add -A; git commit -m Run; git clone . ../second")

    second = copy.copy(first)
    second.path = tmp_path / "second"
    second.run("dvc", "pull", "--remote", "local")
    second.set(seeds=2)
    assert jobs_run(second.run("dvc", "repro")) == {"train": 2, "evaluate": 2}
    assert second.scores().query("seed == 0").reset_index(drop=True).equals(first.scores())
    assert_same_arrays(minari_io.read(second.path / "data/imported", ID), data)

    shutil.rmtree(second.path / "data/imported/omrl")  # on purpose, so it does not come back
    assert "family: 'mine' is not known" in second.stage("plan", ok=False)
