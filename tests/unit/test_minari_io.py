import json
import subprocess
import sys
import time
from dataclasses import replace

import h5py
import minari
import numpy as np
import pytest
from minari.namespace import list_local_namespaces
from toy_datasets import assert_same_arrays, coded, files, walked

from omrl_core import names
from omrl_core.data import header, ids, minari_io
from omrl_core.errors import OmrlError
from omrl_core.files import sha256
from omrl_core.types import Spec

ID, POINT = "omrl/toy/expert-v0", "omrl/point-robot/expert-v0"


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "root"))
    return tmp_path / "root"


def edit_metadata(root, change):
    path = root / ID / header.METADATA
    metadata = json.loads(path.read_text())
    change(metadata)
    path.write_text(json.dumps(metadata))


def reseal(root):
    """Make the checksums match edited arrays, as a careless or hostile author would."""
    stored = replace(header.read(root, ID), arrays_sha256=sha256(root / ID / header.ARRAYS))
    edit_metadata(root, lambda metadata: metadata.update(omrl=stored.to_json()))


@pytest.mark.parametrize("make", [coded, lambda: walked("point-robot-sparse")])
def test_everything_survives_storage(root, make):
    dataset = make()
    minari_io.write(dataset, root, ID)
    found = minari_io.read(root, ID)
    assert found.meta == dataset.meta
    assert_same_arrays(found, dataset)


def test_stock_minari_reads_episodes_flags_and_tasks(root):
    minari_io.write(coded(), root, ID)
    stock = minari.load_dataset(ID)
    assert (stock.total_episodes, stock.total_steps) == (5, 17)
    assert stock[1].observations.tolist() == [[0, 1, 0], [0, 1, 1], [0, 1, 2]]
    assert stock[1].rewards.tolist() == [1, 1.25]
    assert stock[1].terminations.tolist() == [False, True]
    assert not stock[1].truncations.any()
    assert stock[2].truncations.tolist() == [False, False, False, True]
    assert not stock[2].terminations.any()
    assert all(len(episode.observations) == len(episode.actions) + 1 for episode in stock)
    labels = stock.storage.get_episode_metadata(range(5))
    assert [label["options"]["task"] for label in labels] == [0, 0, 0, 1, 1]
    assert list(minari.list_local_datasets()) == [ID]
    assert list_local_namespaces() == ["omrl", "omrl/toy"]


def test_stock_minari_prints_an_episode_and_knows_the_time_limit(root):
    minari_io.write(walked(), root, ID)
    stock = minari.load_dataset(ID)
    assert "total_steps=20" in repr(stock[0])
    assert stock.env_spec.max_episode_steps == 20
    env = stock.recover_environment(render_mode="rgb_array")
    assert (env.spec.max_episode_steps, env.render_mode) == (20, "rgb_array")


def test_the_manual_keeps_the_training_episodes_in_stock_minari(root, request):
    minari_io.write(walked(sets=["train", "test", "test", "train"]), root, POINT)
    manual = (request.config.rootpath / "docs/datasets.md").read_text()
    scope = {}
    exec(manual.split("```python\n")[1].partition("```")[0], scope)
    assert [episode.id for episode in scope["train"]] == [0, 1, 2, 9, 10, 11]
    metadata = scope["data"].storage.metadata
    assert (metadata["train_tasks"], metadata["test_tasks"]) == ([0, 3], [1, 2])
    assert "`options.set` is `train`" in metadata["description"]


@pytest.mark.parametrize(
    "lists", [{"families": ["reach", "marker:Env"]}, {"sets": ["train", "x"]}, {"sets": ["test"]}]
)
def test_a_header_names_known_sets_and_built_in_families(root, lists):
    minari_io.write(coded(), root, ID)
    stored = header.read(root, ID)
    stored = replace(stored, meta=replace(stored.meta, **lists))
    edit_metadata(root, lambda metadata: metadata.update(omrl=stored.to_json()))
    with pytest.raises(OmrlError, match=rf"'omrl\.meta\.{next(iter(lists))}' must name"):
        header.read(root, ID)


