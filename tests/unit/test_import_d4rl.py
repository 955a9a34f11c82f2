"""The shapes that D4RL-style files come in. An observation is (episode, step)."""

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from omrl_core.data import importing
from omrl_core.data.formats.options import Options
from omrl_core.errors import OmrlError

ID = "omrl/toy/medium-v0"


def table(lengths, endings, without=()):
    """`endings` has a letter per episode: Terminal, timeOut, Both, or - for no flag."""
    obs = np.array([(e, t) for e, n in enumerate(lengths) for t in range(n)], np.float64)
    ending = np.array(
        [x if t == n - 1 else "-" for n, x in zip(lengths, endings, strict=True) for t in range(n)]
    )
    keys = {
        "observations": obs,
        "next_observations": obs + np.array([0, 1]),
        "actions": np.linspace(-1, 1, len(obs))[:, None],
        "rewards": obs @ [100, 1],
        "terminals": np.isin(ending, ["T", "B"]),
        "timeouts": np.isin(ending, ["O", "B"]),
    }
    return {key: array for key, array in keys.items() if key not in without}


def save(path, keys):
    with h5py.File(path, "w") as file:
        for key, array in keys.items():
            file[key] = array
    return path


@pytest.fixture
def load(tmp_path):
    def load(keys, **options):
        return importing.load(save(tmp_path / "a.hdf5", keys), "d4rl", ID, Options(**options))

    return load


def summary(dataset):
    """Lengths, terminations and unused rows, once every transition is known to be a real one."""
    episode = np.repeat(np.arange(len(dataset.lengths)), dataset.lengths)
    rows = np.arange(len(episode)) + episode
    obs, following = dataset.obs[rows], dataset.obs[rows + 1]
    terminal = np.isin(
        rows,
        (dataset.starts + dataset.lengths - 1 + np.arange(episode[-1] + 1))[dataset.terminated],
    )
    assert (following[:, 0] == obs[:, 0]).all()
    assert (following[~terminal, 1] == obs[~terminal, 1] + 1).all()
    assert (dataset.rewards == obs @ [100, 1]).all()
    unused = sum(dataset.meta.provenance["unused_rows"].values())
    assert unused + len(rows) == dataset.meta.provenance["rows"]
    return dataset.lengths.tolist(), "".join("-T"[int(t)] for t in dataset.terminated), unused


NEXT, BARE = ["next_observations"], ["next_observations", "timeouts"]
SHAPES = {
    "complete": (table([5, 3, 5], "OTO"), {}, ([5, 3, 5], "-T-", 0)),
    "unfinished": (table([5, 5, 2], "OO-"), {}, ([5, 5, 2], "---", 0)),
    "no next": (table([5, 3, 5], "OTO", NEXT), {}, ([4, 3, 4], "-T-", 2)),
    "no next, unfinished": (table([5, 3], "O-", NEXT), {}, ([4, 2], "--", 2)),
    "no next, one row over": (table([5, 1], "O-", NEXT), {}, ([4], "-", 2)),
    "four keys": (table([3, 5, 4], "TTT", BARE), {}, ([3, 5, 4], "TTT", 0)),
    "horizon given": (table([3, 3, 2], "---", BARE), {"horizon": 3}, ([2, 2, 1], "---", 3)),
    "horizon seen": (table([8, 8, 8, 3], "----", BARE), {}, ([7, 7, 7, 2], "----", 4)),
    "horizon from next": (table([5, 5], "--", ["timeouts"]), {}, ([5, 5], "--", 0)),
    "limit as terminal": (table([5, 2, 5], "TTT", ["timeouts"]), {}, ([5, 2, 5], "-T-", 0)),
    "limit as terminal, no next": (table([5, 5], "TT", BARE), {}, ([4, 4], "--", 2)),
    "limit as both": (table([5, 2, 5], "BTB"), {}, ([5, 2, 5], "-T-", 0)),
    "terminal on the limit": (table([5, 5, 5], "OBT"), {}, ([5, 5, 5], "-TT", 0)),
    "terminals real": (table([5, 5], "TT", BARE), {"terminals": "real"}, ([5, 5], "TT", 0)),
    "terminals time-limit": (table([5, 2], "TT"), {"terminals": "time-limit"}, ([5, 2], "--", 0)),
    "one-step episodes": (table([1, 4, 1], "OOT"), {}, ([1, 4, 1], "--T", 0)),
    "unmarked timeouts": (table([2, 6, 6, 3], "O--T", NEXT), {}, ([1, 5, 5, 3], "---T", 3)),
    "one unmarked timeout": (table([9, 4, 3], "-TT", BARE), {}, ([8, 4, 3], "-TT", 1)),
}


