"""The formats that keep each episode apart: stock Minari datasets, and Prompt-DT's pickles."""

import json
import pickle
from collections import defaultdict

import gymnasium
import h5py
import minari
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete
from minari.data_collector import EpisodeBuffer
from toy_datasets import assert_same_arrays, coded, walked

from omrl_core.data import header, importing, minari_io
from omrl_core.data.formats.options import Options
from omrl_core.errors import OmrlError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # Minari asks for authors and links
ID = "omrl/toy/medium-v0"
BOX = Box(np.array([0.0, -10]), np.array([1.0, 10]), dtype=float)


def load(path, format, **options):
    return importing.load(path, format, ID, Options(**options))


def stock(id, task, actions=BOX, wrap=lambda obs: obs):
    """A truncated episode of three steps, and a terminated one of two."""
    buffers = []
    for e, n in enumerate((3, 2)):
        obs, last = np.array([(task, e, t) for t in range(n + 1)], float), np.arange(n) == n - 1
        steps = {"actions": np.tile([0.75, -10], (n, 1)), "rewards": np.arange(n) + 1.0}
        flags = {"terminations": last & (e == 1), "truncations": last & (e == 0)}
        buffers.append(EpisodeBuffer(seed=7 + e, observations=wrap(obs), **steps, **flags))
    space = wrap(Box(0, 99, (3,), float))
    space = Dict(space) if isinstance(space, dict) else space
    minari.create_dataset_from_buffers(id, buffers, observation_space=space, action_space=actions)


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    for task in 9, 10:
        stock(f"mine/goal{task}-v0", task)
    return tmp_path


def edit(folder, **changes):
    file = folder / header.METADATA
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def test_each_stock_dataset_is_a_task_with_actions_from_its_own_space(root):
    found = load(root, "minari")
    assert found.obs[found.starts + np.arange(4)].tolist() == [
        [task, e, 0] for task in (9, 10) for e in (0, 1)
    ]
    assert (found.lengths.tolist(), found.seeds.tolist()) == ([3, 2] * 2, [7, 8] * 2)
    assert (found.terminated.tolist(), found.task.tolist()) == ([False, True] * 2, [0, 0, 1, 1])
    assert found.actions.tolist() == [[0.5, -1]] * 10
    assert load(root, "minari", action_range=(-10, 10)).actions[0] == pytest.approx([0.075, -1])


@pytest.mark.parametrize("inner", ["", "data", header.ARRAYS, header.METADATA])
def test_any_part_of_one_dataset_names_it(root, inner):
    assert load(root / "mine/goal10-v0" / inner, "minari").obs[:, 0].tolist() == [10] * 7


def test_nothing_that_the_metadata_names_is_imported(root, monkeypatch):
    (root / "marker.py").write_text("open(__file__ + '.ran', 'w').close()")
    monkeypatch.syspath_prepend(root)
    spec = json.dumps({"id": "a-v0", "entry_point": "marker:Env", "additional_wrappers": []})
    edit(root / "mine/goal9-v0", env_spec=spec, eval_env_spec=spec, observation_space=None)
    found = load(root, "minari")
    assert (found.task_count, found.meta.environment) == (2, None)
    assert not (root / "marker.py.ran").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda root: stock("mine/goal9-v1", 9), "versions of one dataset"),
        (lambda root: stock("mine/goal11-v0", 11, Box(-10, 10, (2,))), "action space differs"),
        (lambda root: stock("mine/goal11-v0", 11, Discrete(3)), "must be a Box"),
        (lambda root: stock("mine/goal11-v0", 11, wrap=lambda obs: {"a": obs}), "is a group"),
        (lambda root: edit(root / "mine/goal9-v0", total_episodes=3), "'episode_2' is missing"),
        (lambda root: edit(root / "mine/goal9-v0", data_format="arrow"), "stored as 'arrow'"),
        (lambda root: edit(root / "mine/goal9-v0", action_space="{"), "'action_space' is damaged"),
    ],
)
def test_what_cannot_be_read_is_named(root, change, message):
    change(root)
    with pytest.raises(OmrlError, match=message):
        load(root / "mine", "minari")


def test_a_final_observation_that_is_the_next_reset_is_not_stored(root):
    with h5py.File(root / "mine/goal9-v0" / header.ARRAYS, "a") as file:
        file["episode_0/observations"][-1] = (9, 1, 0)
    assert load(root / "mine/goal9-v0", "minari").obs[:, 1].tolist() == [0, 0, 0, 1, 1, 1]