def test_writing_and_reading_need_no_heavy_library(root):
    minari_io.write(walked(expert_returns=[-4] * 4, random_returns=[-20] * 4), root, ID)
    code = (
        "import sys, pathlib; from omrl_core.data import compatible, minari_io, packed;"
        f"root = pathlib.Path({str(root)!r}); data = minari_io.read(root, {ID!r});"
        f"minari_io.write(data, root, {POINT!r}); packed.write(data, root / 'a');"
        "packed.read(root / 'a'); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"minari", "mujoco", "torch", "gymnasium", "pandas", "scipy"} & set(loaded)
    assert header.metadata(root, POINT)["ref_max_score"] == pytest.approx(-4)


def test_recorded_actions_give_the_recorded_rewards_in_the_recovered_environment(root):
    minari_io.write(walked("point-robot-sparse"), root, ID)
    stock = minari.load_dataset(ID)
    (label,) = stock.storage.get_episode_metadata([10])
    assert label["options"]["task"] == 3
    env, episode = stock.recover_environment(task=3), stock[10]
    assert (env.observation_space, env.action_space) == (
        stock.observation_space,
        stock.action_space,
    )
    env.reset(seed=label["seed"])
    steps = [env.step(action) for action in episode.actions]
    assert [step[1] for step in steps] == episode.rewards.tolist()
    dense = [step[4]["dense_reward"] for step in steps]
    np.testing.assert_allclose(dense, episode.infos["dense_reward"][1:], rtol=1e-6)


def test_minari_normalises_as_the_family_does(root):
    dataset = walked(tasks=2, expert_returns=[-3, -5], random_returns=[-22, -26])
    minari_io.write(dataset, root, ID)
    scores = minari.get_normalized_score(minari.load_dataset(ID), np.array([-4.0, -9.0, -24.0]))
    np.testing.assert_allclose(scores, [1, 0.75, 0], atol=1e-12)


def test_minari_divides_by_the_expert_in_meta_world(root):
    dataset = coded(environment="reach", expert_returns=[3000, 5000], random_returns=[90, 110])
    minari_io.write(dataset, root, ID)
    scores = minari.get_normalized_score(minari.load_dataset(ID), np.array([0.0, 1000.0]))
    np.testing.assert_allclose(scores, [0, 0.25], atol=1e-12)


def test_the_same_dataset_gives_the_same_bytes_a_second_later(tmp_path):
    minari_io.write(walked("point-robot-sparse"), tmp_path / "a", ID)
    time.sleep(1.1)
    minari_io.write(walked("point-robot-sparse"), tmp_path / "b", ID)
    assert files(tmp_path / "a") == files(tmp_path / "b")


def test_an_existing_id_is_kept_and_the_next_version_suggested(root):
    minari_io.write(coded(), root, ID)
    before = files(root)
    with pytest.raises(OmrlError, match=r"already exists.*omrl/toy/expert-v1"):
        minari_io.write(walked(), root, ID)
    assert files(root) == before


def test_an_episode_without_its_last_observation_is_not_written(root):
    with pytest.raises(OmrlError, match="'obs' has 21 rows, not 22"):
        minari_io.write(replace(coded(), obs=coded().obs[:-1]), root, ID)
    assert not root.exists()


def test_an_episode_without_its_last_observation_is_not_read(root):
    minari_io.write(coded(), root, ID)
    with h5py.File(root / ID / header.ARRAYS, "a") as file:
        file["episode_2/observations"] = file["episode_2"].pop("observations")[:-1]
    reseal(root)
    with pytest.raises(OmrlError, match=r"'episode_2/observations' has shape \(4, 3\), not \(5"):
        minari_io.read(root, ID)


def test_an_array_that_stands_for_another_file_is_not_read(root, tmp_path):
    minari_io.write(coded(), root, ID)
    (tmp_path / "private").write_bytes(bytes(16))
    with h5py.File(root / ID / header.ARRAYS, "a") as file:
        del file["episode_0/rewards"]
        file.create_dataset("episode_0/rewards", 4, "f4", external=str(tmp_path / "private"))
    reseal(root)
    with pytest.raises(OmrlError, match="'episode_0/rewards' is not a plain array"):
        minari_io.read(root, ID)


@pytest.mark.parametrize(
    ("episodes", "message"),
    [([3, 4], "task 1 is missing"), ([1], "'episode_1' of task 0 is missing")],
)
def test_a_missing_task_or_episode_is_named(root, episodes, message):
    minari_io.write(coded(), root, ID)
    with h5py.File(root / ID / header.ARRAYS, "a") as file:
        for episode in episodes:
            del file[f"episode_{episode}"]
    with pytest.raises(OmrlError, match=rf"main_data\.hdf5: {message}"):
        minari_io.read(root, ID)


@pytest.mark.parametrize("name", [header.ARRAYS, header.METADATA])
def test_a_truncated_file_is_named(root, name):
    minari_io.write(coded(), root, ID)
    (root / ID / name).write_bytes((root / ID / name).read_bytes()[:500])
    with pytest.raises(OmrlError, match=f"{name} is missing or damaged"):
        minari_io.read(root, ID)


def test_one_changed_value_is_noticed(root):
    minari_io.write(coded(), root, ID)
    with h5py.File(root / ID / header.ARRAYS, "a") as file:
        file["episode_0/rewards"][0] = 9
    with pytest.raises(OmrlError, match="does not match its checksum"):
        minari_io.read(root, ID)


def test_references_cannot_be_parted_from_their_horizon(root):
    minari_io.write(walked(expert_returns=[-4] * 4, random_returns=[-20] * 4), root, ID)
    edit_metadata(root, lambda metadata: metadata["omrl"]["meta"].update(horizon=40))
    with pytest.raises(OmrlError, match="'omrl' does not match its checksum"):
        header.read(root, ID)


def test_a_newer_format_is_refused(root):
    minari_io.write(coded(), root, ID)
    edit_metadata(root, lambda metadata: metadata["omrl"].update(format=2))
    with pytest.raises(OmrlError, match=r"format version 2.*Upgrade omrl"):
        minari_io.read(root, ID)


def in_env_spec(**changes):
    return lambda metadata: metadata.update(
        env_spec=json.dumps(json.loads(metadata["env_spec"]) | changes)
    )


@pytest.mark.parametrize(
    ("key", "change"),
    [
        ("env_spec.entry_point", in_env_spec(entry_point="marker:Env")),
        ("env_spec.vector_entry_point", in_env_spec(vector_entry_point="marker:Env")),
        ("env_spec.kwargs", in_env_spec(kwargs={"family": "marker:Env"})),
        (
            "env_spec.additional_wrappers",
            in_env_spec(additional_wrappers=[{"name": "a", "entry_point": "marker:Env"}]),
        ),
        ("action_space", lambda metadata: metadata.pop("action_space")),
        ("eval_env_spec", lambda metadata: metadata.update(eval_env_spec=metadata["env_spec"])),
        ("combined_datasets", lambda metadata: metadata.update(combined_datasets=["other-v0"])),
    ],
)
def test_metadata_that_could_make_minari_import_something_is_refused(root, key, change):
    minari_io.write(walked(), root, ID)
    edit_metadata(root, change)
    with pytest.raises(OmrlError, match=rf"metadata\.json: '{key}'"):
        minari_io.read(root, ID)


def test_reading_does_not_import_the_family(root, monkeypatch):
    minari_io.write(walked(environment="absent.module:Family"), root, ID)
    monkeypatch.delattr(names, "family")
    assert minari_io.read(root, ID).meta.environment == "absent.module:Family"


def test_the_header_needs_no_arrays_and_no_heavy_library(root):
    minari_io.write(coded(), root, ID)
    (root / ID / header.ARRAYS).unlink()
    stored = header.read(root, ID)
    assert (stored.meta, stored.spec, stored.steps) == (coded().meta, Spec(3, 2, 4), 17)
    assert stored.returns == [11.25 / 3, 22.75 / 2]
    code = "import sys, omrl_core.data.header; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"minari", "h5py", "torch", "gymnasium"} & set(loaded)


def test_the_checksum_follows_arrays_and_meta(tmp_path):
    variants = [coded(), coded(), coded(tasks=[[0], [1]]), coded(terminated=[0] * 5)]
    for i, dataset in enumerate(variants):
        minari_io.write(dataset, tmp_path / str(i), ID)
    sums = [header.read(tmp_path / str(i), ID).checksum for i in range(4)]
    assert sums[0] == sums[1]
    assert len(set(sums)) == 3


def test_ids(tmp_path):
    assert ids.parse("omrl/pick-place/medium-replay-v12") == ("pick-place", "medium-replay", 12)
    assert ids.typed(" omrl/Pick_Place-v3/Expert-v0/") == "omrl/pick-place/expert-v0"
    assert ids.typed("omrl/Arm_v2/good-v2-v0") == "omrl/arm-v2/good-v2-v0"
    for name in ["b/expert-v10", "b/expert-v9", "a/random-v0", "b/.staged-x", "b/x.y-v0"]:
        (tmp_path / "omrl" / name / "data").mkdir(parents=True)
    assert ids.find(tmp_path) == ["omrl/a/random-v0", "omrl/b/expert-v9", "omrl/b/expert-v10"]
    assert ids.latest(tmp_path, "b", "expert") == "omrl/b/expert-v10"
    assert ids.latest(tmp_path, "b", "random") is None


@pytest.mark.parametrize(
    "id", ["toy-v0", "omrl/a.b/c-v0", "omrl/../c-v0", "omrl/a/c", "omrl/data/c-v0", "omrl/a/c-v01"]
)
def test_a_bad_id_writes_nothing(root, id):
    with pytest.raises(OmrlError, match=r"not a dataset id|reserved"):
        minari_io.write(coded(), root, id)
    assert not root.exists()
