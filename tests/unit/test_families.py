"""The point robots and the locomotion families, and the Gymnasium face of every kind of family."""

import json

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from omrl_core import names
from omrl_core.collect.base import Order
from omrl_core.collect.uniform import uniform
from omrl_core.envs.gym import TaskEnv, env_spec
from omrl_core.envs.metaworld_names import GOALS, POOLS
from omrl_core.envs.rollout import rollout
from omrl_core.errors import OmrlError

OWN = [name for name in names.BUILT_IN["family"] if name not in GOALS | POOLS]


def random_data(name, ids, episodes=1):
    family = names.family(name)
    order = Order(family, family.tasks(4, seed=1)[ids], ids, seed=1, episodes=episodes)
    return uniform(order)["random"]


def test_every_family_is_registered():
    assert {f"omrl/{name}-v0" for name in names.BUILT_IN["family"]} <= set(gymnasium.registry)


@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize("name", [*OWN, "reach"])
def test_gymnasium_checker_passes(name):
    check_env(gymnasium.make(f"omrl/{name}-v0").unwrapped, skip_render_check=True)


@pytest.mark.parametrize("name", OWN)
def test_recorded_episodes_replay_in_the_recovered_environment(name):
    data = random_data(name, [0, 1, 2])
    env = gymnasium.make(EnvSpec.from_json(env_spec(name, data.meta.tasks).to_json()))
    for index in (2, 0):
        episode, length = data.episodes(np.array(index)), data.lengths[index]
        first, _ = env.reset(seed=int(data.seeds[index]), options={"task": data.task[index]})
        obs, rewards, terminated, truncated, _ = zip(
            *map(env.step, episode.actions[:length]), strict=True
        )
        assert_array_equal([first, *obs], episode.obs[: length + 1])
        assert_array_equal(rewards, episode.rewards[:length])
        assert not any(terminated[:-1] + truncated[:-1])
        assert (terminated[-1], truncated[-1]) == (episode.terminated, not episode.terminated)
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step(episode.actions[0])
    assert data.terminated.any() == (name == "walker-param" or name.endswith("-pearl"))


@pytest.mark.parametrize("name", OWN)
def test_task_seeds_draw_different_tasks(name):
    family = names.family(name)
    tasks = family.tasks(40, seed=100)
    assert_array_equal(tasks, names.family(name).tasks(40, seed=100))
    assert not np.array_equal(tasks, family.tasks(40, seed=101))
    assert len(np.unique(tasks, axis=0)) == (2 if name == "cheetah-dir" else 40)
    json.dumps(tasks.tolist())


def test_point_robot_rewards():
    env = TaskEnv("point-robot-sparse", [[0.3, 0.0]])
    env.reset()
    steps = [env.step([1, 0]) for _ in range(3)] + [env.step([0, 5])]  # 5 is clipped to 1
    assert_allclose([step[1] for step in steps], [0, 0.5, 1, 0.5], atol=1e-6)
    assert_allclose([s[4]["dense_reward"] for s in steps], [-0.2, -0.1, 0, -0.1], atol=1e-6)


def paired_steps(name, task, stock, scale=1.0):
    """Our step and Gymnasium's, from the same seed and actions, with the native action."""
    ours = TaskEnv(name, [task])
    ours.reset(seed=3)
    stock.reset(seed=3)
    for action in np.random.default_rng(0).uniform(-1, 1, (30, *ours.action_space.shape)):
        action = action.astype(np.float32)
        native = scale * action.astype(float)
        yield *ours.step(action)[:2], *stock.step(native)[::4], native


@pytest.mark.parametrize(
    ("name", "task", "of_speed"),
    [("cheetah-vel", 1.5, lambda v: -abs(v - 1.5)), ("cheetah-dir", -1, lambda v: -v)],
)
def test_cheetah_is_gymnasiums(name, task, of_speed):
    stock = gymnasium.make("HalfCheetah-v5").unwrapped
    for obs, reward, theirs, info, u in paired_steps(name, [task], stock):
        assert_array_equal(obs, np.float32([*theirs, *stock.get_body_com("torso")]))
        assert reward == pytest.approx(of_speed(info["x_velocity"]) - 0.05 * u @ u, abs=1e-6)


def test_ant_is_gymnasiums():
    stock = gymnasium.make("Ant-v5", include_cfrc_ext_in_observation=False).unwrapped
    for obs, reward, theirs, info, _ in paired_steps("ant-dir", [np.arctan2(3, 4)], stock):
        assert_array_equal(obs, np.float32(theirs))
        assert reward == pytest.approx(
            0.8 * info["x_velocity"] + 0.6 * info["y_velocity"], abs=1e-6
        )


def test_humanoid_is_gymnasiums_with_its_constant_zeros():
    stock, zeros = gymnasium.make("Humanoid-v5").unwrapped, np.r_[45:55, 185:191, 269:275, 292:298]
    contact = 0
    for obs, reward, theirs, info, u in paired_steps("humanoid-dir", [np.pi / 2], stock, 0.4):
        assert_array_equal(np.delete(obs, zeros), np.float32(theirs))
        assert not obs[zeros].any()
        wanted = 1.25 * info["y_velocity"] - 0.1 * u @ u + info["reward_contact"] + 1
        assert reward == pytest.approx(wanted, abs=1e-6)
        contact += info["reward_contact"]
    assert contact < -0.01


