import subprocess
import sys
from pathlib import Path

import h5py
import minari
import numpy as np
import pytest
from dataset_commands import dataset
from toy_datasets import coded, files, walked

from omrl_core.data import card, header, importing, minari_io
from omrl_core.errors import OmrlError

ID = "omrl/mine/expert-v0"
MINARI, IMPORTED = Path("data/minari"), Path("data/imported")
IMPORT = ("import", "files", "--format", "d4rl", "--id", ID)


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """With four tasks of point-robot data in `files`, and their goals in tasks.csv."""
    monkeypatch.delenv("MINARI_DATASETS_PATH", raising=False)
    monkeypatch.chdir(tmp_path)
    Path("dvc.yaml").touch()
    importing.export(walked(), Path("files"), "d4rl")
    for path in Path("files").iterdir():
        with h5py.File(path, "a") as file:
            del file["metadata"], file["infos"], file["next_observations"]
    np.savetxt("tasks.csv", walked().meta.tasks, delimiter=",")


def test_an_import_lasts_outside_the_folder_that_dvc_rebuilds(monkeypatch):
    output = dataset(*IMPORT)
    assert "Rows: 240 read, 228 used, 12 unused." in output
    assert "cannot be evaluated" in output
    assert output.endswith("dvc exp run -S family=mine -S quality=expert\n")
    assert (MINARI / ID / header.ARRAYS).samefile(IMPORTED / ID / header.ARRAYS)
    assert files(MINARI) == files(IMPORTED)
    MINARI.rename("deleted")
    monkeypatch.chdir("files")
    assert dataset("info") == f"{ID}: 4 tasks, 228 steps, in ../{IMPORTED / ID}\n"


def test_another_root_holds_the_only_copy(monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", "elsewhere")
    dataset(*IMPORT[:-1], "omrl/My_Robot/Medium-Replay-v3")
    assert minari.load_dataset("omrl/my-robot/medium-replay-v3").total_episodes == 12
    assert not Path("data").exists()


def test_a_family_and_tasks_make_an_import_evaluable():
    output = dataset(*IMPORT, "--family", "Point_Robot", "--tasks", "tasks.csv")
    assert "3 training and 1 test tasks" in output
    meta = header.read(IMPORTED, ID).meta
    assert (meta.environment, meta.horizon, meta.tasks) == ("point-robot", 20, walked().meta.tasks)
    # Each episode's last row has no next observation, and its reward still counts.
    np.testing.assert_allclose(meta.expert_returns, walked().task_returns, 1e-5)
    # A uniform walk stays about as far from a goal on the unit circle as it started.
    np.testing.assert_allclose(meta.random_returns, -20.4, atol=2)


def test_tasks_in_the_wrong_order_stop_the_import():
    np.savetxt("tasks.csv", walked().meta.tasks[::-1])
    with pytest.raises(OmrlError, match=r"task_0\.hdf5: 'rewards': point-robot gives other"):
        dataset(*IMPORT, "--family", "point-robot", "--tasks", "tasks.csv")
    assert not Path("data").exists()


@pytest.mark.parametrize(
    "bounds", [("-2,-1", "2,3"), ("[-2, -1]", "[2, 3]"), ("-2e0;−1", "(2 3)"), ("-2.,-1,", "+2, 3")]
)
def test_each_action_dimension_has_its_own_range(bounds):
    dataset(*IMPORT, "--action-range", *bounds)
    found, recorded = minari_io.read(IMPORTED, ID), walked().actions[:19]
    np.testing.assert_allclose(found.actions[:19], (recorded - [0, 1]) / 2, atol=1e-6)
    assert found.meta.provenance["action_range"] == [[-2, -1], [2, 3]]


def test_other_qualities_are_scored_against_a_given_expert():
    command = (*IMPORT[:-2], "--family", "point-robot", "--tasks", "tasks.csv", "--id")
    assert "no score" in dataset(*command, "omrl/mine/poor-v0")
    dataset(*command, "omrl/mine/poor-v1", "--expert-return", "-4", "--random-return", "-20")
    metadata = header.metadata(IMPORTED, "omrl/mine/poor-v1")
    assert (metadata["ref_min_score"], metadata["ref_max_score"]) == pytest.approx((-20, -4))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--family point-robot", "needs each task's parameters"),
        ("--family pointrobot --tasks tasks.csv", "Did you mean 'point-robot'"),
        ("--family cheetah-vel --tasks tasks.csv", "'observations' has 2 values, and cheetah-vel"),
        ("--family point-robot-short --tasks tasks.csv", "episodes have 20 steps"),
        ("--tasks absent.csv", "absent.csv is not a file"),
        ("--horizon 0", "--horizon: 0 is not valid"),
        ("--action-range 1 -1", "lower bound first"),
        ("--action-range 0,1 1,1", "lower bound first"),
        ("--action-range nan 1", "finite numbers"),
        ("--action-range 0,0,0 1", "does not fit actions of size 2"),
        ("--action-range -1,0.9 1", r"in dimension 1, outside \[0.9, 1\]"),
        ("--quality expert", "applies to the prompt-dt format"),
        ("--checkpoints 4800", "applies to the focal format"),
        ("--format focal", "files holds no data in this format"),
        ("--format macaw", "'obs' is missing"),
        ("--id omrl/a.b/c-v0", "not a dataset id"),
    ],
)
def test_a_refused_import_writes_nothing(options, message):
    with pytest.raises(OmrlError, match=message):
        dataset(*IMPORT, *options.split())
    assert not Path("data").exists()


