import csv
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from pickle import loads

import metaworld
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from metaworld.policies import ENV_POLICY_MAP
from metaworld.utils import reward_utils
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation
from stock_metaworld import batch_episodes, stock_env, stock_episode

from omrl_core import names
from omrl_core.collect.base import Order
from omrl_core.collect.scripted import scripted, scripted_round
from omrl_core.envs import sawyer_maths
from omrl_core.envs.gym import TaskEnv, spaces
from omrl_core.envs.metaworld_names import GOALS
from omrl_core.errors import OmrlError

# Noise-free episodes on tasks 0 and 1 of seed 0, in stock metaworld 3.1.2 on mujoco 3.17.0.
with Path(__file__).with_name("scripted_experts.csv").open() as file:
    PINNED = {name: list(map(int, row)) for name, *row in list(csv.reader(file))[1:]}


def order_for(name, ids, episodes=1, **more):
    family = names.family(name)
    return Order(family, family.tasks(max(ids) + 1, seed=0)[ids], ids, 0, episodes, **more)


@pytest.mark.filterwarnings("ignore:Constant.s. may be too high")
@pytest.mark.parametrize("name", GOALS)
def test_family_matches_stock_and_its_expert_still_works(name):
    """One test, since each part needs the same slow simulation."""
    order, stock = order_for(name, [0, 1]), stock_env(name)
    expert = scripted_round(order, noise=0, episode=0)
    assert_allclose(expert.episodes.returns, PINNED[name][:2], rtol=0.1)
    assert expert.success.tolist() == PINNED[name][2:]
    assert all(map(spaces(order.family)[0].contains, expert.episodes.obs[:, ::50].reshape(-1, 39)))
    assert not expert.episodes.obs[..., -3:].any()

    # The expert finishes its job, then the arm flails. The environment is now a used one.
    flailing = np.random.default_rng(0).uniform(-1, 1, (2, 40, 4)).astype(np.float32)
    actions = np.concatenate([expert.episodes.actions[:, :130], flailing], 1)
    ours = batch_episodes(order.env, actions)
    assert_array_equal(ours[0][:, :131], expert.episodes.obs[:, :131])
    for found, wanted in zip(ours, stock_episode(stock, order.tasks[1], actions[1]), strict=True):
        assert_array_equal(found[1], wanted)

    script, shown = ENV_POLICY_MAP[f"{name}-v3"](), order.env.reveal(ours[0].astype(float))
    wanted = [script.get_action(obs).clip(-1, 1) for obs in shown[1, :130]]
    assert_array_equal(actions[1, :130], wanted)
    assert_allclose(shown[1, 0, -3:], stock._target_pos)

    stock._freeze_rand_vec, stock.seeded_rand_vec = False, True
    stock.np_random = np.random.RandomState(0)
    for task in order.tasks:
        stock.reset()
        assert_array_equal(task, stock._last_rand_vec)


def test_the_names_are_those_of_ml1():
    assert {f"{name}-v3" for name in GOALS} == set(metaworld.ML1.ENV_NAMES)


def test_tasks_are_the_training_tasks_of_ml1():
    wanted = [loads(task.data)["rand_vec"] for task in metaworld.ML1("push-v3", 7).train_tasks]
    assert_array_equal(names.family("push").tasks(50, seed=7), wanted)


def test_tasks_ignore_the_global_generator_and_the_process():
    family = names.family("push")
    np.random.seed(1)
    before = np.random.get_state()[1:3]
    tasks = family.tasks(50, seed=0)
    assert_array_equal(np.random.get_state()[1], before[0])
    assert np.random.get_state()[2] == before[1]
    assert len(np.unique(np.vstack([tasks, family.tasks(50, seed=1)]), axis=0)) == 100

    code = "from omrl_core import names; print(names.family('push').tasks(50, 0).tolist())"
    other = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert other.stdout.strip() == str(tasks.tolist())


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ([0, 0.7, 0.02, 0, 0.8, 0.02], "too near its goal"),
        ([0, 0.6, 0.02, 5, 0.9, 0.02], "out of range"),
        ([0, 0.6, 0.02], "6 finite numbers"),
        ([0, 0.6, 0.02, 0, np.nan, 0.02], "6 finite numbers"),
    ],
)
def test_bad_task_vectors_are_refused(task, message):
    with pytest.raises(OmrlError, match=message):
        names.family("push").make(np.array([task]))