@pytest.mark.parametrize(
    ("name", "base", "scale", "speed"),
    [("ant-dir-pearl", "Ant-v5", 1, 1), ("humanoid-dir-pearl", "Humanoid-v5", 0.4, 1.25)],
)
def test_pearl_families_have_gymnasiums_bonus_costs_and_falls(name, base, scale, speed):
    data, stock = random_data(name, [0, 1, 2]), gymnasium.make(base).unwrapped
    assert data.terminated.any()
    for index, (angle,) in enumerate(data.meta.tasks):
        episode = data.episodes(np.array(index))
        stock.reset(seed=int(data.seeds[index]))
        for t in range(episode.lengths):
            _, _, fell, _, info = stock.step(scale * episode.actions[t].astype(float))
            along = info["x_velocity"] * np.cos(angle) + info["y_velocity"] * np.sin(angle)
            bonus = stock._healthy_reward  # PEARL pays it at the step of a fall too
            wanted = speed * along + bonus + info["reward_ctrl"] + info["reward_contact"]
            assert episode.rewards[t] == pytest.approx(wanted, abs=1e-5)
            assert fell == (episode.terminated and t == episode.lengths - 1)


def test_tasks_are_ordered_by_their_parameter():
    def key(name, tasks):
        return names.family(name).order(np.array(tasks, float))

    assert key("cheetah-vel", [[2], [1]]).tolist() == [2, 1]
    assert_allclose(key("point-robot", [[-1, 0], [1, 0], [0, 1]]), [np.pi, 0, np.pi / 2])
    assert key("walker-param", [np.arange(32)]) == [28]  # its 8 masses
    assert key("cheetah-dir", [[1], [-1]]) is key("reach", np.zeros((2, 6))) is None


@pytest.mark.parametrize(
    ("name", "base", "xml", "arrays", "bonus"),
    [
        ("hopper-param", "Hopper-v5", "hopper.xml", "body_inertia dof_damping", 0),
        ("walker-param", "Walker2d-v5", "walker2d.xml", "", 1),
    ],
)
def test_randomised_robots_are_gymnasiums_at_the_usual_values(name, base, xml, arrays, bonus):
    stock = gymnasium.make(base, xml_file=xml).unwrapped
    stock.model.opt.timestep = 0.004
    arrays = ["body_mass", *arrays.split(), "geom_friction"]
    usual = np.concatenate([getattr(stock.model, array).ravel() for array in arrays])
    for obs, reward, _, info, u in paired_steps(name, usual, stock):
        assert_allclose(obs, stock.state_vector(), rtol=1e-5, atol=1e-6)
        assert reward == pytest.approx(info["x_velocity"] + bonus - 0.001 * u @ u, abs=1e-5)

    family = names.family(name)
    assert family.task_size == {"hopper-param": 41, "walker-param": 32}[name]
    ratios = family.tasks(500, seed=0)[:, usual > 0] / usual[usual > 0]
    limits = np.full(len(usual), 1.5**3)
    if "dof_damping" in arrays:
        limits[20:26] = 1.3**3
    assert_allclose(ratios.max(0), limits[usual > 0], rtol=0.05)
    assert_allclose(ratios.min(0), 1 / limits[usual > 0], rtol=0.05)

    push = np.full((2, family.spec.act), 0.3)
    run = rollout(family.make(family.tasks(2, 0)), family.spec, lambda *_: push, np.array([5, 5]))
    assert_array_equal(*run.episodes.obs[:, 0])
    assert np.abs(np.subtract(*run.episodes.obs[:, 10])).max() > 0.01


def test_walker_ends_at_its_first_fall_whatever_its_neighbours_do():
    data = random_data("walker-param", [0, 1, 2, 3])
    assert len(set(data.lengths)) > 1 and data.terminated.all()
    for index, length in enumerate(data.lengths):
        heights = data.episodes(np.array(index)).obs[: length + 1, 1]
        assert heights[-1] <= 0.5 < heights[:-1].min()
    assert_array_equal(random_data("walker-param", [2]).obs, data.subset([2]).obs)


@pytest.mark.parametrize("tasks", [[], [[]], [1.0], [[1, 2]], [[1], [1, 2]], [["a"]], [[np.inf]]])
def test_bad_tasks_are_refused(tasks):
    with pytest.raises(OmrlError, match="vectors of 1 finite"):
        TaskEnv("cheetah-vel", tasks)


def test_impossible_physics_is_refused():
    with pytest.raises(OmrlError, match="without mass"):
        TaskEnv("hopper-param", np.zeros((1, 41)))


@given(st.integers(-3, 5) | st.floats() | st.text(max_size=2))
def test_a_task_number_is_in_range_or_refused(task):
    env = TaskEnv("point-robot", [[0, 1], [1, 0]])
    if isinstance(task, int) and task in (0, 1):
        env.reset(options={"task": task})
        assert env.step([1, 0])[1] == pytest.approx([-np.hypot(0.1, 1), -0.9][task])
    else:
        with pytest.raises(OmrlError, match="0 to 1"):
            env.reset(options={"task": task})


@pytest.mark.parametrize("action", [[np.nan] * 6, [0.0] * 5])
def test_bad_actions_never_reach_the_simulator(action):
    env = TaskEnv("cheetah-vel")
    env.reset()
    with pytest.raises(OmrlError, match="6 finite numbers"):
        env.step(action)
