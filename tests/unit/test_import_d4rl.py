"""The shapes that D4RL-style files come in. An observation is (episode, step)."""

import gymnasium
import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from omrl_core.data import importing
from omrl_core.data.formats.options import Options
from omrl_core.envs.gym import TaskEnv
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


def logged(**marks):
    """Episodes of 4, 2, 3 and 4 steps, with no flags and no next observations but these."""
    return table([4, 2, 3, 4], "----", [*BARE, "terminals"]) | marks


EPISODE, STEP = logged()["observations"].T
LAST, FELL = np.roll(STEP, -1) == 0, np.arange(13) == 5
LOGGERS = {
    "d3rlpy 1": {"terminals": FELL * 1.0, "episode_terminals": LAST * 1.0, "version": "1.0"},
    "gymnasium": {"terminations": FELL, "truncations": LAST & ~FELL},
    "gym": {"dones": LAST, "infos/TimeLimit.truncated": LAST & ~FELL},
    "stable-baselines3": {"dones": LAST * 1.0, "timeouts": 1.0 * (LAST & ~FELL)},
    "rllib": {"terminateds": FELL, "truncateds": LAST & ~FELL, "dones": LAST, "t": STEP},
    "dones": {"terminals": FELL, "dones": LAST},
    "large ids": {"terminals": FELL, "eps_id": 10**17 + EPISODE.astype(int)},
    "text ids": {"terminals": FELL, "infos/episode_id": EPISODE.astype("S3")},
    "clock": {"terminals": FELL, "timesteps": STEP},
    "starts": {"terminals": FELL, "episode_starts": STEP == 0},
    "listed starts": {"terminals": FELL, "episode_starts": [0, 4, 6, 9]},
    "listed ends": {"terminals": FELL, "episode_ends": [4, 6, 9, 13]},
    "listed last rows": {"terminals": FELL, "episode_ends": [3, 5, 8, 12]},
    "lengths": {"terminals": FELL, "episode_lengths": [4, 2, 3, 4]},
    "idle timeouts": {"terminals": FELL, "timeouts": FELL & False, "episode": EPISODE},
    "harmless": {"terminals": FELL, "timeouts": LAST & ~FELL, "was_reset": STEP == 0},
}


@pytest.mark.parametrize("marks", LOGGERS.values(), ids=LOGGERS)
@pytest.mark.parametrize("following", ["absent", "shifted", "real"])
def test_every_loggers_marks_end_episodes(load, marks, following):
    keys = logged(**marks)
    obs = keys["observations"]
    if following != "absent":
        keys["new_obs"] = obs + np.array([0, 1]) if following == "real" else np.roll(obs, -1, 0)
    expected = ([4, 2, 3, 4], "-T--", 0) if following == "real" else ([3, 2, 2, 3], "-T--", 3)
    assert summary(load(keys)) == expected


@pytest.mark.parametrize(
    ("marks", "message"),
    [
        ({"needs_reset": LAST}, "'needs_reset' seems to mark episodes"),
        ({"episode_ends": [4, 99]}, "'episode_ends' fits neither"),
        ({"terminal_discounts": STEP}, "--format macaw"),
    ],
)
def test_marks_that_are_not_understood_stop_the_import(load, marks, message):
    with pytest.raises(OmrlError, match=message):
        load(logged(terminals=FELL, **marks))


def test_next_observations_that_are_resets_only_at_time_limits(load):
    keys = table([4, 3, 4], "OTO")
    keys["next_observations"][keys["timeouts"]] = [(1, 0), (3, 0)]
    assert summary(load(keys)) == ([3, 3, 3], "-T-", 2)


def test_d3rlpy_2_keeps_arrays_per_episode(load):
    keys = {"columns": [b"observations", b"actions", b"rewards", b"terminated"], "num_episodes": 4}
    for e in range(4):
        keys |= {f"{key}_{e}": array[e == EPISODE] for key, array in logged().items()}
        keys[f"terminated_{e}"] = e == 1
    assert summary(load(keys)) == ([3, 2, 2, 3], "-T--", 3)


def test_the_last_row_of_an_rlds_episode_is_no_step(load):
    keys = logged(is_first=STEP == 0, is_last=LAST, is_terminal=FELL)
    assert summary(load(keys)) == ([3, 1, 2, 3], "-T--", 4)


def two_envs():
    """[steps, environments], with episodes 0 and 1 in the one and 2 and 3 in the other."""
    keys = table([4, 2, 3, 3], "OTOO")
    return {key: np.stack(np.split(array, 2), 1) for key, array in keys.items()}