def test_stock_minari_opens_an_export(root):
    importing.export(coded(), root / "out", "minari")
    assert minari.load_dataset("out/task_1-v0")[1].observations[:, 1].tolist() == [4] * 5
    assert "out/task_0-v0" in minari.list_local_datasets()
    with pytest.raises(OmrlError, match="cannot be a Minari namespace"):
        importing.export(coded(), root / "a.b", "minari")


def test_an_omrl_dataset_is_imported_again_task_by_task(tmp_path):
    minari_io.write(dataset := walked("point-robot-sparse"), tmp_path, ID)
    found = load(tmp_path / ID, "minari")
    assert_same_arrays(found, dataset)
    assert (found.meta.tasks, found.meta.environment) == (dataset.meta.tasks, None)


def test_stock_pendulums_are_checked_against_their_gravity(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    for gravity in 4, 12:
        env, torques = (
            gymnasium.make("Pendulum-v1", g=gravity),
            np.linspace([-2], [2], 200, dtype="f4"),
        )
        first = env.reset(seed=5)[0]
        obs, rewards, ended, cut, _ = map(list, zip(*map(env.step, torques), strict=True))
        episode = EpisodeBuffer(0, 5, None, np.array([first, *obs]), torques, rewards, ended, cut)
        minari.create_dataset_from_buffers(f"swing/g{gravity}-v0", [episode], env=env)
    options = {"family": "lab.pendulum:Pendulum", "tasks": tmp_path / "g.txt"}
    options["tasks"].write_text("4\n12\n")
    found = load(tmp_path, "minari", **options)
    assert found.actions[[0, 199], 0].tolist() == [-1, 1]
    assert "could not be checked" not in str(found.meta.provenance["notes"])
    options["tasks"].write_text("12\n4\n")
    with pytest.raises(OmrlError, match=r"g4-v0.*same seed and action"):
        load(tmp_path, "minari", **options)


def episodes(task, quality, flag="terminals", without=()):
    """Three steps to the limit, which old Gym flags, twice; then two to a fall."""
    made = []
    for e, n in enumerate((3, 3, 2)):
        obs = np.array([(task, quality, e, t) for t in range(n + 1)], float)
        arrays = {
            "observations": obs[:-1],
            "next_observations": obs[1:],
            "rewards": np.ones((n, 1)),
        }
        arrays |= {"actions": [np.zeros(2)] * n, flag: np.arange(n) == n - 1, "infos": [{}] * n}
        made.append(defaultdict(list, {k: v for k, v in arrays.items() if k not in without}))
    return pickle.dumps(made)


@pytest.fixture
def authors(tmp_path):
    data, config = tmp_path / "data/cheetah_vel", tmp_path / "config/cheetah_vel"
    data.mkdir(parents=True)
    config.mkdir(parents=True)
    for task in 9, 10:
        for i, quality in enumerate(["expert", "medium", "prompt-medium"]):
            flag = "dones" if task == 9 else "terminals"
            (data / f"cheetah_vel-{task}-{quality}.pkl").write_bytes(episodes(task, i, flag))
        velocity = pickle.dumps([{"velocity": task / 4}])
        (config / f"config_cheetah_vel_task{task}.pkl").write_bytes(velocity)
    return data


def test_prompt_dt_gives_one_quality_without_its_prompts(authors):
    found = load(authors, "prompt-dt")
    assert np.unique(found.obs[:, :2], axis=0).tolist() == [[9, 1], [10, 1]]
    assert (found.lengths.tolist(), found.meta.tasks) == ([3, 3, 2] * 2, [[2.25], [2.5]])
    assert found.terminated.tolist() == [False, False, True] * 2
    assert not load(authors, "prompt-dt", quality="Expert").obs[:, 1].any()
    with pytest.raises(OmrlError, match=r"holds expert and medium data\. Choose with --quality"):
        load(authors, "prompt-dt", quality="random")


def test_episodes_with_no_flags_and_no_next_observations_stay_apart(tmp_path):
    (tmp_path / "a.pkl").write_bytes(episodes(0, 0, without=["terminals", "next_observations"]))
    assert load(tmp_path, "prompt-dt").obs[:, 2].tolist() == [0, 0, 0, 1, 1, 1, 2, 2]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pickle.dumps({"observations": np.zeros(3)}), "is not a list with a dictionary per"),
        (pickle.dumps([]), "is not a list with a dictionary per"),
        (episodes(0, 0, without=["actions"]), "'actions' of episode 0 is missing"),
        (pickle.dumps([{"observations": print}]), r"asks for builtins\.print"),
    ],
    ids=["dictionary", "empty", "no actions", "code"],
)
def test_other_pickles_are_refused(tmp_path, data, message):
    (tmp_path / "a.pkl").write_bytes(data)
    with pytest.raises(OmrlError, match=message):
        load(tmp_path, "prompt-dt")