def test_stock_modules_are_not_patched():
    names.family("push").tasks(1, seed=0)
    module = metaworld.envs.sawyer_push_v3
    assert (module.np, module.Rotation, module.reward_utils) == (np, Rotation, reward_utils)
    assert module.SawyerPushEnvV3.__bases__ == (metaworld.SawyerXYZEnv,)
    assert reward_utils.tolerance.__module__ == reward_utils.__name__


def test_an_object_that_falls_off_the_table_lands_as_in_stock():
    family, stock = names.family("push"), stock_env("push")
    tasks, still = family.tasks(1, seed=0), np.zeros((1, 4), np.float32)
    env = family.make(tasks)
    env.reset([0])
    stock_episode(stock, tasks[0], still)
    env.step(still)
    for one in (stock, env.arms[0]):
        one._set_obj_xyz(np.array([0, 1.5, 0.0]))
    for _ in range(80):
        ours, theirs = env.step(still).obs[0], stock.step(still[0])[0]
    assert_array_equal(ours, theirs.astype(np.float32))
    assert -0.92 < ours[6] < -0.85


def test_scripted_data_ignores_sharding_and_replays_in_gymnasium():
    together = scripted(order_for("reach", [0, 1], episodes=2))["expert"]
    alone = scripted(order_for("reach", [1], episodes=2))["expert"]
    for name, array in alone.arrays().items():
        assert_array_equal(array, together.subset([1]).arrays()[name])
    measured = {"action_noise": pytest.approx(0.1, abs=0.005)}  # in each part's own episodes
    assert alone.meta.provenance == together.meta.provenance | measured
    assert not np.array_equal(alone.actions[:500], alone.actions[500:])
    assert 0.08 < alone.actions[:, 3].std() < 0.12  # the script leaves the gripper at 0

    env = TaskEnv("reach", together.meta.tasks, task=1)
    env.reset()
    _, rewards, terminated, truncated, infos = zip(*map(env.step, alone.actions[500:]), strict=True)
    assert_array_equal(rewards, alone.rewards[500:])
    assert not any(terminated) and truncated == (False,) * 499 + (True,)
    assert infos[-1] == {"success": True}


def test_scripted_medium_data_is_halfway_from_random_to_expert():
    order = order_for("reach", [0], episodes=10)
    medium = scripted(replace(order, quality="medium"))["medium"].returns.mean()
    random, expert = 570, PINNED["reach"][0]
    assert 0.35 < (medium - random) / (expert - random) < 0.65


def test_a_failing_expert_is_named():
    warnings = []
    scripted(order_for("assembly", [1], warn=warnings.append), noise=100)
    assert warnings == ["assembly: the expert of task 1 succeeds in 0 of 1 episodes."]


def test_other_families_have_no_script():
    with pytest.raises(OmrlError, match="no scripted expert"):
        scripted(order_for("point-robot", [0]))


def test_score_is_the_share_of_the_expert_return():
    assert names.family("reach").score(np.array([1000.0]), expert=4000, random=500) == 0.25


numbers = st.floats(-2, 2).map(lambda x: round(x, 9))


@given(numbers, numbers, numbers, numbers, st.sampled_from(["long_tail", "gaussian", "linear"]))
def test_tolerance_returns_the_stock_bits(x, a, b, margin, sigmoid):
    arguments = x, (min(a, b), max(a, b)), abs(margin), sigmoid
    assert sawyer_maths.tolerance(*arguments) == reward_utils.tolerance(*arguments)


def test_quaternions_and_lengths_are_the_library_bits():
    for matrix in Rotation.random(200, rng=0).as_matrix():
        found = sawyer_maths.Rotation.from_matrix(matrix).as_quat()
        assert_array_equal(found, Rotation.from_matrix(matrix).as_quat())
        assert sawyer_maths.norm(matrix[:, 0] * 3) == np.linalg.norm(matrix[:, 0] * 3)
