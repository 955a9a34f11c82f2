"""Copying and drawing environments, and their time limit as other libraries read it."""

import copy
import os
import pickle
import subprocess
import sys
import textwrap

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_array_equal

from omrl_core import names
from omrl_core.envs import gym, gym_spec
from omrl_core.envs.point import PointRobot
from omrl_core.errors import OmrlError

clones = pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))], ids=["copy", "pickle"]
)


def rest(env, actions):
    """More of this episode, then the start of an unseeded one."""
    steps = [env.step(action) for action in actions]
    return np.hstack([*(np.hstack(step[:2]) for step in steps), env.reset()[0]])


@clones
@pytest.mark.parametrize("name", ["point-robot", "cheetah-vel", "hopper-param", "push"])
def test_a_copy_goes_on_as_its_original_does(name, clone):
    env, untouched = (gymnasium.make(f"omrl/{name}-v0", task=1) for _ in range(2))
    actions = np.random.default_rng(0).uniform(-1, 1, (8, *env.action_space.shape))
    env = clone(env)  # before its first reset
    for one in env, untouched:
        one.reset(seed=3)
        for action in actions[:4]:
            one.step(action)
    twin, expected = clone(env), rest(untouched, actions[4:])
    assert_array_equal(rest(twin, actions[4:]), expected)
    assert_array_equal(rest(env, actions[4:]), expected)


class Unseeded(PointRobot):
    def start(self, task, seeds):
        return np.random.default_rng().random((len(task), 2))


def test_an_episode_that_cannot_be_repeated_is_not_copied(monkeypatch):
    monkeypatch.setattr(names, "family", Unseeded)
    env = gym.TaskEnv("unseeded")
    env.reset(seed=0)
    with pytest.raises(OmrlError, match="cannot be copied in mid-episode"):
        copy.deepcopy(env)


@clones
@pytest.mark.parametrize("name", ["ant-dir", "reach"])
def test_a_batch_of_simulators_refuses_to_be_copied(name, clone):
    family = names.family(name)
    with pytest.raises(OmrlError, match="cannot be copied or pickled"):
        clone(family.make(family.tasks(1, seed=0)))


@clones
def test_a_batch_of_point_robots_is_copied(clone):
    env, step = names.family("point-robot").make([[0, 1]]), np.float32([[1, 0]])
    env.reset(np.zeros(1, int))
    env.step(step)
    moved = [one.step(step).obs[0, 0] for one in (clone(env), env)]
    assert moved == pytest.approx([0.2, 0.2])


def test_the_spec_states_the_horizon():
    assert gymnasium.make("omrl/point-robot-short-v0").spec.max_episode_steps == 10
    assert gymnasium.make("omrl/cheetah-vel-v0", render_mode=None).spec.max_episode_steps == 200
    spec = gym.env_spec("point-robot", [[0, 1]])
    kwargs = {"family": "point-robot", "tasks": [[0, 1]], "task": 0}
    assert spec == EnvSpec(spec.id, gym_spec.ENTRY_POINT, max_episode_steps=20, kwargs=kwargs)


@pytest.mark.filterwarnings("ignore:.*infinity")
def test_a_family_with_no_picture_says_so():
    check_env(gymnasium.make("omrl/point-robot-v0").unwrapped)
    env = gymnasium.make("omrl/point-robot-v0", render_mode="rgb_array")
    env.reset()
    with pytest.raises(OmrlError, match="cannot be drawn"):
        env.render()


def run(code, **variables):
    """MuJoCo picks its graphics library as it is imported, so each choice needs a process."""
    script = "import gymnasium, numpy as np, omrl_core.envs.gym\nfrom omrl_core import names\n"
    command = [sys.executable, "-c", script + textwrap.dedent(code)]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.slow
@pytest.mark.needs("osmesa")
def test_each_task_is_drawn():
    code = """
        for name in "push", "hopper-param":
            family = names.family(name)
            env = family.make(family.tasks(2, seed=0))
            env.reset(np.array([0, 1]))
            first, second = env.render(0), env.render(1)
            spec = omrl_core.envs.gym.env_spec(name, family.tasks(2, seed=0))
            single = gymnasium.make(spec, task=1, render_mode="rgb_array")
            single.reset(seed=1)
            same = np.array_equal(single.render(), second)
            single.close()
            print(first.shape, first.dtype, first.std() > 20, (first != second).any(), same)
    """
    assert run(code) == "(480, 480, 3) uint8 True True True\n" * 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "variables"),
    [
        ("ant-dir", {"MUJOCO_GL": "disable"}),
        ("reach", {"MUJOCO_GL": "osmesa", "PYOPENGL_PLATFORM": "egl"}),  # fails on any machine
        ("hopper-param", {"MUJOCO_GL": "nonsense"}),
    ],
)
def test_without_graphics_only_drawing_fails(name, variables):
    code = f"""
        env = gymnasium.make("omrl/{name}-v0", render_mode="rgb_array")
        env.reset()
        env.step(env.action_space.sample())
        try:
            env.render()
        except omrl_core.errors.OmrlError as error:
            print(error)
    """
    assert run(code, **variables).endswith("set MUJOCO_GL=osmesa.\n")


@pytest.mark.parametrize(("python", "old", "message"), [
    ("echo Python 3.13.1", False, "needs Python 3.14"),
    ("echo Python 3.15.0", False, "needs Python 3.14"),
    ("no-such-python", False, "needs Python 3.14"),
    (sys.executable, True, ".venv is not of Python 3.14"),
])  # fmt: skip
def test_make_refuses_a_python_that_the_lock_cannot_serve(python, old, message, tmp_path, request):
    for name in "requirements.lock", "pyproject.toml", ".python-version", "Makefile":
        (tmp_path / name).write_bytes((request.config.rootpath / name).read_bytes())
    if old:
        (tmp_path / ".venv/lib/python3.11").mkdir(parents=True)
    command = ["make", "install", f"PYTHON={python}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode and message in done.stderr and not (tmp_path / ".venv/bin").exists()
