"""No edit to a user's code or data, before a run or during one, is answered with an old result."""

import h5py
import pytest
from workspaces import Workspace, jobs_run

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("edits")]

# The rule's belief, and so its return, depends on a number from each of these sources.
RULE = """
import glob, importlib, os, pathlib, runpy, sys
import h5py
import on_pythonpath

def rule(agent, trial):
    sys.path.append("elsewhere")
    import on_sys_path

    with h5py.File(os.path.join("lab", "table." + "h5")) as file:  # read by compiled code
        native = file["number"][()]
    numbers = [
        on_pythonpath.NUMBER,
        on_sys_path.NUMBER,
        importlib.import_module("lab." + "by_name").NUMBER,
        runpy.run_path(os.path.join("elsewhere", "script" + ".py"))["NUMBER"],
        float(pathlib.Path(__file__).with_suffix(".txt").read_text()),
        len(glob.glob(os.path.join("elsewhere", "runs", "*"))),
        os.path.exists("optional.flag"),
        native,
    ]
    exec(os.environ.get("MEANWHILE", ""))
    return agent.prior(trial.tasks, trial.rng) * 0 + sum(numbers)
"""
MODULES = [
    "path/on_pythonpath.py",
    "elsewhere/on_sys_path.py",
    "lab/by_name.py",
    "elsewhere/script.py",
]


def write_table(space, number):
    with h5py.File(space.path / "lab/table.h5", "w") as file:
        file["number"] = number


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    path = tmp_path_factory.mktemp("edits")
    space = Workspace(path, ["focal"])
    mine = {"learner": "focal", "rule": "lab.mine:rule"}
    space.set(algo="focal+mine", algos=space.params()["algos"] | {"mine": mine})
    for folder in ("path", "elsewhere/runs"):
        (path / folder).mkdir(parents=True)
    for module in MODULES:
        (path / module).write_text("NUMBER = 0\n")
    (path / "lab/mine.py").write_text(RULE)
    (path / "lab/mine.txt").write_text("0")
    write_table(space, 0)
    space.env["PYTHONPATH"] = str(path / "path")
    space.compute()
    return space


def returns(space):
    return space.results("mine")["return"].tolist()


EDITS = {
    **{m: lambda space, m=m: (space.path / m).write_text("NUMBER = 1.5\n") for m in MODULES[1:]},
    "data file": lambda space: (space.path / "lab/mine.txt").write_text("1"),
    "data read by compiled code": lambda space: write_table(space, 1),
    "folder": lambda space: (space.path / "elsewhere/runs/new").touch(),
    "new file": lambda space: (space.path / "optional.flag").touch(),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_reruns_the_job_that_read_it_and_no_other(space, edit):
    before = returns(space)
    EDITS[edit](space)
    assert jobs_run(space.stage("evaluate")) == {"evaluate": 1}
    assert returns(space) != before


def test_dvc_lets_the_store_look_and_nothing_else_reruns(space):
    (space.path / "lab/unrelated.py").write_text("NUMBER = 1\n")
    assert jobs_run(space.run("dvc", "repro", "evaluate")) == {}
    for module in ("path/on_pythonpath.py", "lab/by_name.py"):
        before = returns(space)
        space.append(module, "NUMBER += 1\n")
        assert jobs_run(space.run("dvc", "repro", "evaluate")) == {"evaluate": 1}
        assert returns(space) != before


@pytest.mark.parametrize("file", ["lab/mine.py", "omrl_core/adapt/trial.py"])
def test_code_that_changed_since_the_plan_is_not_stored_under_its_old_key(space, tmp_path, file):
    planned, path = returns(space), space.path / file
    source = path.read_text()
    space.forget(tmp_path)
    path.write_text(source.replace("sum(numbers)", "1").replace("[self._seed, 1,", "[9, 1,"))
    output = space.stage("evaluate", ok=False)
    assert f"{file} changed while this run was under way" in output and "Traceback" not in output
    path.write_text(source + "# a comment changes nothing\n")
    assert jobs_run(space.stage("evaluate")) and returns(space) == planned


def test_a_file_that_changes_under_a_job_fails_it(space, tmp_path, monkeypatch):
    space.forget(tmp_path)
    monkeypatch.setitem(space.env, "MEANWHILE", "os.system('echo 7 > lab/mine.txt')")
    assert "lab/mine.txt changed while this run" in space.stage("evaluate", ok=False)
    monkeypatch.setitem(space.env, "MEANWHILE", "open('lab/log.txt', 'a').write('its own')")
    assert jobs_run(space.stage("evaluate")) == {"evaluate": 1}
    assert jobs_run(space.stage("evaluate")) == {}