@pytest.mark.parametrize("root", [MINARI, IMPORTED])
def test_an_id_in_either_root_is_not_reused(root):
    minari_io.write(coded(), root, ID)
    before = files(Path("data"))
    with pytest.raises(OmrlError, match="already exists"):
        dataset(*IMPORT)
    assert files(Path("data")) == before


def test_info_shows_tasks_episodes_returns_and_provenance():
    assert "No datasets" in dataset("info")
    provenance = {"collector": "sac", "simulators": {"mujoco": "3.3.0"}, "lr": 0.1, "depth": 2}
    minari_io.write(coded(tasks=[[0.5], [1.5]], provenance=provenance), MINARI, ID)
    lines = [" ".join(line.split()) for line in dataset("info", ID, "--verify").splitlines()]
    expected = [
        "Tasks 2",
        "Episodes 5 (2 to 3 per task)",
        "Mean return 6.80 (tasks: 3.75 to 11.38)",
    ]
    expected += ["Collector sac", "Simulators mujoco 3.3.0", "0 3 3.75 0.5", "1 2 11.38 1.5"]
    expected += ["Settings depth 2, lr 0.1"]
    assert set(expected) <= set(lines)
    with pytest.raises(OmrlError, match=f"Did you mean '{ID}'"):
        dataset("info", "omrl/mine/expret-v0")
    (MINARI / ID / header.ARRAYS).write_bytes(b"")
    with pytest.raises(OmrlError, match="damaged"):
        dataset("info", ID, "--verify")


def test_info_shows_the_split_the_families_the_data_seed_and_the_noise():
    provenance = {"task_seed": 0, "data_seed": 3, "action_noise": 0.1}
    more = {"sets": ["test", "train"], "families": ["reach", "push"], "described": [[0], [1]]}
    minari_io.write(coded(provenance=provenance, **more), MINARI, ID)
    lines = {" ".join(line.split()) for line in dataset("info", ID).splitlines()}
    expected = {"Split 1 training and 1 test tasks", "Families reach, push", "0 test reach 3 3.75"}
    assert expected | {"Data seed 3", "Action noise 0.1"} <= lines
    assert "described" not in (MINARI / ID / header.METADATA).read_text()


def test_a_strangers_text_stays_text():
    provenance = {"collector": "\x1b[2J<b>a|b</b>\n[x](y)"}
    minari_io.write(coded(provenance=provenance), MINARI, ID)
    assert "\x1b" not in dataset("info", ID)
    text = card.markdown(ID, header.read(MINARI, ID), None, "MIT", "hf://lab")
    assert r"| Collector |  \[2J\<b\>a\|b\</b\> \[x\](y) |" in text


def test_building_the_parser_imports_nothing_heavy():
    code = "import sys, omrl_pipeline.dataset_cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pydantic", "h5py", "minari", "torch"} & set(loaded)
