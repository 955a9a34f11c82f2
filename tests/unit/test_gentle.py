"""GENTLE's three stages against NumPy, for the second seed."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from pytest import approx
from toy_datasets import coded
from toys import TOY, array, forward, point_data, toy_learner

from omrl_core.compute.batch import Batch
from omrl_core.learners.train import build
from omrl_core.objectives.base import Encoding
from omrl_core.presets import recipes

READS = {False: ["obs", "actions", "rewards"], True: ["obs", "actions", "rewards", "next_obs"]}


def gentle(states=False, **changes):
    data = point_data(tasks=8)[0]
    return toy_learner("gentle", data=data, encoder={"inputs": READS[states]}, **changes)


def second(batch):
    return Batch(*(array(part)[1] for part in batch))


def outcomes(batch, states):
    return np.concatenate([batch.rewards[..., None], *[batch.next_obs - batch.obs] * states], -1)


def predicted(learner, nets, task, model, obs, actions):
    row = (learner.data.task_count + task) * learner.ensembles.models + model
    x = np.concatenate([obs, actions], -1)
    for layer, (weight, bias) in enumerate(zip(nets.weights, nets.biases, strict=True)):
        x = (x / (1 + np.exp(-x)) if layer else x) @ array(weight)[row] + array(bias)[row]
    return x


@pytest.mark.parametrize("states", READS)
def test_the_autoencoder_predicts_its_own_contexts_outcomes(states):
    learner = gentle(states)
    objective, context = learner.objectives["autoencoder"], learner.next_context(0)
    z, c = learner.encoder(context), second(context)
    error = forward(objective.decoder, 1, c.obs, c.actions, z=array(z)[1]) - outcomes(c, states)
    loss = objective.loss(Encoding(context, learner.tasks, None, z))
    assert error.shape[-1] == 1 + 2 * states
    assert loss[1].item() == approx(np.mean(error**2), rel=1e-5)


@pytest.mark.parametrize("states", READS)
def test_the_ensembles_loss_sums_the_models_errors_and_weight_decay(states):
    learner = gentle(states, model_depth=3)
    ensembles, rows = learner.ensembles, learner.ensembles.samples[..., :5]
    batch, expected = second(learner.data.context(rows)), 0
    for at in np.ndindex(rows.shape[1:3]):
        y = predicted(learner, ensembles.fitted, *at, batch.obs[at], batch.actions[at])
        expected += np.mean((y - outcomes(batch, states)[at]) ** 2)
    for decay, weight in zip([2.5, 5, 7.5, 7.5], ensembles.fitted.weights, strict=True):
        expected += 1e-5 * decay / 2 * np.sum(np.split(array(weight), 2)[1] ** 2)
    assert ensembles.loss(rows)[1].item() == approx(expected, rel=1e-5)


def test_each_model_has_a_bootstrap_sample_of_its_tasks_rows_that_are_not_held_out():
    data = coded([[4] * 10, [4] * 25])
    ensembles = build(data, recipes.learner("gentle", TOY, {}), [0]).ensembles
    for task, rows in enumerate([range(40), range(40, 140)]):
        held = set(ensembles.held_out[0, task, 0].tolist())
        samples = [set(one.tolist()) for one in ensembles.samples[0, task, :, : len(rows) - 8]]
        assert len(held) == 8 and held < set(rows)
        assert all(len(rows) / 3 < len(one) and one < set(rows) - held for one in samples)
        assert samples[0] != samples[1]


def test_a_model_is_saved_when_it_gains_a_percent_until_its_ensemble_idles_five_epochs():
    learner = build(coded(), recipes.learner("gentle", TOY, {"models": 2}), [0])
    ensembles = learner.ensembles
    errors = [  # [tasks, models], after each epoch
        [[1, 1], [1, 1]],
        [[0.995, 1], [0.9, 1]],
        *[[[2, 2], [2, 2]]] * 4,
        [[0.1, 0.1], [2, 0.5]],
    ]
    with torch.no_grad():
        for epoch, error in enumerate(errors):
            ensembles.fitted.biases[0].fill_(epoch)
            ensembles.save_better(torch.tensor([error], dtype=torch.float32))
    assert ensembles.saved.biases[0][:, 0, 0].tolist() == [0, 0, 1, 6]


@pytest.mark.parametrize("states", READS)
def test_a_task_labels_its_own_and_three_donors_states_under_their_target_policies(states):
    learner = gentle(states, relabel_size=6)
    learner.relabel()
    data, tasks = learner.data, learner.data.task_count
    rows = learner.synthetic_rows.view(2, tasks, 4, 6)
    sources = (rows[1] // 200).numpy()
    assert (sources == sources[..., :1]).all() and (sources[:, 0, 0] == range(tasks)).all()
    assert all(len(set(own)) == 4 for own in sources[..., 0])

    z = array(learner.encoder(data.context(rows[:, :, 0])))[1]
    for task in range(tasks):
        obs = second(data.context(rows[:, task])).obs
        out = forward(learner.backbone.policy_target.net, 1, obs, z=z[sources[task, :, 0]])
        obs, actions = obs.reshape(24, 2), np.tanh(out[..., :2]).reshape(24, 2)
        y = [predicted(learner, learner.ensembles.saved, task, k, obs, actions) for k in range(3)]
        assert array(learner.synthetic_actions)[1, task] == approx(actions, abs=1e-5)
        assert array(learner.synthetic_outcomes)[1, task] == approx(np.mean(y, 0), abs=1e-5)


def test_the_papers_context_has_243_synthetic_rows_of_its_task_and_13_real_ones():
    changes = {"context_size": 256, "relabel_size": 8, "encoder": {"inputs": READS[True]}}
    recipe = recipes.learner("gentle", replace(TOY, preset="paper"), changes)
    learner = build(point_data(tasks=8)[0], recipe, [0, 1])
    context = second(learner.next_context(0))
    for place, task in enumerate(learner.tasks[1]):
        y = outcomes(context, True)[place]
        gaps = np.abs(y[:, None] - array(learner.synthetic_outcomes)[1, task]).max(-1).min(-1)
        assert (gaps < 1e-5).tolist() == [True] * 243 + [False] * 13
        assert np.isin(y[243:, 0], learner.data.dataset.rewards.reshape(-1, 200)[task]).all()
    assert learner.data.obs.std(0).tolist() == approx([1, 1], abs=0.01)  # but rewards are raw


def test_relabelling_follows_its_period():
    learner, renewed = gentle(relabel_period=3), []
    for step in range(5):
        before = learner.synthetic_actions.clone()
        learner.update(step)
        renewed.append(not torch.equal(before, learner.synthetic_actions))
    assert renewed == [True, False, False, True, False]
