"""Folders laid out by hand as the authors' code writes them, and exports read back."""

import pickle
import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toy_datasets import assert_same_arrays, coded, files, walked

from omrl_core.data import importing
from omrl_core.data.formats import pickles
from omrl_core.data.formats.options import FORMATS, Options
from omrl_core.errors import OmrlError

ID = "omrl/toy/medium-v0"


def load(path, format, **options):
    return importing.load(path, format, ID, Options(**options))


def notes(dataset):
    return " ".join(dataset.meta.provenance["notes"])


def objects(rows):
    table = np.empty((len(rows), len(rows[0])), object)
    for i, row in enumerate(rows):
        for j, cell in enumerate(row):
            table[i, j] = cell
    return table


@pytest.mark.parametrize("format", FORMATS)
def test_export_then_import_is_lossless(tmp_path, format):
    dataset = walked("point-robot-sparse", tasks=12, episodes=2)
    importing.export(dataset, tmp_path / "out", format)
    found = load(tmp_path / "out", format, family="point-robot-sparse")
    exact = format in ("d4rl", "minari")
    assert_same_arrays(found, dataset, () if exact else ("seeds", "dense_rewards"))
    assert (found.meta.tasks, found.spec) == (dataset.meta.tasks, dataset.spec)


@pytest.mark.parametrize("format", FORMATS)
@settings(max_examples=12)
@given(data=st.data())
def test_any_lengths_and_endings_survive(tmp_path_factory, format, data):
    episodes = st.lists(st.integers(1, 4), min_size=1, max_size=3)
    lengths = data.draw(st.lists(episodes, min_size=1, max_size=3))
    terminated = [data.draw(st.booleans()) for task in lengths for _ in task]
    dataset, folder = coded(lengths, terminated), tmp_path_factory.mktemp(format)
    remarks = importing.export(dataset, folder, format)
    found = load(folder, format)
    assert_same_arrays(found, dataset, ["terminated"] if format == "focal" else [])
    assert found.meta.tasks is None
    assert any("Terminations" in r for r in remarks) == (format == "focal" and any(terminated))


@pytest.mark.parametrize("format", FORMATS)
def test_a_missing_task_is_named(tmp_path, format):
    importing.export(coded([[2]] * 4), tmp_path / "out", format)
    lost = sorted((tmp_path / "out").glob("[!n]*"))[2]  # not Minari's namespace file
    lost.unlink() if lost.is_file() else shutil.rmtree(lost)
    number = 3 if format in ("corro", "borel") else 2
    with pytest.raises(OmrlError, match=f"out: task {number} is missing"):
        load(tmp_path / "out", format)
    assert load(tmp_path / "out", format, allow_missing=True).obs[::3, 0].tolist() == [0, 1, 3]


@pytest.mark.parametrize("format", FORMATS)
def test_a_truncated_file_is_named(tmp_path, format):
    importing.export(coded(), tmp_path / "out", format)
    name, data = max(files(tmp_path / "out").items(), key=lambda item: len(item[1]))
    (tmp_path / "out" / name).write_bytes(data[:-20])
    with pytest.raises(OmrlError, match=f"{name} is truncated"):
        load(tmp_path / "out", format)


def test_an_export_overwrites_nothing(tmp_path):
    (tmp_path / "mine").write_text("kept")
    with pytest.raises(OmrlError, match="already exists"):
        importing.export(coded(), tmp_path, "d4rl")
    with pytest.raises(OmrlError, match="holds one task"):
        importing.export(coded(), tmp_path / "all.hdf5", "d4rl")
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]
    importing.export(coded([[3]]), tmp_path / "one.hdf5", "d4rl")
    assert_same_arrays(load(tmp_path / "one.hdf5", "d4rl"), coded([[3]]))


