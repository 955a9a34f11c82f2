"""The generalist, the view that it has of a robot, and rolling out the policies that it writes."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation
from torch.distributions import Normal, TanhTransform, TransformedDistribution
from torch.nn import functional

from omrl_core import names
from omrl_core.collect import orders
from omrl_core.collect.base import Order
from omrl_core.collect.behaviour import Behaviour, actor
from omrl_core.collect.generalist import POLICY, generalist
from omrl_core.collect.generalist_agent import Agent, Settings
from omrl_core.collect.generalist_run import Training, transitions
from omrl_core.collect.run import run_collector
from omrl_core.collect.stored import FOLDER, stored
from omrl_core.collect.uniform import uniform_round
from omrl_core.compute.resume import Resume
from omrl_core.errors import OmrlError
from omrl_core.presets.tags import Tags

TOY = {"width": 8, "critic_width": 8, "batch": 8, "updates": 30, "robots": 2, "warm_up": 10}
TOY |= {"episode_steps": 10, "capacity": 50}


def order_for(name, ids, episodes=1, **more):
    family = names.family(name)
    tasks = family.tasks(max(ids) + 1, seed=150)[ids]
    return Order(family, tasks, ids, 150, episodes, **{"warn": lambda message: None, **more})


def tags(name, quality="expert", preset="fast"):
    return Tags.of(names.family(name), quality, preset, "gcc")


def test_ant_looks_and_moves_the_same_towards_each_of_its_legs():
    family = names.family("ant-dir")
    tasks = 0.3 + np.pi / 2 * np.arange(4)[:, None]
    env, view = family.make(tasks), family.view(tasks)
    env.reset(np.arange(4))
    env.restore(np.tile(np.r_[0.6, 1, 0, 0, 0, 0, 1, 0, -1, 0, -1, 0, 1, np.zeros(14)], (4, 1)))
    for action in np.random.default_rng(0).uniform(-0.5, 0.5, (12, 8)):
        step = env.step(action @ view.motors)
    seen = view.inputs(step.obs[:, None])[:, 0]
    assert np.abs(step.obs[0] - step.obs[1]).max() > 1
    assert_allclose(seen, seen[[0] * 4], atol=1e-4)
    assert_allclose(step.reward, step.reward[0], atol=1e-4)


@settings(max_examples=25)
@given(st.floats(0, 3.14))
def test_humanoid_sees_the_world_turned_towards_its_goal(angle):
    obs = np.random.default_rng(0).normal(size=376)
    obs[1:5] /= np.linalg.norm(obs[1:5])
    seen = names.family("humanoid-dir").view(np.array([[angle]])).inputs(obs[None, None])[0, 0]
    back = Rotation.from_euler("z", -angle)
    body, turned = (Rotation.from_quat(x[1:5], scalar_first=True) for x in (obs, seen))
    assert_allclose(turned.as_matrix(), (back * body).as_matrix(), atol=1e-5)
    assert_allclose(seen[22:25], back.apply(obs[22:25]), atol=1e-5)
    assert_allclose(seen[np.r_[0, 5:22, 25:45]], obs[np.r_[0, 5:22, 25:45]], atol=1e-5)


def test_humanoid_looks_and_moves_alike_towards_its_left_and_its_right(monkeypatch):
    family, tasks = names.family("humanoid-dir"), np.array([[1], [2 * np.pi - 1]])
    monkeypatch.setattr(family, "reset_noise", 0)
    env, view = family.make(tasks), family.view(tasks)
    env.reset(np.arange(2))
    for action in np.random.default_rng(0).uniform(-0.3, 0.3, (12, 17)):
        step = env.step(action @ view.motors)
    left, right = view.inputs(step.obs[:, None])[:, 0]
    assert np.abs(step.obs[0, :45] - step.obs[1, :45]).max() > 3
    assert_allclose(left, right, atol=0.15)  # the model's two sides differ a little


def test_practice_widens_its_goals_and_ends_on_the_familys_own_integrator(monkeypatch):
    order, rounds = order_for("humanoid-dir", [0]), []
    practice = order.family.practice

    def noted(tasks, rough):
        env = practice(tasks, rough)
        rounds.append((np.abs(tasks).max(), env.models[0].opt.integrator))
        return env

    monkeypatch.setattr(order.family, "practice", noted)
    Training(order, order.family, Settings(**TOY, rough=0.5, widening=0.5)).run()
    widths, integrators = zip(*rounds, strict=True)
    assert widths[0] < np.pi / 10 and max(widths) > 2
    assert integrators[0] != integrators[-1] == order.family.model.opt.integrator == 1


def test_walker_is_told_its_masses_and_sliding_frictions():
    family = names.family("walker-param")
    (task,) = tasks = family.tasks(1, 150)
    assert_allclose(np.exp(family.view(tasks).told[0]), [*task[1:8], *task[8::3]])


@pytest.mark.parametrize("name", ["humanoid-dir-pearl", "cheetah-dir"])
def test_transitions_hold_n_step_returns_and_only_falls_stop_them(name):
    order = order_for(name, [0])
    run, view = uniform_round(order, "test", 0).episodes, order.family.view(order.tasks)
    how = Settings(
        discount=0.9, lookahead=3, bonus=2, action_cost=0.1, facing=0.5 * (name != "cheetah-dir")
    )
    episode, seen, size = run[0], view.inputs(run.obs)[0], view.size
    assert episode.terminated == (name != "cheetah-dir")
    front = Rotation.from_quat(seen[: episode.lengths + 1, 1:5], scalar_first=True).apply([1, 0, 0])
    rows = transitions(run, view, how)
    assert len(rows) == episode.lengths
    for start, row in enumerate(rows):
        stop = min(start + 3, episode.lengths)
        earned = sum(
            0.9 ** (t - start)
            * (
                episode.rewards[t]
                + 2
                - 0.1 * sum(episode.actions[t] ** 2)
                + how.facing * front[t + 1, 0]
            )
            for t in range(start, stop)
        )
        discount = 0 if episode.terminated and stop == episode.lengths else 0.9 ** (stop - start)
        assert_allclose(row[-size - 2 :], [earned, *seen[stop], discount], atol=1e-4)
        assert_array_equal(row[:size], seen[start])
        assert_allclose(row[size : -size - 2] @ view.motors[0], episode.actions[start])


def shaken(inputs, act, **changes):
    rng = np.random.default_rng(0)
    agent = Agent(rng, inputs, act, Settings(**TOY, **changes))
    for vector in (agent.policy.vector, agent.q.vector, agent.centre):
        vector += 0.2 * rng.standard_normal(len(vector), np.float32)
    agent.spread[:], agent.rng = 2, np.random.default_rng(1)
    return agent


def test_updates_match_the_formulas_under_torchs_gradients_and_adam():
    agent = shaken(3, 2, policy_period=1, first_entropy=-1, last_entropy=-4, target_rate=0.1)
    q, slow, policy = (
        [torch.tensor(part, requires_grad=True) for part in net.parts]
        for net in (agent.q, agent.q_target, agent.policy)
    )
    log_temperature, draws = torch.tensor([0.01]).log().requires_grad_(), np.random.default_rng(1)
    adams = torch.optim.Adam(q, 1e-3), torch.optim.Adam([*policy, log_temperature], 5e-4)

    def net(parts, x, norm):
        for weight, bias in (parts[:2], parts[2:4]):
            x = x @ weight + bias
            x = (functional.layer_norm(x, [8]) if norm else x).relu()
        return x @ parts[4] + parts[5]

    def act(x):
        mean, raw = net(policy, x, False)[0].chunk(2, -1)
        std = (-5 + 5.5 * (2 * raw).sigmoid()).exp()
        chosen = (mean + std * torch.tensor(draws.standard_normal((8, 2), np.float32))).tanh()
        law = TransformedDistribution(Normal(mean, std), TanhTransform())
        return torch.cat([x, chosen], -1), law.log_prob(chosen).sum(-1, keepdim=True)

    def descend(adam, loss, ours):
        adam.zero_grad()
        loss.backward()
        grads = [part.grad.flatten() for part in adam.param_groups[0]["params"]]
        assert_allclose(ours.grad, torch.cat(grads)[: len(ours.grad)], atol=1e-4)
        adam.step()

    for step, rows in enumerate(np.random.default_rng(2).random((4, 8, 10), np.float32)):
        agent.update(rows, step)
        now, action, returns, later, discount = torch.tensor(rows).split([3, 2, 1, 3, 1], -1)
        now, later = ((x - torch.tensor(agent.centre)) / 2 for x in (now, later))
        entropy, temperature = 2 * (-1 - 3 * step / 30), log_temperature.exp().item()
        both, log_prob = act(later)
        twins = net(slow, both, True)
        future = (twins.mean(0) + twins.amin(0)) / 2 - temperature * (log_prob + entropy)
        errors = (
            net(q, torch.cat([now, action], -1), True) - (0.1 * returns + discount * future).data
        )
        descend(adams[0], errors.square().mean(1).sum(), agent.q)
        both, log_prob = act(now)
        loss = temperature * log_prob - net(q, both, True)[step % 2]
        descend(adams[1], (loss - log_temperature * (log_prob.data + entropy)).mean(), agent.policy)
        for old, new in zip(slow, q, strict=True):
            old.data.lerp_(new.data, 0.1)
    ours = [*agent.q.parts, *agent.q_target.parts, *agent.policy.parts, agent.log_temperature]
    for found, wanted in zip(ours, [*q, *slow, *policy, log_temperature], strict=True):
        assert_allclose(found, wanted.data, atol=2e-5)


def test_a_checkpoint_acts_as_its_agent_does():
    order = order_for("cheetah-vel", [0, 1, 2])
    view, obs = order.family.view(order.tasks), np.random.default_rng(0).normal(size=(3, 20))
    agent = shaken(view.size, 6)
    wanted, *_ = agent.sample((view.inputs(obs[:, None])[:, 0] - agent.centre) / 2)
    noise = np.random.default_rng(1).standard_normal((1, 3, 6), np.float32)
    for count in (1, 3):
        action, _ = actor([agent.weights()] * count, view, noise)(obs, np.zeros(3))
        assert_allclose(action, wanted, atol=1e-5)


class Killed(Exception):
    pass


def test_a_killed_training_resumes_to_the_same_policy_and_states_its_command(tmp_path, monkeypatch):
    monkeypatch.setattr(Resume, "interval", 0)
    order, reports = order_for("cheetah-vel", [0], scratch=tmp_path / "scratch"), []

    def kill_halfway(fraction):
        if fraction >= 0.5:
            raise Killed

    with pytest.raises(Killed):
        generalist(replace(order, progress=kill_halfway), **TOY)
    generalist(replace(order, out=tmp_path / "resumed", progress=reports.append), **TOY)
    generalist(replace(order, out=tmp_path / "whole", scratch=None), **TOY)
    resumed, whole = (Behaviour.read(tmp_path / name / POLICY) for name in ("resumed", "whole"))
    assert reports[0] > 0.5 and reports[-1] == 1
    np.testing.assert_equal(resumed.checkpoints, whole.checkpoints)
    assert not np.array_equal(*(whole.checkpoints[i]["weight1"] for i in (-2, -1)))
    words = whole.record["command"].split()
    assert words[:4] == ["dvc", "exp", "run", "collect"]
    assert {"family=cheetah-vel", "task_seed=150", "++collect.generalist.updates=30"} < set(words)
    assert [one["updates"] for one in whole.record["checkpoints"]][-3:] == [24, 27, 30]


def test_training_never_runs_the_orders_tasks(monkeypatch):
    order, seen = order_for("cheetah-vel", [0, 1]), []
    practice = order.family.practice
    monkeypatch.setattr(order.family, "practice", lambda t, _: seen.extend(t[:, 0]) or practice(t))
    training = Training(order, order.family, Settings(**TOY))
    training.run()
    assert len(set(seen)) == len(seen) > 10 and not set(seen) & set(order.tasks[:, 0])


def steady(path, level):
    """A Cheetah-Dir policy whose checkpoint i always acts `level` * (i + 1), with little noise."""
    checkpoints = []
    for i in range(18):
        weights = {"centre": np.zeros(18), "spread": np.ones(18), "weight0": np.zeros((18, 1))}
        weights |= {"bias0": np.zeros(1), "weight1": np.zeros((1, 1)), "bias1": np.zeros(1)}
        bias = np.repeat([np.arctanh(level * (i + 1)), -9], 6)
        checkpoints.append(weights | {"weight2": np.zeros((1, 12)), "bias2": bias})
    Behaviour(checkpoints, {"family": "cheetah-dir", "commit": "abc"}).write(path)
    return str(path)


def test_tasks_take_the_agents_in_turn_and_mixed_data_their_checkpoints(tmp_path):
    policies = [steady(tmp_path / "up", 0.05), steady(tmp_path / "down", -0.05)]

    def levels(ids, episodes=1, **more):
        order = order_for("cheetah-dir", ids, episodes, **more)
        (data,) = stored(order, policies=policies).values()
        assert [one["commit"] for one in data.meta.provenance["policies"]] == ["abc"] * 2
        return (data.actions.reshape(len(data.lengths), -1).mean(1) / 0.05).round().tolist()

    assert levels([0, 1, 2]) == [18, -18, 18]
    assert levels([1]) == levels([0], data_seed=1) == [-18]
    assert levels([0], 18, quality="mixed") == list(range(1, 19))


def test_a_changed_policy_changes_the_order_and_an_unfit_one_is_refused(tmp_path):
    changes = {"collector": "stored", "stored": {"policies": [steady(tmp_path / "own", 0.01)]}}

    def planned(name="cheetah-dir"):
        return orders.orders(tags(name), changes)["data"][0][1]

    def run(order, name="cheetah-dir"):
        return run_collector(names.family(name), task_seed=0, **order)

    before = planned()
    assert planned() == before and not orders.trains(before)
    steady(tmp_path / "own", 0.02)
    assert planned() != before
    with pytest.raises(OmrlError, match="changed since"):
        run(before)
    with pytest.raises(OmrlError, match="trained on cheetah-dir, and does not fit ant-dir"):
        run(planned("ant-dir"), "ant-dir")
    (tmp_path / "own").write_text("not a policy")
    with pytest.raises(OmrlError, match="damaged"):
        run(planned())
    (tmp_path / "own").unlink()
    with pytest.raises(OmrlError, match="neither a file nor"):
        planned()


SHIPPED = {  # floors for each agent's mean over a few episodes
    "ant-dir": 800,
    "ant-dir-pearl": 700,
    "cheetah-dir": 900,
    "cheetah-vel": -35,
    "hopper-param": 150,
    "humanoid-dir": 600,
    "humanoid-dir-pearl": 1100,
    "walker-param": 450,
}


@pytest.mark.parametrize("name", SHIPPED)
def test_every_robots_shipped_policies_run(name):
    options = orders.orders(tags(name), {})["data"][0][1]["collector"]["options"]
    data = stored(order_for(name, list(range(12))), **options)["expert"]
    assert data.task_returns.reshape(-1, 2).mean(0).min() > SHIPPED[name]


def test_the_shipped_files_are_small_and_their_commands_would_train_them_again():
    robots = {n for n in names.BUILT_IN["family"] if names.family(n).group == "locomotion"}
    named = [
        orders.collection(tags(name), {})["collector"]["options"]["policies"] for name in robots
    ]
    assert all(len(set(policies)) > 1 for policies in named)
    wanted = {policy for policies in named for policy in policies}
    files = list(FOLDER.iterdir())
    assert robots == SHIPPED.keys() and {path.stem for path in files} == wanted
    assert sum(path.stat().st_size for path in files) < 25e6
    for path in files:
        record, (name, seed) = Behaviour.read(path).record, path.stem.rsplit("-", 1)
        assert f"-S family={name} -S task_seed={seed} " in record["command"]
        changes = dict(re.findall(r"generalist\.(\w+)=(\S+)", record["command"]))
        today = orders.collection(tags(name), {"collector": "generalist", "generalist": changes})
        assert Settings(**record["settings"]) == Settings(**today["collector"]["options"])
        assert len(record["commit"]) == 40


@pytest.mark.slow
def test_medium_data_is_about_halfway():
    options = orders.orders(tags("cheetah-dir"), {})["data"][0][1]["collector"]["options"]
    order = order_for("cheetah-dir", [0, 1, 2, 3], 2)
    made = (stored(replace(order, quality=q), **options)[q] for q in ("medium", "expert"))
    assert 0.35 < next(made).returns.mean() / next(made).returns.mean() < 0.65


@pytest.mark.parametrize("quality", names.QUALITIES)
def test_data_or_a_reference_from_stored_policies_has_a_new_id(quality):
    assert orders.version(tags("walker-param", quality), {}) == 1
    assert orders.version(tags("walker-param", quality), {"collector": "sac"}) == 0
    assert orders.version(tags("walker-param", quality, "paper"), {}) == 0
    assert orders.version(tags("point-robot", quality), {}) == 0
