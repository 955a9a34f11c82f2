"""recall's search within episodes, on tasks unlike any that it was trained on."""

from dataclasses import replace

import numpy as np
import pytest
from learner_cases import TOY
from pytest import approx
from timing import noise

from omrl_core.adapt.trial import Trial
from omrl_core.envs.base import Step
from omrl_core.learners.train import train
from omrl_core.methods.recall.ascent import Ascent
from omrl_core.methods.recall.rule import recall
from omrl_core.methods.recall.search import BACK, EARLIEST, LATEST, return_points
from omrl_core.presets import recipes
from omrl_core.types import Spec

SPEC = Spec(obs=3, act=2, horizon=80)
MOVES = np.array([[0, 0, -0.05], [0.02, 0, 0]], "f4")  # of each action, on the state


class Hill:
    """The reward peaks at each task's goal, and is tiny at the start."""

    def __init__(self, goals):
        self.goals = goals

    def reset(self, seeds):
        self.obs = np.zeros((len(self.goals), 3), "f4")
        return self.obs

    def step(self, actions):
        self.obs = self.obs + actions @ MOVES
        reward = np.exp(-6 * np.linalg.norm(self.obs - self.goals, axis=1))
        return Step(self.obs, reward, np.zeros(len(reward), bool))


@pytest.fixture(scope="module")
def agent():
    """Trained on actions of up to ±1 and rewards that mean nothing."""
    data, rng = noise("toy", SPEC, [[k] for k in range(4)], 3), np.random.default_rng(0)
    actions = rng.uniform(-1, 1, (12, 80, 2)).astype("f4")
    path = np.pad((actions @ MOVES).cumsum(1), ((0, 0), (1, 0), (0, 0)))
    rewards = rng.uniform(0, 1, 12 * 80).astype("f4")
    data = replace(data, obs=path.reshape(-1, 3), actions=actions.reshape(-1, 2), rewards=rewards)
    recipe = recipes.learner("recall", TOY, {"model_steps": 5, "steps": 5})
    return train(data, recipe, [0], "cpu")[0].checkpoint.agent


def searched(agent, episodes=9, **options):
    goals = np.random.default_rng(1).choice([-1, 1], (12, 3)) * [0.4, 0, 0.8]
    trial = Trial(agent, Hill(goals), goals, "online", episodes, seed=0)
    outcome = trial.finish(recall(agent, trial, patience=8, **options))
    return np.stack([run.episodes.rewards for run in outcome.rollouts], 1)


def test_motion_is_the_action_that_caused_it_whatever_the_units(agent):
    actions = np.array([[1, 0], [-0.5, 0.25]], "f4")
    assert agent.motion(np.ones((2, 3)), 1 + actions @ MOVES) == approx(actions, abs=0.03)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e4])
def test_an_ascent_finds_the_gradient_at_any_scale_and_follows_it_when_it_turns(scale):
    rng = np.random.default_rng(0)
    ascent = Ascent(20, 3, rng)
    for _ in range(2):
        g, h = rng.normal(size=(2, 20, 3))
        for motion, change in rng.normal(size=(60, 2, 20, 3)):
            ascent.observe(motion, change, scale * (g * motion + h * change).sum(1))
        cosines = (ascent.gradient() * (g + h)).sum(1) / np.linalg.norm(g + h, axis=1)
        assert np.median(cosines) > 0.98


def test_a_search_returns_to_the_soonest_step_that_is_high_enough():
    rng = np.random.default_rng(0)
    rewards = rng.normal(0.1, 1, (300, 4, 50)).cumsum(2)
    for own, episode, step in zip(rewards, *return_points(rewards, rng), strict=True):
        first, early = own[:, 0].max(), own[:, : int(EARLIEST * 50)].max()
        assert step <= LATEST * 50 and (own[:, :step] < own[episode, step]).all()
        assert own[episode, step] - first >= (1 - BACK) * (early - first)


def test_the_search_reaches_goals_that_no_skill_does_and_repeats_its_best_episode(agent):
    rewards = searched(agent)
    worth = rewards.max(2) + 0.1 * rewards.mean(2)
    assert np.array_equal(rewards[:, -1], rewards[np.arange(12), worth[:, :-1].argmax(1)])
    assert np.median(rewards[:, -1].max(1)) > 0.8
    assert np.median(searched(agent, climb_period=0)[:, -1].max(1)) < 0.1


@pytest.mark.parametrize("episodes", [1, 2])
def test_the_search_keeps_to_the_smallest_budgets(agent, episodes):
    assert searched(agent, episodes).shape[1] == episodes
