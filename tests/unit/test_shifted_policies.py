"""Shifted contexts in closed loop, from policies whose actions can be worked out by hand."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from workspaces import STAGES, Workspace

from omrl_core import api, names
from omrl_core.collect import rerun
from omrl_core.collect.base import Order
from omrl_core.collect.behaviour import Behaviour
from omrl_core.collect.stored import stored
from omrl_core.data import minari_io
from omrl_core.envs.rollout import rollout
from omrl_core.errors import OmrlError

CHEETAH = names.family("cheetah-dir")


def write(path, inputs, first, last, biases):
    """Checkpoint i gives x @ first @ last + biases[i], as a large offset keeps its ReLUs open."""
    width = first.shape[1]
    shared = {"centre": np.zeros(inputs), "spread": np.ones(inputs), "weight0": first}
    shared |= {"bias0": np.full(width, 100.0), "weight1": np.eye(width), "bias1": np.zeros(width)}
    own = [{"weight2": last, "bias2": bias - 100 * last.sum(0)} for bias in biases]
    Behaviour([shared | one for one in own], {}).write(path)
    return str(path)


def reflex(path, level):
    """Checkpoint i acts tanh(level * (i + 1) + sign / 4 - joint angle), with noise of e^-5."""
    first = np.zeros((18, 6))
    first[2:8], first[17] = -np.eye(6), 0.25
    biases = [np.repeat([level * (i + 1), -9], 6) for i in range(18)]
    return write(path, 18, first, np.eye(6, 12), biases)


@pytest.fixture
def policies(tmp_path):
    return [reflex(tmp_path / "up", 0.03), reflex(tmp_path / "down", -0.03)]


def collected(policies, signs, ids, quality="expert", episodes=1, **more):
    tasks = np.array(signs, float)[:, None]
    order = Order(CHEETAH, tasks, ids, 150, episodes, warn=print, quality=quality, **more)
    data = stored(order, policies=policies, probe_episodes=1)[quality]
    return replace(data, meta=replace(data.meta, environment="cheetah-dir"))


def offsets(episodes):
    """What a reflex added to each step's joint angles."""
    return np.arctanh(episodes.actions) + episodes.obs[:, :-1, 2:8]


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    policy = reflex(tmp_path_factory.mktemp("own") / "up", 0.03)
    data = collected([policy], [1, -1, 1, -1], [0, 1, 2, 3])
    return api.train(data, "focal", steps=1, device="cpu")[0]


def context(checkpoint, test, train, **options):
    outcome = api.evaluate(checkpoint, test, "shifted", train=train, **options)
    assert len(outcome.rollouts) == 2
    return outcome.rollouts[0].episodes, outcome.closed_loop


@pytest.mark.parametrize(("data_seed", "level"), [(0, -0.54), (1, 0.54)])
def test_the_training_tasks_agent_reacts_to_the_test_episode(
    checkpoint, policies, data_seed, level
):
    train = collected(policies, [-1], [3], data_seed=data_seed)
    test = collected(policies, [1, -1], [4, 6], data_seed=data_seed)
    episodes, closed = context(checkpoint, test, train, stored_policies=policies)
    noise = offsets(episodes) - (level - 0.25)  # task 3's agent and sign, in both test tasks
    assert closed and abs(noise.mean()) < 1e-3
    assert noise.std() == pytest.approx(np.exp(-5), rel=0.1)
    speeds = np.diff(episodes.obs[:, [0, -1], 17])[:, 0] / 0.05
    costs = 0.05 * np.square(episodes.actions).sum((1, 2))
    assert_allclose(episodes.returns + costs, speeds * [1, -1], atol=0.1)


def test_other_data_and_the_option_repeat_recorded_actions(checkpoint, policies):
    data = collected(policies, [1], [4])
    other = replace(data, meta=replace(data.meta, provenance={"collector": "sac"}))
    for train, options in (other, {}), (data, {"open_loop": True}):
        episodes, closed = context(checkpoint, data, train, **options)
        assert not closed
        assert_array_equal(episodes.actions[0], data.actions)


