from dataclasses import replace

import numpy as np
import pytest
import torch
from pytest import approx
from scipy.stats import norm
from torch.nn import functional
from toys import FAST, array, point_data, softplus, toy_learner

from omrl_core.adapt.evaluate import evaluate
from omrl_core.collect.base import Order
from omrl_core.compute.streams import Streams
from omrl_core.envs.base import ArrayFamily
from omrl_core.learners.train import train
from omrl_core.methods.macaw.agent import Experience, WeightTransform
from omrl_core.presets import recipes
from omrl_core.types import Spec


def double_learner():
    learner = toy_learner("macaw", seeds=[0], width=6, code=4, inner_lr=0.02, head_weight=0.5)
    rows = (learner.data.anywhere(torch.tensor([[0, 9]]), 8) for _ in range(2))
    batches = [Experience(*(part.double() for part in learner.experience(r))) for r in rows]
    learner.agent.double()
    return learner, *batches


def test_the_closed_form_step_is_sgd_on_code_matrix_and_offset():
    layer = WeightTransform(Streams([0]), 3, 2, code=5, inner_lr=0.1)
    layer.raw_rates.data += torch.tensor([0.0, 1.0, -1.0])
    parts = [layer.u, layer.a, layer.c]
    weights = layer.u @ layer.a + layer.c
    *grads, g = torch.autograd.grad((weights**3).sum(), [*parts, weights])
    rates = functional.softplus(layer.raw_rates).flatten()
    u, a, c = (part - rate * grad for part, rate, grad in zip(parts, rates, grads, strict=True))
    torch.testing.assert_close(layer.stepped(g), u @ a + c)


@pytest.mark.parametrize("net", ["value_net", "policy_net"])
def test_meta_gradient_against_finite_differences(net, monkeypatch):
    learner, inner, outer = double_learner()
    agent, index = learner.agent, ["value_net", "policy_net"].index(net)
    if net == "value_net":  # the target is detached, so the differences must hold it still too
        monkeypatch.setattr(learner, "value_target", lambda value, steps: steps.returns)
    parameters = [*getattr(agent, net).parameters(), *[agent.raw_head_weight] * index]
    loss = learner.losses(inner, outer)[index].sum()
    grads = torch.autograd.grad(loss, parameters, materialize_grads=True)
    generator, slopes = torch.Generator().manual_seed(0), []
    for parameter, grad in zip(parameters, grads, strict=True):
        direction, ends = torch.randn(parameter.shape, generator=generator, dtype=torch.double), []
        for move in (1e-6, -2e-6, 1e-6):
            parameter.data += move * direction
            ends.append(learner.losses(inner, outer)[index].item())
        slopes.append((ends[0] - ends[1]) / 2e-6)
        assert (grad * direction).sum().item() == approx(slopes[-1], rel=1e-4, abs=1e-8)
    # The last are inner rates, or the head's weight: only second-order terms reach those.
    assert abs(slopes[-1]) > 1e-7


def test_inner_losses_against_numpy():
    learner, steps, _ = double_learner()
    agent, s = learner.agent, Experience(*(array(part)[0, 1] for part in steps))

    def layer(net, index, x):
        part = net.layers[index]
        weight = (array(part.u) @ array(part.a) + array(part.c)).reshape(part.shape)
        return x @ weight[:-1] + weight[-1]

    def trunk(net, x):
        return np.maximum(layer(net, 1, np.maximum(layer(net, 0, x), 0)), 0)

    value, last = (
        layer(agent.value_net, 2, trunk(agent.value_net, x))[:, 0] for x in (s.obs, s.last_obs)
    )
    advantage = s.returns + s.last_discount * last - value
    features = trunk(agent.policy_net, s.obs)
    log_prob = norm.logpdf(s.actions, np.tanh(layer(agent.policy_net, 2, features)), 0.2).sum(-1)
    hidden = layer(agent.policy_net, 3, np.concatenate([features, s.actions], -1))
    head = layer(agent.policy_net, 4, np.maximum(hidden, 0))[:, 0]
    omega = np.minimum(np.exp((advantage - advantage.mean()) / advantage.std(ddof=1)), 20)
    policy_loss = np.mean(-omega * log_prob + softplus(np.log(0.5)) * (head - advantage) ** 2)

    weights = [part.generate(2) for part in agent.value_net.layers]
    ours = agent.inner_policy_loss(agent.unadapted(2), steps, agent.advantage(weights, steps))
    assert ours[0, 1].item() == approx(policy_loss, rel=1e-4)
    value_loss = agent.inner_value_loss(weights, steps)[0, 1].item()
    assert value_loss == approx(np.mean((value - s.returns) ** 2))


