"""SPC's losses against NumPy, for the second seed."""

from itertools import product

import numpy as np
import pytest
import torch
from pytest import approx
from scipy.special import log_softmax
from toys import array, point_data, softplus, toy_learner

from omrl_core import api
from omrl_core.compute.batch import Windows
from omrl_core.objectives.base import Encoding
from omrl_core.types import Context

CODES = np.array(list(product([-1, -0.5, 0, 0.5, 1], [-1, 0, 1])))


def spc(**changes):
    """With weights large enough that every code occurs, and a target that differs."""
    learner = toy_learner("spc", tasks=3, **changes)
    for part in (learner.model, learner.encoder):
        for weight in part.parameters():
            weight.data += 0.3 * learner.rng.normal_like(weight)
    return learner


def normed(net, *inputs):
    x = np.concatenate(inputs, -1)
    for layer, (weight, bias) in enumerate(zip(net.weights, net.biases, strict=True)):
        x = x @ array(weight)[1] + array(bias)[1, 0]
        if layer < len(net.gains):
            x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
            x = x * array(net.gains[layer])[1, 0] + array(net.shifts[layer])[1, 0]
            x = x * np.tanh(softplus(x))
    return x


def nearest_codes(encoded):
    pairs = np.stack(np.split(np.tanh(encoded), 2, -1), -1)
    return ((pairs[..., None, :] - CODES) ** 2).sum(-1).argmin(-1)


def state_of(codes):
    return np.concatenate([CODES[codes, 0], CODES[codes, 1]], -1)


@pytest.mark.parametrize("states", ["discrete", "continuous"])
def test_the_world_models_losses_over_an_unroll(states):
    learner = spc(states=states)
    model, z = learner.model, learner.encoder(learner.next_context(0))
    windows = learner.data.windows(torch.tensor([0, 27, 57]) + 200 * learner.tasks[..., None], 5)
    with learner.rng.rehearsing() as draws:
        found = [loss[1].item() for loss in model.losses(windows, z)]

    w, z = Windows(*(array(part)[1] for part in windows)), array(z)[1, :, None].repeat(3, 1)
    assert w.mask[0].sum(1).tolist() == [5, 5, 3]
    x, expected = normed(model.state_net, w.obs[:, :, 0]), np.zeros(2)
    x = state_of(nearest_codes(x)) if states == "discrete" else x
    for t in range(5):
        out, reward = (normed(n, x, w.actions[:, :, t], z) for n in (model.dynamics, model.reward))
        target = normed(model.target_net, w.next_obs[:, :, t])
        if states == "discrete":
            log_p = log_softmax(out.reshape(3, 3, 15, -1), 2)
            error = -np.take_along_axis(log_p, nearest_codes(target)[:, :, None], 2).mean((2, 3))
            x = state_of((log_p - np.log(-np.log(array(draws[t][1])[1]))).argmax(2))
        else:
            x = x + out
            error = ((x - target) ** 2).mean(-1)
        errors = np.stack([error, (reward[..., 0] - w.rewards[:, :, t]) ** 2])
        expected += 0.99**t / 5 * (w.mask[:, :, t] * errors).mean((1, 2))
    assert found == approx(expected, rel=1e-4)


def test_gradients_pass_straight_through_rounding_and_sampling():
    form = spc(state_size=1).agent.form
    encoded = torch.tensor([[0.4, -0.4]], requires_grad=True)
    x = form(encoded)
    assert x.tolist() == [[0.5, 0]]
    assert torch.autograd.grad(x.sum(), encoded)[0].tolist() == [approx([np.cosh(0.4) ** -2] * 2)]
    logits = torch.zeros(2, 1, 15, requires_grad=True)
    sampled, error = form.advance(x, logits, x.detach().expand(2, 1, 2))
    assert error[1].item() == approx(np.log(15))
    assert torch.autograd.grad(sampled.sum(), logits)[0].all()


def test_the_contrast_with_running_means_and_a_task_drawn_twice():
    learner = spc(objectives={"contrast": {"radius": 2, "rate": 0.25}})
    objective, z = learner.objectives["contrast"], learner.rng.normal(3, learner.agent.latent)
    objective.means.copy_(learner.rng.normal_like(objective.means))
    means = array(objective.means)[1]
    loss = objective.loss(Encoding(None, torch.tensor([[0, 1, 2], [4, 7, 4]]), None, z))

    current = means.copy()
    current[4], current[7] = array(z)[1, [0, 2]].mean(0), array(z)[1, 1]
    means = 0.75 * means + 0.25 * current
    k = np.exp(-np.sqrt(((means[:, None] - current) ** 2).sum(-1) + 1e-6) / 2)
    assert array(objective.means)[1] == approx(means, abs=1e-6)
    assert loss[1].item() == approx(-np.log(k.diagonal() / (k.diagonal() + k.sum(1))).mean(), 1e-3)


def test_the_world_model_trains_both_encoders_on_every_second_step_and_iql_neither():
    learner = spc(objectives={"contrast": {"radius": 1e30}})  # so that it gives no gradient
    model = learner.model
    parts = learner.encoder, model.state_net, model.target_net, model.dynamics, model.reward

    def state():
        return [next(part.parameters()).clone() for part in (*parts, learner.agent.policy)]

    for step in range(3):
        before = state()
        learner.update(step)
        moved = [not torch.equal(*pair) for pair in zip(before, state(), strict=True)]
        assert moved == [step % 2 == 0] * 5 + [True]


def test_the_running_z_of_zero_shot_is_that_of_the_whole_episode():
    data, rng = point_data()[0], np.random.default_rng(0)
    agent = api.train(data, "spc", steps=20, device="cpu")[0].agent
    episodes, observe = data.episodes(np.array([0, 50])), agent.tracker(rng)
    for t in range(20):
        parts = episodes.obs[:, t : t + 2], episodes.actions[:, [t]], episodes.rewards[:, [t]]
        z = observe(type(episodes)(*parts, np.ones(2, int), episodes.terminated))
    torch.testing.assert_close(z, agent.infer(Context.of([episodes]), rng))