@pytest.fixture
def focal(tmp_path):
    """2 tasks, 2 checkpoints, 3 episodes of 2 steps. Observation = (task, checkpoint, n, step)."""
    for task, step, n in np.ndindex(2, 2, 3):
        folder = tmp_path / f"goal_idx{task}"
        folder.mkdir(exist_ok=True)
        obs = np.array([(task, step, n, t) for t in range(3)], np.float64)
        table = objects([(obs[t], np.float32([0.5]), np.float64(-t), obs[t + 1]) for t in (0, 1)])
        np.save(folder / f"trj_evalsample{n}_step{(800, 4800)[step]}.npy", table)
        np.save(folder / "trj_eval0_step4800.npy", table)
    return tmp_path


def test_focal_checkpoints_are_pooled_in_order_or_chosen(focal):
    pooled = load(focal, "focal")
    assert pooled.obs[::3, :3].tolist() == [list(index) for index in np.ndindex(2, 2, 3)]
    assert pooled.rewards.tolist() == [0, -1] * 12
    assert "800, 4800 were pooled" in notes(pooled)
    assert "left out as FOCAL leaves them: 2" in notes(pooled)
    chosen = load(focal, "focal", checkpoints=(4800, 4800))
    assert chosen.obs[:, 1].tolist() == [1] * 18
    assert "other checkpoints, left out: 6" in notes(chosen)
    with pytest.raises(OmrlError, match="Its checkpoints are 800, 4800"):
        load(focal, "focal", checkpoints=(49500, 49500))


@pytest.mark.parametrize(
    ("lost", "message"),
    [
        ("*", "goal_idx1 holds no trj_evalsample"),
        ("*_step800.npy", "goal_idx1: checkpoint 800 is missing"),
        ("trj_evalsample1_step800.npy", "goal_idx1: at checkpoint 800, episode 1 is missing"),
    ],
)
def test_focal_names_an_empty_task_or_a_lost_episode(focal, lost, message):
    for file in (focal / "goal_idx1").glob(lost):
        file.unlink()
    with pytest.raises(OmrlError, match=message):
        load(focal, "focal")


def test_focal_names_a_task_with_fewer_episodes(focal):
    (focal / "goal_idx1/trj_evalsample2_step800.npy").unlink()
    assert "Fewer: goal_idx1 (5)" in notes(load(focal, "focal"))


@pytest.mark.parametrize(
    ("obs", "message"), [(np.zeros(3), "is ragged"), (np.full(4, np.nan), "holds NaN")]
)
def test_focal_names_the_column_of_a_bad_row(focal, obs, message):
    rows = [(first, np.zeros(1), 0.0, np.zeros(4)) for first in (np.zeros(4), obs)]
    np.save(focal / "goal_idx1/trj_evalsample0_step800.npy", objects(rows))
    with pytest.raises(OmrlError, match=rf"sample0_step800\.npy: column s {message}"):
        load(focal, "focal")


def test_dense_point_rewards_become_sparse_ones_for_the_sparse_family(tmp_path):
    sparse = walked("point-robot-sparse")
    assert sparse.rewards.any()
    importing.export(walked("point-robot"), tmp_path / "out", "focal")
    found = load(tmp_path / "out", "focal", family="point-robot-sparse")
    np.testing.assert_allclose(found.rewards, sparse.rewards, atol=1e-6)
    np.testing.assert_array_equal(found.dense_rewards, sparse.dense_rewards)


def npy_folder(folder, terminals=(0,) * 12, shape=(12, -1)):
    """Four episodes of three steps. Observation = (episode, step)."""
    folder.mkdir(parents=True)
    obs = np.array(list(np.ndindex(4, 3)), np.float64)
    arrays = {"obs": obs, "next_obs": obs + np.array([0, 1]), "actions": obs / 4}
    arrays |= {"rewards": np.arange(12.0), "terminals": np.uint8(terminals)}
    for name, array in arrays.items():
        array = array.reshape(shape)
        np.save(folder / name, array.swapaxes(0, 1) if len(shape) == 3 else array)