@pytest.mark.parametrize("quality", ["mixed", "medium"])
def test_the_checkpoint_is_the_one_that_made_the_drawn_episode(policies, quality):
    data = collected(policies, [1, -1], [0, 1], quality, 3)
    drawn = np.array([4, 0, 5, 2, 1])
    wanted = offsets(data.episodes(drawn)).mean((1, 2))
    if quality == "mixed":  # checkpoints 1, 9 and 18
        assert_allclose(wanted, [-0.52, 0.28, -0.79, 0.79, 0.52], atol=1e-3)
    else:
        assert abs(wanted).min() < 0.7  # not only final checkpoints
    act = rerun.behaviours(data, CHEETAH, policies)(drawn, np.random.default_rng(0))
    run = rollout(CHEETAH.make(np.ones((5, 1))), CHEETAH.spec, act, np.arange(5))
    assert_allclose(offsets(run.episodes).mean((1, 2)), wanted, atol=2e-3)


@pytest.mark.parametrize("name", ["ant-dir-pearl", "humanoid-dir-pearl"])
def test_from_its_own_start_and_noise_a_policy_keeps_its_heading_and_its_fall(name, tmp_path):
    family, rng, tasks = names.family(name), np.random.default_rng(0), np.array([[2.0], [4.0]])
    inputs, outputs = family.view(tasks).size, 2 * family.spec.act
    parts = rng.normal(0, 0.1, (inputs, 4)), rng.normal(0, 0.3, (4, outputs))
    named = [write(tmp_path / "own", inputs, *parts, 1 + rng.normal(size=(18, outputs)))]
    order = Order(family, tasks, [0, 1], 150, 1, warn=print)
    data = stored(order, policies=named)["expert"]
    same_noise = SimpleNamespace(normal=lambda size: order.normal("expert", 0))
    act = rerun.behaviours(data, family, named)(np.arange(2), same_noise)
    again = rollout(family.make(tasks + 2), family.spec, act, data.seeds).episodes
    recorded = data.episodes(np.arange(2))
    assert_array_equal(again.obs, recorded.obs)
    assert_array_equal(again.terminated, recorded.terminated)
    assert recorded.terminated.all() == (name == "humanoid-dir-pearl")
    assert not np.allclose(again.rewards, recorded.rewards)


def test_a_missing_or_changed_policy_is_an_error(checkpoint, policies, tmp_path):
    data = collected(policies, [1], [4])
    for named in [], policies[:1]:
        with pytest.raises(OmrlError, match=r"missing or has changed.*stored_policies=.*open_loop"):
            context(checkpoint, data, data, stored_policies=named)
    reflex(tmp_path / "down", -0.04)
    with pytest.raises(OmrlError, match=r"policy 'down'.*missing or has changed"):
        context(checkpoint, data, data, stored_policies=policies)


def test_a_dataset_names_no_file_to_read_and_must_fit_its_policies(policies):
    data = collected(policies, [1], [4])
    by_path = [one | {"name": policies[0]} for one in data.meta.provenance["policies"][:1]]
    for named, change, message in [
        ([], {"policies": by_path}, "missing or has changed"),
        (policies, {"policies": policies}, "does not list its stored policies"),
        (policies, {"task_seed": "x"}, "does not state its seeds"),
        (policies, {"policies": data.meta.provenance["policies"][1:]}, "policies did not make"),
    ]:
        told = replace(data, meta=replace(data.meta, provenance=data.meta.provenance | change))
        with pytest.raises(OmrlError, match=message):
            rerun.behaviours(told, CHEETAH, named)(np.array([0]), np.random.default_rng(0))


@pytest.mark.slow
def test_a_downloaded_copy_runs_its_policies_in_the_pipeline(tmp_path, policies):
    sizes = {"tasks": 4, "test_tasks": 2, "episodes": 1, "reference_episodes": 1}
    data = api.collect("cheetah-dir", stored={"policies": policies}, **sizes)
    space = Workspace(tmp_path / "space", ["focal-shifted"], family="cheetah-dir")
    minari_io.write(data, space.path / "data/imported", "omrl/cheetah-dir/expert-v1")
    algos = space.params()["algos"]
    algos["repeated"] = algos["focal-shifted"] | {"open_loop": True}
    space.set(source="downloaded", algos=algos, algo="focal-shifted+repeated", preset="paper")
    assert "policy 'up'" in space.stage("plan", ok=False)
    space.set(collect={"stored": {"policies": policies}})
    space.stage(*STAGES[:-1])
    for algo, kind in ("focal-shifted", "shifted-closed-loop"), ("repeated", "shifted"):
        facts = space.results(algo)[["context", "preset", "data_preset"]].drop_duplicates()
        assert facts.to_numpy().tolist() == [[kind, "paper", "fast"]]