@pytest.mark.parametrize(("keys", "options", "expected"), SHAPES.values(), ids=SHAPES)
def test_shapes(load, keys, options, expected):
    assert summary(load(keys, **options)) == expected


@given(st.lists(st.tuples(st.integers(2, 6), st.sampled_from("TO")), min_size=1), st.booleans())
def test_flagged_episodes_come_back(tmp_path_factory, episodes, has_next):
    lengths, endings = zip(*episodes, strict=True)
    keys = table(lengths, endings, [] if has_next else NEXT)
    path = save(tmp_path_factory.getbasetemp() / "flagged.hdf5", keys)
    lost = [end == "O" and not has_next for end in endings]
    expected = (np.subtract(lengths, lost).tolist(), "".join(endings).replace("O", "-"), sum(lost))
    assert summary(importing.load(path, "d4rl", ID)) == expected


def test_next_observations_made_by_shifting_rows_do_not_cross_episodes(load):
    keys = table([4, 3, 4], "OTO")
    keys["next_observations"] = np.roll(keys["observations"], -1, 0)
    assert summary(load(keys)) == ([3, 3, 3], "-T-", 2)


def test_timeouts_that_mark_goals_in_one_trajectory(load):
    keys = table([12], "-", NEXT)
    keys["timeouts"][[3, 4, 8]] = True
    assert summary(load(keys)) == ([3, 3, 2], "---", 4)
    assert summary(load(keys, ignore_timeouts=True, horizon=6)) == ([5, 5], "--", 2)


def test_runs_of_terminals(load):
    keys = table([6, 6], "OO", NEXT)
    keys["terminals"][2:6] = True
    assert summary(load(keys)) == ([3, 5], "T-", 4)
    assert summary(load(keys, terminals="ignore")) == ([5, 5], "--", 2)


def test_unknown_episode_ends_are_asked_for(load):
    with pytest.raises(OmrlError, match=r"a\.hdf5: 'observations': nothing shows.*--horizon"):
        load(table([30], "-", BARE))


def test_noisy_smooth_trajectories_get_no_invented_horizon(load):
    rng = np.random.default_rng(0)
    keys = table([200, 150, 700, 90], "TTTT", BARE)
    keys["observations"] = rng.standard_t(3, (1140, 11)).cumsum(0)
    assert load(keys).lengths.tolist() == [200, 150, 700, 90]


@pytest.mark.parametrize(
    "extras",
    [
        {"infos/qpos": np.zeros((8, 4)), "infos/goal": np.full((8, 2), np.nan)},
        {"infos": np.zeros((8, 30))},
        {"metadata/algorithm": b"SAC", "metadata/iteration": 5, "metadata/policy/w": np.eye(3)},
        {"virtual/0/observations": np.zeros((2, 2))},
    ],
)
def test_columns_float_flags_and_other_keys_change_nothing(load, extras):
    keys = table([5, 3], "OT")
    for key in "rewards", "terminals", "timeouts":
        keys[key] = keys[key].astype(np.float32)[:, None]
    assert summary(load(keys | extras)) == ([5, 3], "-T", 0)