def test_corro_tasks_come_from_folder_names_in_the_order_of_seeds(tmp_path):
    for name in "seed_10_goal_-0.5_1e-05", "seed_9_goal_0.866_0.5":
        npy_folder(tmp_path / "batch_data/PointRobot-v1/data" / name)
    dataset = load(tmp_path / "batch_data", "corro")
    assert dataset.meta.tasks == [[0.866, 0.5], [-0.5, 1e-5]]
    assert (dataset.lengths.tolist(), dataset.meta.horizon) == ([3] * 8, 3)
    npy_folder(tmp_path / "batch_data/AntDir-v0/data/seed_1_goal_3.1")
    with pytest.raises(OmrlError, match="several datasets"):
        load(tmp_path / "batch_data", "corro")


def test_corro_names_a_lost_array(tmp_path):
    npy_folder(tmp_path / "seed_1_goal_1.0")
    (tmp_path / "seed_1_goal_1.0/rewards.npy").unlink()
    with pytest.raises(OmrlError, match=r"goal_1\.0/rewards\.npy is missing"):
        load(tmp_path, "corro")


def test_long_task_vectors_survive_the_limit_on_folder_names(tmp_path):
    tasks = np.random.default_rng(0).uniform(10, 20, (2, 41)).tolist()
    importing.export(coded(tasks=tasks), tmp_path / "out", "corro")
    assert load(tmp_path / "out", "corro").meta.tasks == tasks


@pytest.mark.parametrize(
    ("name", "shape"), [("seed_3_goal_1_2", (12, -1)), ("goal_1_2", (2, 6, -1))]
)
def test_borel_terminals_do_not_end_episodes(tmp_path, name, shape):
    npy_folder(tmp_path / name, [0, 1, 1] * 4, shape)
    dataset = load(tmp_path, "borel")
    assert dataset.obs.tolist() == [list(index) for index in np.ndindex(4, 4)]
    assert dataset.rewards.tolist() == list(range(12))
    assert not dataset.terminated.any()
    assert "'inside the goal': 8" in notes(dataset)


def macaw_buffer(folder, task, order):
    """Episodes 0, 1, 2 have 3, 2, 3 steps; `done` marks a time limit too, as in old Gym."""
    steps = [(e, t, n - t) for e, n in enumerate((3, 2, 3)) for t in range(n)[::order]]
    obs, left = np.float32(steps)[:, :2], np.float32(steps)[:, 2:]
    with h5py.File(folder / f"buffers_cheetah_vel_train_{task}_sub_task_0.hdf5", "w") as file:
        file.update(obs=obs, next_obs=obs + np.array([0, 1]), actions=obs / 4, rewards=obs[:, 1:])
        file.update(terminals=left == 1, terminal_discounts=0.99**left, discount_factor=0.99)
    task_file = folder / f"env_cheetah_vel_train_task{task}.pkl"
    task_file.write_bytes(pickle.dumps([{"velocity": np.float64(task + 0.5)}], 3))


@pytest.mark.parametrize("order", [-1, 1])
def test_macaw_episodes_run_forwards_once_imported(tmp_path, order):
    for task in 0, 1:
        macaw_buffer(tmp_path, task, order)
    dataset = load(tmp_path, "macaw")
    assert dataset.obs[:11].tolist() == [[e, t] for e, n in enumerate((4, 3, 4)) for t in range(n)]
    assert dataset.rewards[:8].tolist() == [0, 1, 2, 0, 1, 0, 1, 2]
    assert dataset.terminated.tolist() == [False, True, False] * 2
    assert dataset.meta.tasks == [[0.5], [1.5]]
    (tmp_path / "env_cheetah_vel_train_task1.pkl").unlink()
    with pytest.raises(OmrlError, match=r"task1\.pkl is missing"):
        load(tmp_path, "macaw")