@pytest.mark.parametrize(("shift", "bound"), [(1e4, 3), (-1e4, -3)])
def test_the_value_target_bootstraps_only_from_values_that_rewards_can_reach(shift, bound):
    data, _ = point_data()
    data = replace(data, rewards=np.resize(np.float32([-0.5, -0.75]), len(data.rewards)))
    learner = toy_learner("macaw", [0], data, normalise=False, discount=0.5, reward_scale=2)
    value = [layer.generate(1).detach() for layer in learner.agent.value_net.layers]
    value[-1][..., -1] += shift
    target = learner.value_target(value, learner.experience(torch.tensor([[[18, 19]]])))
    assert target.flatten().tolist() == approx([-1 - 1.5 / 2 + bound / 4, -1.5 + bound / 2])


class Line(ArrayFamily):
    """Run left or right. The best return is 20."""

    spec, group = Spec(obs=1, act=1, horizon=20), "point"

    def tasks(self, n, seed):
        return np.array([[1.0], [-1.0]])

    def step(self, task, obs, action):
        return obs + 0.1 * action, (task * action)[:, 0]


@pytest.mark.slow
def test_two_opposed_tasks_are_both_solved_from_replay_data():
    line, rng = Line("line"), np.random.default_rng(0)
    order = Order(line, line.tasks(2, 100), range(2), 100, 40)
    actors = [lambda obs, reward: rng.uniform(-1, 1, (2, 1))] * 20
    actors += [lambda obs, reward: order.tasks + rng.normal(0, 0.05, (2, 1))] * 20
    data = order.dataset("replay", [order.run(a, "toy", i) for i, a in enumerate(actors)])
    recipe = recipes.learner("macaw", FAST, {"steps": 600})
    rule = recipes.rule("offline", FAST, {"transitions": 256})
    for result in train(data, recipe, [0, 1], "cpu"):
        agent = result.checkpoint.agent
        assert evaluate(agent, order.env, order.tasks, rule, 0, data).scored.min() > 15
        # The returns-to-go span about 1, and a value that feeds on itself grows to tens.
        ends = agent.normaliser.obs(np.float32([[-2], [2]]))[None, None]
        value = [layer.generate(1) for layer in agent.value_net.layers]
        assert agent.value(value, ends).abs().max() < 5


class Ledge(Line):
    """A second coordinate barely moves, unless it falls by `drop`."""

    spec, drop = Spec(obs=2, act=1, horizon=20), 0.0

    def step(self, task, obs, action):
        return obs * [1, 0] + action * [0.1, 0.001] - [0, self.drop], (task * action)[:, 0]


@pytest.mark.parametrize("normalise", [True, False])
def test_online_experience_is_clipped_only_where_it_is_standardised(normalise, monkeypatch):
    ledge, rng = Ledge("ledge"), np.random.default_rng(0)
    order = Order(ledge, ledge.tasks(2, 100), range(2), 100, 4)
    rounds = [order.run(lambda obs, r: rng.uniform(-1, 1, (2, 1)), "toy", i) for i in range(4)]
    learner = toy_learner("macaw", [0], order.dataset("random", rounds), normalise=normalise)
    agent, seen, ledge.drop = learner.agent, [], 500.0
    adapt = agent.adapt
    monkeypatch.setattr(agent, "adapt", lambda steps: seen.append(steps) or adapt(steps))
    monkeypatch.setattr(agent, "actor", lambda *_: lambda obs, r: np.zeros((2, 1), np.float32))
    evaluate(agent, order.env, order.tasks, recipes.rule("maml", FAST, {}), 0)
    for inputs in (seen[-1].obs, seen[-1].last_obs):
        assert inputs.min().item() == approx(-10 if normalise else -500)


def test_returns_stop_at_the_episodes_end_and_only_time_limits_bootstrap():
    data, _ = point_data()
    data = replace(data, terminated=np.arange(len(data.task)) == 1)
    learner = toy_learner("macaw", [0], data, normalise=False, discount=0.5, reward_scale=1)
    steps, r = learner.experience(torch.tensor([[[18, 19, 20, 39]]])), data.rewards
    whole = np.sum(r[20:40] * 0.5 ** np.arange(20))
    assert steps.returns.flatten().tolist() == approx([r[18] + r[19] / 2, r[19], whole, r[39]])
    assert steps.last_discount.flatten().tolist() == [0.25, 0.5, 0, 0]
    assert np.array_equal(steps.last_obs[0, 0], data.obs[[20, 20, 41, 41]])