def test_virtual_chunks_alone_are_read_in_order_and_kept_apart(load):
    whole = table([3, 2], "-O", NEXT)
    chunks = {f"virtual/2/{key}": array[:3] for key, array in whole.items()}
    chunks |= {f"virtual/10/{key}": array[3:] for key, array in whole.items()}
    assert summary(load(chunks)) == ([2, 1], "--", 2)


def test_a_virtual_array_whose_file_is_lost_is_not_read_as_zeros(tmp_path):
    path = save(tmp_path / "a.hdf5", table([4], "O", ["rewards"]))
    layout = h5py.VirtualLayout((4,), "f4")
    layout[:] = h5py.VirtualSource("lost.hdf5", "rewards", (4,))
    with h5py.File(path, "a") as file:
        file.create_virtual_dataset("rewards", layout)
    with pytest.raises(OmrlError, match=r"'rewards' is kept in lost\.hdf5"):
        importing.load(path, "d4rl", ID)


def test_an_array_too_large_for_memory_is_refused_unread(tmp_path):
    path = save(tmp_path / "a.hdf5", table([4], "O", ["observations"]))
    with h5py.File(path, "a") as file:
        file.create_dataset("observations", (10**13, 2), "f4", chunks=(10, 2))
    with pytest.raises(OmrlError, match=r"'observations' needs 80,000\.0 GB"):
        importing.load(path, "d4rl", ID)


def test_actions_are_mapped_or_clipped_only_on_request(load):
    keys = table([3], "O") | {"actions": np.array([0.0, 3.0, 4.0])}
    with pytest.raises(OmrlError, match=r"'actions' runs from 0 to 4.*--action-range"):
        load(keys)
    assert load(keys, action_range=(0, 4)).actions.ravel().tolist() == [-1, 0.5, 1]
    clipped = load(keys, clip_actions=True)
    assert clipped.actions.ravel().tolist() == [0, 1, 1]
    assert "Steps whose action was clipped: 2" in clipped.meta.provenance["notes"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rewards": np.zeros(7)}, "'rewards' has 7 rows, but .*'observations' has 8"),
        ({"rewards": np.array([0, 0, np.nan] + [0] * 5)}, "'rewards' holds NaN.* row 2"),
        ({"observations": np.full((8, 2), 1e300)}, "'observations' holds NaN or infinite"),
        ({"observations": np.zeros((8, 4, 4))}, r"'observations' has shape \(8, 4, 4\)"),
        ({"observations": np.zeros((0, 2))}, "'observations' is empty"),
        ({"next_observations": np.zeros((8, 3))}, "'next_observations' has 3 columns"),
        ({"rewards": np.zeros((8, 2))}, r"'rewards' has shape \(8, 2\)"),
        ({"terminals": np.full(8, 0.99)}, "'terminals' holds 0.99 in row 0"),
        ({"actions": [b"left"] * 8}, "'actions' is ragged or not numeric"),
        ({"actions": None}, "'actions' is missing"),
        ({"observations": None, "observations/arm": np.zeros(8)}, "'observations' is a group"),
    ],
)
def test_bad_arrays_are_named_with_their_file(load, change, message):
    keys = {k: v for k, v in (table([5, 3], "OT") | change).items() if v is not None}
    with pytest.raises(OmrlError, match=rf"a\.hdf5: {message}"):
        load(keys)


def test_a_folder_holds_a_task_per_file_in_natural_order(tmp_path):
    for number in 9, 10, 8:
        save(tmp_path / f"task{number}.h5", table([number], "O"))
    (tmp_path / "._task8.h5").write_bytes(b"left by macOS")
    (tmp_path / "notes.txt").write_text("three tasks")
    dataset = importing.load(tmp_path, "d4rl", ID)
    assert (dataset.lengths.tolist(), dataset.task.tolist()) == ([8, 9, 10], [0, 1, 2])
    save(tmp_path / "task11.h5", table([3], "O") | {"actions": np.zeros((3, 2))})
    with pytest.raises(OmrlError, match=r"task11\.h5.*actions have 2 columns.*task8\.h5"):
        importing.load(tmp_path, "d4rl", ID)