def test_macaw_exports_hold_the_returns_and_discounts_that_macaw_reads(tmp_path):
    importing.export(coded([[3, 2]], family="cheetah-vel", tasks=[[1.5]]), tmp_path, "macaw")
    with h5py.File(tmp_path / "buffers_cheetah_vel_train_0_sub_task_0.hdf5") as file:
        assert file["rewards"][:, 0].tolist() == [0.5, 0.25, 0, 1, 0.75]
        returns = [0.5, 0.745, 0.73755, 1, 1.74]
        np.testing.assert_allclose(file["mc_rewards"][:, 0], returns, rtol=1e-6)
        discounts = [0.99, 0.9801, 0.970299, 0.99, 0.9801]
        np.testing.assert_allclose(file["terminal_discounts"][:, 0], discounts, rtol=1e-6)
        assert file["terminal_obs"][:].tolist() == [[0, 0, 3]] * 3 + [[0, 1, 2]] * 2
    description = (tmp_path / "env_cheetah_vel_train_task0.pkl").read_bytes()
    assert pickle.loads(description) == [{"velocity": 1.5}]


def test_macaw_keeps_apart_episodes_that_never_move(tmp_path):
    still = replace(coded([[3, 3]]), obs=np.zeros((8, 3), np.float32))
    importing.export(still, tmp_path, "macaw")
    assert_same_arrays(load(tmp_path, "macaw"), still)


class Calls:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def test_a_pickle_that_names_code_is_refused_and_not_run(focal):
    marker = focal / "ran"
    table = objects([(Calls(open, str(marker), "w"), 0, 0, 0)])
    np.save(focal / "goal_idx0/trj_evalsample0_step800.npy", table)
    with pytest.raises(OmrlError, match=r"step800\.npy is a pickle that asks for _?io\.open"):
        load(focal, "focal")
    assert not marker.exists()


@pytest.mark.parametrize(
    "value",
    [Calls(np.load, "other.npy"), Calls(eval, "1"), np.zeros(1, [("a", "O")]), np.ma.zeros(2)],
)
def test_only_plain_arrays_are_unpickled(tmp_path, value):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(value))
    with pytest.raises(OmrlError, match="Only NumPy arrays"):
        pickles.load(tmp_path / "a.pkl")


def test_a_pickle_cannot_reach_the_array_constructor(tmp_path):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(Calls(np.ndarray, 1, np.dtype("O"), bytes(8))))
    assert pickles.load(tmp_path / "a.pkl") is None


@pytest.mark.parametrize("protocol", range(6))
def test_arrays_of_every_protocol_byte_order_and_layout_are_unpickled(tmp_path, protocol):
    grid = np.arange(6).reshape(2, 3)
    values = [grid.astype(">f8"), np.asfortranarray(grid, "f4"), grid > 2, np.float32(1.5)]
    data = pickle.dumps({"a": values}, protocol)
    if protocol < 4:  # as NumPy 1 named its modules; later protocols count their bytes
        data = data.replace(b"numpy._core", b"numpy.core")
    (tmp_path / "a.pkl").write_bytes(data)
    for found, expected in zip(pickles.load(tmp_path / "a.pkl")["a"], values, strict=True):
        np.testing.assert_array_equal(found, expected)


@given(st.data())
def test_a_damaged_episode_file_gives_an_error_of_ours_or_data(tmp_path_factory, data):
    file = tmp_path_factory.getbasetemp() / "damaged/goal_idx0/trj_evalsample0_step0.npy"
    file.parent.mkdir(parents=True, exist_ok=True)
    np.save(file, objects([(np.zeros(2), np.zeros(1), 0.5, np.ones(2))]))
    raw = bytearray(file.read_bytes())
    raw[data.draw(st.integers(0, len(raw) - 1))] = data.draw(st.integers(0, 255))
    file.write_bytes(raw)
    try:
        assert load(file.parent.parent, "focal").lengths.tolist() == [1]
    except OmrlError as error:
        assert "goal_idx0" in str(error)
