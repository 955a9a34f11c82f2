"""The parts of gcc-plus, against values worked out another way."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from toys import FAST, array, forward, point_data, toy_learner

from omrl_core import api
from omrl_core.errors import OmrlError
from omrl_core.learners.train import build
from omrl_core.methods.gcc_plus.agent import RunningBestPlace, best_place
from omrl_core.methods.gcc_plus.goal_space import GoalSpace
from omrl_core.methods.gcc_plus.learner import PENALTIES, ridge
from omrl_core.presets import recipes
from omrl_core.types import Context, Episodes

RNG = np.random.default_rng


@pytest.fixture(scope="module")
def checkpoint():
    return api.train(point_data()[0], "gcc-plus", steps=2, device="cpu")[0]


def test_a_goal_is_the_mean_of_the_best_rewarded_states_and_their_ties():
    obs = np.arange(10.0)[:, None]
    assert best_place(obs, np.array([0, 1, 2, 3, 4, 5, 6, 9, 8, 7]), 0.1).tolist() == [7.5]
    assert best_place(obs, np.array([0, 5, 5, 5, 5, 5, 1, 1, 1, 1]), 0.1).tolist() == [3]


def test_ridge_picks_each_outputs_penalty_by_really_leaving_rows_out():
    x = RNG(0).normal(size=(12, 3))
    y = np.column_stack(
        [x @ [1, -2, 0] + 5, RNG(1).normal(size=12), 2 * x[:, 2] + RNG(2).normal(size=12)]
    )

    def fitted(x, y, penalty):
        centred = x - x.mean(0)
        slope = np.linalg.solve(centred.T @ centred + penalty * np.eye(3), centred.T @ y)
        return slope, y.mean() - x.mean(0) @ slope

    def error(y, penalty):
        fits = [fitted(np.delete(x, i, 0), np.delete(y, i), penalty) for i in range(12)]
        return sum((y[i] - x[i] @ slope - bias) ** 2 for i, (slope, bias) in enumerate(fits))

    best = [min(PENALTIES.tolist(), key=lambda p, one=one: error(one, p)) for one in y.T]
    expected = np.column_stack([fitted(x, one, p)[0] for one, p in zip(y.T, best, strict=True)])
    assert len(set(best)) == 3
    assert array(ridge(torch.tensor(x), torch.tensor(y))) == pytest.approx(expected, abs=1e-5)


def test_the_loss_is_hubers_on_states_joined_to_their_way_to_the_goal():
    learner = toy_learner("gcc-plus")
    learner.rng.restart("same")
    batch = learner.draw_batch()
    learner.rng.restart("same")
    obs, goals = array(batch.obs)[1], array(learner.goals)
    gaps = np.abs((obs[0, :, :2] + obs[0, :, 2:])[:, None] - goals).max(-1).min(1)
    assert gaps == pytest.approx(0, abs=1e-5)
    error = np.abs(
        np.tanh(forward(learner.agent.policy.net, 1, obs)[..., :2]) - array(batch.actions)[1]
    )
    assert (error < 0.1).any() and (error > 0.1).any()
    expected = np.where(error < 0.1, error**2 / 0.2, error - 0.05).mean()
    assert learner.update(0)["policy_loss"][1].item() == pytest.approx(expected, rel=1e-4)


@given(st.lists(st.integers(1, 500), min_size=1, max_size=3), st.floats(0.2, 8))
def test_skewed_draws_stay_in_range_and_follow_their_power(counts, power):
    learner = build(point_data()[0], recipes.learner("gcc-plus", FAST, {"batch": 3000}), [0])
    counts = torch.tensor(counts).repeat(3000)[None, :3000]
    drawn = learner.skewed(counts, power)
    assert ((drawn >= 0) & (drawn < counts)).all()
    expected = (1 / counts.double()).pow(1 / power).mean().item()
    assert (drawn == 0).double().mean().item() == pytest.approx(expected, abs=0.04)


def test_what_the_first_state_gives_away_is_no_part_of_z():
    """Each task starts at its goal's x, so only y is left to find."""
    data = point_data()[0]
    goals, obs = np.array(data.meta.tasks), data.obs.copy()
    obs[data.starts + np.arange(len(data.task)), 0] = goals[data.task, 0]
    data = replace(data, obs=obs)
    agent = api.train(data, "gcc-plus", steps=1, device="cpu")[0].agent
    spread = (agent.embeddings[0] * agent.normaliser.obs_std).std(0)
    assert spread[0] < 0.01 and spread[1] == pytest.approx(goals[:, 1].std(), abs=0.03)
    every = Context.of([data.episodes(np.arange(data.task_count) * 10 + i) for i in range(10)])
    torch.testing.assert_close(agent.infer(every, RNG(0)), agent.embeddings[0])


