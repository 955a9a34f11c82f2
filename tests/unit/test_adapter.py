"""Gymnasium environments as task families."""

import copy

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from omrl_core import api, names
from omrl_core.collect.base import Order
from omrl_core.collect.orders import collection
from omrl_core.collect.uniform import uniform_round
from omrl_core.envs.adapter import GymFamily
from omrl_core.errors import OmrlError
from omrl_core.presets.tags import Tags
from omrl_core.types import Spec

PENDULUM = "lab.pendulum:Pendulum"


class Counter(gymnasium.Env):
    """Shows its last action, and ends at the step that is its task."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    observation_space = Box(-np.inf, np.inf, (1, 2))
    action_space = Box(np.float32([[0, -10]]), np.float32([[1, 30]]))
    truncates = False

    def __init__(self, last, render_mode=None, **changes):
        vars(self).update(last=last, render_mode=render_mode, **changes)

    def reset(self, *, seed=None, options=None):
        self.steps, self.start = 0, seed
        return np.zeros((1, 2)), {}

    def step(self, action):
        assert self.steps < self.last and action in self.action_space
        self.steps += 1
        ended = self.steps == self.last
        return action, 1.0, ended and not self.truncates, ended, {"is_success": ended}

    def render(self):
        return np.full((2, 2, 3), self.start + self.steps) if self.render_mode else None


def counting(horizon=4, **changes):
    class Counting(GymFamily):
        def tasks(self, n, seed):
            return np.arange(2.0, 2 + n)[:, None]

        def env(self, task, **kwargs):
            return Counter(task[0], **kwargs, **changes)

    Counting.horizon = horizon
    return Counting("counting")


def random_round(family, count):
    return uniform_round(Order(family, family.tasks(count, 0), range(count), 0, 1), "test", 0)


def test_pendulum_is_gymnasiums():
    family = names.family(PENDULUM)
    assert family.spec == Spec(obs=3, act=1, horizon=200)
    run = random_round(family, 2)
    assert not run.episodes.terminated.any() and run.success is None
    for row, (g,) in enumerate(family.tasks(2, 0)):
        stock, episode = gymnasium.make("Pendulum-v1", g=g), run.episodes[row]
        first, _ = stock.reset(seed=int(run.seeds[row]))
        obs, rewards, *_ = zip(*map(stock.step, 2 * episode.actions), strict=True)
        assert_array_equal(episode.obs, [first, *obs])
        assert_array_equal(episode.rewards, np.float32(rewards))


@given(st.floats(-1, 1, width=32), st.floats(-1, 1, width=32))
def test_each_action_is_rescaled_to_its_own_range(first, second):
    env = counting().make([[3]])
    env.reset(np.zeros(1, int))
    shown = env.step(np.float32([[first, second]])).obs
    assert_allclose(shown, [[(first + 1) / 2, 10 + 20 * second]], atol=1e-5)


def test_endings_are_terminations_but_the_horizon_is_not():
    run = random_round(counting(), 4)
    assert run.episodes.lengths.tolist() == run.episodes.returns.tolist() == [2, 3, 4, 4]
    assert run.episodes.terminated.tolist() == run.success.tolist() == [True, True, True, False]


def test_a_picture_shows_the_present_step_of_the_chosen_task():
    env, shown = counting().make([[1], [9]]), []
    for seeds in ([10, 20], [30, 40]):
        env.reset(np.array(seeds))
        for steps in (0, 1, 2):
            for _ in range(steps):
                env.step(np.zeros((2, 2)))
            shown.append([env.render(index)[0, 0, 0] for index in (0, 1)])
    assert shown == [[10, 20], [11, 21], [11, 23], [30, 40], [31, 41], [31, 43]]
    assert env.render(0).dtype == np.uint8


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"horizon": None}, "Set `horizon`"),
        ({"horizon": 2.5}, "horizon: 2.5 is not valid"),
        ({"action_space": Discrete(2)}, "continuous"),
        ({"action_space": Box(0, 3, (2,), int)}, "continuous"),
        ({"action_space": Box(-np.inf, np.inf, (2,))}, "no bounds"),
        ({"observation_space": Dict(a=Discrete(2))}, "FlattenObservation"),
        ({"truncates": True}, "cut an episode short at step 2 of 4"),
    ],
)
def test_unfit_environments_are_refused(changes, message):
    with pytest.raises(OmrlError, match=message):
        random_round(counting(**changes), 2)


def test_slips_in_the_class_are_named():
    def variant(**changes):
        return type("Variant", (type(names.family(PENDULUM)),), changes)("variant")

    with pytest.raises(OmrlError, match="one row per task"):
        random_round(variant(tasks=lambda self, n, seed: np.ones(n)), 2)
    with pytest.raises(OmrlError, match="must return a Gymnasium environment"):
        random_round(variant(env=lambda self, task: None), 2)
    with pytest.raises(OmrlError, match="stops after 200 steps"):
        random_round(variant(horizon=300), 2)
    with pytest.raises(OmrlError, match="cannot be copied"):
        copy.deepcopy(variant().make([[9]]))
    env = variant(env=lambda self, task: gymnasium.make("Pendulum-v1")).make([[9]])
    env.reset(np.zeros(1, int))
    with pytest.raises(OmrlError, match="pass on"):
        env.render(0)


def test_default_sac_follows_the_horizon():
    def settings(horizon, smoke=False, **changes):
        found = collection(Tags.of(counting(horizon), "expert", "fast", "gcc", smoke), changes)
        return found["collector"]["options"] | found

    assert [settings(h)["discount"] for h in (20, 40, 200, 1000)] == [0.7, 0.9, 0.98, 0.99]
    assert [h * settings(h)["iterations"] for h in (40, 200, 1000)] == [12_000] * 3
    assert [settings(h)["tasks"] for h in (20, 200)] == [100, 40]
    assert settings(200, sac={"discount": 0.5})["discount"] == 0.5
    assert settings(200, smoke=True)["iterations"] == 2


@pytest.mark.slow
def test_default_sac_swings_the_pendulum_up():
    data = api.collect(PENDULUM, task_seed=101, tasks=2, episodes=4, sac={"checkpoints": 1})
    assert data.task_returns.min() > -400 and max(data.meta.random_returns) < -800