@pytest.mark.parametrize("layout", ["grid", "transposed", "interleaved", "labelled"])
def test_the_rows_of_several_environments_are_kept_apart(load, layout):
    keys = two_envs()
    if layout == "transposed":
        keys = {key: array.swapaxes(0, 1) for key, array in keys.items()}
    elif layout != "grid":
        keys = {key: array.reshape(12, -1) for key, array in keys.items()}
    labels = {"env_id": np.arange(12) % 2} if layout == "labelled" else {}
    assert summary(load(keys | labels)) == ([4, 2, 3, 3], "-T--", 0)


def test_several_environments_in_no_known_order_are_refused(load):
    lockstep = {key: np.repeat(array, 2, 0) for key, array in table([4, 4], "OO").items()}
    for keys in two_envs(), lockstep:
        del keys["next_observations"]
        with pytest.raises(OmrlError, match="mixes several environments"):
            load(keys)


@pytest.mark.slow
@pytest.mark.parametrize(("size", "steps"), [(40, 12), (10, 10)])
def test_a_stable_baselines3_buffer_that_never_filled_or_went_round(load, size, steps):
    from gymnasium.spaces import Box
    from stable_baselines3.common.buffers import ReplayBuffer

    buffer = ReplayBuffer(size, Box(0, 9, (2,)), Box(-1, 1, (1,)), "cpu", n_envs=2)
    for obs, following, action, reward, fell, limit in zip(*two_envs().values(), strict=True):
        infos = [{"TimeLimit.truncated": one} for one in limit]
        buffer.add(obs, following, action, reward, fell | limit, infos)
    names = "observations next_observations actions rewards dones timeouts"
    found, _, unused = summary(load({name: getattr(buffer, name) for name in names.split()}))
    assert (sum(found), unused) == (steps, size - steps)


@pytest.mark.parametrize("has_next", [True, False])
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("name", ["point-robot", "point-robot-sparse"])
def test_no_step_of_a_gymnasium_vector_environment_crosses_a_reset(load, name, mode, has_next):
    envs = gymnasium.vector.SyncVectorEnv([lambda: TaskEnv(name)] * 2, autoreset_mode=mode)
    obs, rng, rows = envs.reset(seed=0)[0], np.random.default_rng(0), []
    for _ in range(60 + 3 * (mode == "NextStep")):
        actions = rng.uniform([0, -0.3], [1, 0.3], (2, 2)).astype(np.float32)
        rows.append((obs, actions, *envs.step(actions)[:4], [0, 1]))
        obs = rows[-1][2]
    names = "obs actions next_obs rewards terminated truncated env_id"
    keys = dict(zip(names.split(), map(np.concatenate, zip(*rows, strict=True)), strict=True))
    del keys["env_id" if has_next else "next_obs"]
    found = load(keys)
    assert found.lengths.tolist() == [19 + (has_next and mode == "NextStep")] * 6
    episodes = found.episodes(np.arange(6))
    moves = np.diff(episodes.obs, axis=1)[episodes.valid]
    np.testing.assert_allclose(moves, 0.1 * found.actions, atol=1e-6)
    assert not episodes.obs[:, 0].any()


def test_where_either_row_may_hold_the_reset_neither_is_stored(load):
    """Every move is of one size, and no step earns anything."""
    keys = table([4, 4, 4], "OOO") | {"rewards": np.zeros(12), "observations": np.arange(12.0)}
    found = load(keys | {"next_observations": np.arange(12.0) + 1})
    assert found.obs.ravel().tolist() == [0, 1, 2, 3, 5, 6, 7, 9, 10, 11]


KNOWN = "dones timeouts is_last is_first episode_ends episode_lengths eps_id t env_id pos resets"
JUNK = arrays(
    st.sampled_from(["?", "i8", "f8"]),
    st.sampled_from([(), (0,), (1,), (4,), (13,), (13, 1), (13, 2)]),
    elements=st.integers(0, 1),
) | st.sampled_from([b"text", [b"a"] * 13, [np.nan] * 13, [-1], [10**18]])


@settings(max_examples=50)
@given(st.dictionaries(st.sampled_from(KNOWN.split()), JUNK, max_size=3), st.booleans())
def test_any_marks_give_real_steps_or_an_error_of_ours(tmp_path_factory, marks, has_next):
    keys = logged(episode_index=EPISODE, **marks)
    keys |= {"next_obs": keys["observations"] + np.array([0, 1])} if has_next else {}
    path = save(tmp_path_factory.getbasetemp() / "marked.hdf5", keys)
    try:
        dataset = importing.load(path, "d4rl", ID)
    except OmrlError as error:
        assert "marked.hdf5" in str(error)
    else:
        episodes = dataset.episodes(np.arange(len(dataset.lengths)))
        assert not np.diff(episodes.obs[..., 0])[episodes.valid].any()
