"""recall's regression against SciPy's Gaussians, and its choices on tasks with known answers."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from learner_cases import TOY
from pytest import approx
from scipy.stats import multivariate_normal
from timing import noise
from toys import point_data

from omrl_core import api
from omrl_core.compute.batch import Batch
from omrl_core.compute.streams import Streams
from omrl_core.learners.train import build, train
from omrl_core.methods.recall.outcomes import OutcomeModel, log_likelihoods, posterior
from omrl_core.methods.recall.skills import Adapted
from omrl_core.presets import recipes
from omrl_core.types import Context, Spec


def case(outcome, tasks=2, steps=7):
    """A model with random weights, some steps, and their φ, y − x M and σ worked out in NumPy."""
    model, rng = OutcomeModel(Spec(3, 2, 9), Streams([0]), outcome, 2, 5), np.random.default_rng(0)
    for weight in model.parameters():
        weight.data[:] = torch.tensor(rng.normal(0, 0.3, weight.shape))
    s, a, r, after = (rng.normal(size=(tasks, steps, n)) for n in (3, 2, 1, 3))
    batch = Batch(*(torch.tensor(x).float() for x in (s, a, r[..., 0], after, 0 * r[..., 0])))
    x, y = ([s, a, r**0, after, a**2], r) if outcome == "reward" else ([s, a, r**0], after - s)
    x, p = np.concatenate(x, -1), {k: v.double().numpy() for k, v in model.state_dict().items()}
    u, sigma = x @ p["projection"], 0.02 + np.exp(p["log_noise"])
    waves = np.cos(u @ p["frequencies"] + p["phases"]) / np.linalg.norm(p["frequencies"], axis=0)
    slope, height = np.exp(p["log_amplitudes"]) / sigma.mean()
    phi = np.concatenate([slope * u, height * waves / 5**0.5], -1)
    return model, batch, phi, y - x @ p["shared"], sigma


@pytest.mark.parametrize("outcome", ["reward", "state"])
def test_the_loss_is_the_marginal_likelihood(outcome):
    model, batch, phi, rest, sigma = case(outcome)
    total = sum(
        multivariate_normal.logpdf(column, cov=scale**2 * (own @ own.T + np.eye(7)))
        for own, columns in zip(phi, rest, strict=True)
        for column, scale in zip(columns.T, sigma, strict=True)
    )
    assert model.loss(batch).item() == approx(-total / rest.size - np.log(2 * np.pi) / 2, 1e-4)


@pytest.mark.parametrize("outcome", ["reward", "state"])
@torch.no_grad()
def test_training_tasks_are_ranked_by_their_predictive_likelihood(outcome):
    (model, batch, (phi,), (rest,), sigma), rng = case(outcome, tasks=1), np.random.default_rng(1)
    means, roots = rng.normal(size=(4, 7, len(sigma))), rng.normal(size=(4, 7, 7))
    covariances, y = roots @ roots.mT + 0.1 * np.eye(7), rest / sigma
    wanted = [
        multivariate_normal.logpdf((y - phi @ mean).T, cov=phi @ spread @ phi.T + np.eye(7)).sum()
        for mean, spread in zip(means, covariances, strict=True)
    ]
    evidence = model.evidence(Batch(*(part[0] for part in batch)), torch.ones(7))
    prior = torch.tensor(means), torch.tensor(covariances).inverse()
    (found,) = log_likelihoods(model.evidence(batch, torch.ones(1, 7)), *prior)
    assert np.diff(found) == approx(np.diff(wanted), 1e-3)

    gain = covariances[0] @ phi.T @ np.linalg.inv(phi @ covariances[0] @ phi.T + np.eye(7))
    mean, covariance = posterior(evidence, prior[0][0], prior[1][0])  # against Kalman's form
    assert mean.numpy() == approx(means[0] + gain @ (y - phi @ means[0]), abs=1e-4)
    assert covariance.numpy() == approx((np.eye(7) - gain @ phi) @ covariances[0], abs=1e-4)


def test_tasks_that_share_their_reward_are_told_apart_by_their_dynamics():
    """Task k moves by (k − 1.5) times the action, and every task pays the new position."""
    data = noise("toy", Spec(1, 1, 20), [[k] for k in range(4)], 6)
    moves = data.actions.reshape(24, 20) * (data.task[:, None] - 1.5)
    path = np.pad(moves.cumsum(1), ((0, 0), (1, 0))).astype("f4")
    data = replace(data, obs=path.reshape(-1, 1), rewards=path[:, 1:].ravel())
    recipe = recipes.learner("recall", TOY, {"model_steps": 100})
    agent = train(data, recipe, [0], "cpu")[0].checkpoint.agent
    evidence = agent.evidence(Context.of([data.episodes(6 * np.arange(4))]))
    assert agent.model.outcome == "state"
    assert agent.likeness(evidence).argmax(1).tolist() == [0, 1, 2, 3]
    assert build(point_data()[0], recipe, [0]).model.outcome == "reward"


@pytest.mark.parametrize("episodes", [1, 2, 9])
def test_the_scored_episode_repeats_the_best_try_whatever_the_budget(episodes):
    data, test = point_data()
    (checkpoint,) = api.train(data, "recall", steps=20, model_steps=20, device="cpu")
    returns = api.evaluate(checkpoint, test, "recall", episodes=episodes).returns
    assert returns.shape[1] == episodes
    assert returns[:, -1] == approx(returns[:, : max(1, episodes - 1)].max(1))


def test_skills_turn_the_state_before_the_network_and_the_action_after_it():
    net, rng = Adapted(Streams([0]), 3, 2, 4, size=5, width=6, depth=1), np.random.default_rng(0)
    for weight in net.parameters():
        weight.data[:] = torch.tensor(rng.normal(0, 0.5, weight.shape))
    p = {name: weight[0].double().numpy() for name, weight in net.state_dict().items()}
    obs, z = rng.normal(size=(2, 7, 3)), rng.normal(size=(2, 4))
    found = net(torch.tensor(obs).float()[None], torch.tensor(z).float()[None])[0].detach()
    for states, own, outputs in zip(obs, z, found, strict=True):
        u = states @ p["projection"] @ (np.eye(5) + (own @ p["before"]).reshape(5, 5))
        h = np.c_[u, np.tile(own, (7, 1))] @ p["hidden.0.weight"] + p["hidden.0.bias"]
        y = h / (1 + np.exp(-h)) @ p["output.weight"] + p["output.bias"]
        mean = y[:, :2] @ (np.eye(2) + (own @ p["after"]).reshape(2, 2))
        assert outputs.numpy() == approx(np.c_[mean, y[:, 2:]], abs=1e-4)


def test_decay_follows_the_shortage_of_data_and_adapters_train_z():
    data, _ = point_data()

    def stepped(**changes):
        changes |= {"backbone": "bc", "bc": {"lr": 0.01}, "model_steps": 1}
        learner = build(data, recipes.learner("recall", TOY, changes), [0])
        learner.fit_tasks(0)
        first, z = learner.backbone.optimiser.weights.clone(), learner.z.detach().clone()
        learner.update(0)
        return learner.backbone.optimiser.weights.norm() / first.norm(), learner.z - z

    halving = 0.5 / 0.01 * len(data.rewards) / data.spec.obs
    assert stepped(decay=halving)[0] == approx(0.5, abs=0.03)
    assert not stepped()[1].any() and stepped(adapters=4)[1].any()


def test_unranked_tries_ignore_the_rewards():
    data, test = point_data()
    (checkpoint,) = api.train(data, "recall", steps=20, model_steps=20, device="cpu")
    others = replace(test, meta=replace(test.meta, tasks=test.meta.tasks[::-1]))

    def second_try(tasks, ranked):
        outcome = api.evaluate(checkpoint, tasks, "recall", episodes=4, ranked=ranked)
        return outcome.rollouts[1].episodes.actions

    assert np.array_equal(second_try(test, False), second_try(others, False))
    assert not np.array_equal(second_try(test, True), second_try(others, True))