def test_random_starts_are_not_taken_for_signs_of_the_goal():
    """Their first episodes start at their goals by chance, and their others anywhere."""
    data = point_data()[0]
    starts, obs = data.starts + np.arange(len(data.task)), data.obs.copy()
    obs[starts] = RNG(0).normal(size=(len(starts), 2))
    obs[starts[::10]] = data.meta.tasks
    agent = api.train(replace(data, obs=obs), "gcc-plus", steps=1, device="cpu")[0].agent
    assert not agent.slope.any()


def test_the_policy_sees_all_of_each_task_s_elite_and_nothing_else():
    data = point_data(tasks=5, episodes=3, wandering=7)[0]
    learner = build(data, recipes.learner("gcc-plus", FAST, {"elite": 0.3, "batch": 3000}), [0])
    actions = data.actions.tolist()
    episode = {tuple(action): row // 20 for row, action in enumerate(actions)}
    drawn = learner.draw_batch().actions[0, 0].tolist()
    seen = {episode[tuple(action)] for action in drawn if max(map(abs, action)) < 1}
    assert seen == {10 * task + walker for task in range(4) for walker in (7, 8, 9)}


def walk(to, rewards):
    path = np.linspace([0, 0], to, 21, dtype=np.float32)
    return Episodes(
        path, np.zeros((20, 2)), rewards(path[1:]).astype(np.float32), np.array(20), False
    )


@pytest.mark.parametrize("shape", [np.negative, lambda d: np.exp(-3 * d), lambda d: 9 - d**2])
def test_failed_episodes_point_to_the_goal_whatever_the_rewards_shape(checkpoint, shape):
    agent, goal = checkpoint.agent, np.array([0.6, 0.8])
    space, ends = GoalSpace(agent), ([-0.6, 0.8], [1, 0], [0, 1])
    episodes = [walk(to, lambda path: shape(np.linalg.norm(path - goal, axis=1))) for to in ends]
    z, seen = space.draw(500, RNG(0)), list(map(space.subsample, episodes))
    best = agent.goal(z[space.agreement(z, seen, RNG(0)).argmax()], np.zeros(2))
    found = best * agent.normaliser.obs_std[0] + agent.normaliser.obs_mean[0]
    assert np.linalg.norm(array(found) - goal) < 0.15


def test_equal_rewards_favour_no_goal_and_the_search_moves_on(checkpoint):
    space = GoalSpace(checkpoint.agent)
    z, silent = space.draw(200, RNG(0)), walk([0, 1], lambda path: np.zeros(20))
    assert not space.agreement(z, [space.subsample(silent)], RNG(0)).any()
    first = space.likeliest(z, torch.ones(200), z[:0], 0.4)
    second = space.likeliest(z, torch.ones(200), first[None], 0.4)
    assert ((first - second) @ space.along).norm() > 0.4


@pytest.mark.parametrize("episodes", [1, 2, 3, 45])
@pytest.mark.slow
def test_the_scored_episode_repeats_the_best_try_within_any_budget(checkpoint, episodes):
    returns = api.evaluate(checkpoint, point_data()[1], "gcc-plus", episodes=episodes).returns
    assert returns.shape[1] == episodes and np.isfinite(returns).all()
    if episodes > 1:
        toured = episodes > 2
        assert returns[:, -1] == pytest.approx(returns[:, toured:-1].max(1))


def test_one_training_task_is_enough_to_run():
    train, test = point_data()
    (lonely,) = api.train(train.subset([0]), "gcc-plus", steps=2, device="cpu")
    assert np.isfinite(api.evaluate(lonely, test, "gcc-plus", episodes=4).returns).all()


def test_observations_too_large_to_regress_are_refused():
    data = point_data()[0].subset([0])
    with pytest.raises(OmrlError, match="up to 4,096 numbers, and these have 5,000"):
        api.train(replace(data, obs=np.tile(data.obs, 2500)), "gcc-plus")


@given(st.lists(st.integers(0, 9), min_size=1, max_size=40), st.sampled_from([0, 0.1, 0.5, 1]))
def test_the_running_best_place_is_that_of_all_steps_so_far(rewards, share):
    obs, running = RNG(0).normal(size=(len(rewards), 2)), RunningBestPlace(share)
    for step, reward in enumerate(rewards, 1):
        expected = best_place(obs[:step], np.array(rewards[:step]), share)
        assert np.allclose(running.add(obs[step - 1], reward), expected)
