"""Each encoder objective against a direct NumPy reading of its formula, for the second seed."""

import itertools

import numpy as np
import pytest
import torch
from pytest import approx
from scipy.special import logsumexp
from toys import array, forward, softplus, toy_learner

from omrl_core.compute.batch import Batch
from omrl_core.methods.focal.objective import Metric
from omrl_core.objectives.base import Encoding


def encoded(name, **options):
    learner = toy_learner("context", objectives={name: {"weight": 1, **options}}, tasks=3)
    context = learner.next_context(0)
    each = learner.encoder.embed(context)
    encoding = Encoding(context, learner.tasks, each, learner.encoder.pool(each))
    return learner.objectives[name], encoding, Batch(*(array(part)[1] for part in context))


def test_metric_loss_worked_by_hand():
    z = torch.tensor([[[0.0, 0.0], [1.0, 1.0], [0.0, 0.6]]])
    loss = Metric(None, None).loss(Encoding(None, torch.tensor([[4, 7, 4]]), None, z))
    # Mean squared distances: 1 and 0.58 between different tasks, 0.18 within task 4.
    assert loss.item() == approx(0.181**0.5 / 1.001 + (1 / 1.1 + 1 / 0.68) / 2.001)


def test_classifier_is_cross_entropy_on_the_task():
    objective, encoding, _ = encoded("classifier")
    logits = forward(objective.head, 1, array(encoding.z)[1])
    expected = np.mean(logsumexp(logits, 1) - logits[range(3), encoding.tasks[1]])
    assert objective.loss(encoding)[1].item() == approx(expected, rel=1e-5)


def test_the_point_robots_classifier_has_a_linear_head_on_a_limited_encoder():
    learner = toy_learner("classifier")
    context, head = learner.next_context(0), learner.objectives["classifier"].head
    rows = (array(x)[1] for x in (context.obs, context.actions, context.rewards[..., None]))
    x = forward(learner.encoder.net, 1, *rows)
    z = np.tanh(x / np.sqrt(1 + np.mean(x**2, -1, keepdims=True))).mean(1)
    logits = z @ array(head.weight)[1] + array(head.bias)[1]
    expected = np.mean(logsumexp(logits, 1) - logits[range(len(z)), learner.tasks[1]])
    assert learner.update_encoder(context, 1)[1]["classifier_loss"][1].item() == approx(expected)


def test_reconstruction_is_a_gaussian_likelihood():
    objective, encoding, c = encoded("reconstruction")
    expected = 0
    targets = {objective.dynamics: c.next_obs - c.obs, objective.reward: c.rewards[..., None]}
    for decoder, target in targets.items():
        out = forward(decoder.net, 1, c.obs, c.actions, z=array(encoding.z)[1])
        centre, raw = np.split(out, 2, -1)
        log_variance = -10 + softplus(0.5 - softplus(0.5 - raw) + 10)
        expected += np.mean((centre - target) ** 2 / np.exp(log_variance) + log_variance)
        expected += 0.01 * 10.5 * target.shape[-1]
    assert objective.loss(encoding)[1].item() == approx(expected, rel=1e-5)


def test_club_against_explicit_pairs():
    objective, encoding, c = encoded("club")
    centre, raw = np.split(np.tanh(forward(objective.net, 1, c.obs, c.actions)), 2, -1)
    variance, e = softplus(raw), array(encoding.each)[1]
    fit = 10 * np.mean((e - centre) ** 2 / (2 * variance) + np.log(variance) / 2)
    pairs = itertools.product(range(e.shape[1]), repeat=2)
    unpaired = np.mean([(e[:, j] - centre[:, i]) ** 2 / variance[:, i] for i, j in pairs])
    bound = unpaired - np.mean((e - centre) ** 2 / variance)
    assert objective.fit_loss(encoding.context, encoding.each)[1].item() == approx(fit, rel=1e-5)
    assert objective.bound(encoding.context, encoding.each)[1].item() == approx(bound, rel=1e-3)


def test_the_encoders_optimiser_leaves_clubs_network_alone():
    objective, *_ = encoded("club")
    assert objective.trained_with_encoder() == []
    classifier, *_ = encoded("classifier")
    assert len(classifier.trained_with_encoder()) == len(list(classifier.parameters()))


def test_infonce_worked_by_hand():
    objective, *_ = encoded("infonce")
    anchor, positive = torch.tensor([[[[1.0, 0.0]]]]), torch.tensor([[[[0.8, 0.6]]]])
    negative = torch.tensor([[[[[0.6, 0.8], [1.0, 0.0]]]]])
    expected = -np.log(np.exp(8) / (np.exp(8) + np.exp(6) + np.exp(10)))
    assert objective.contrast(anchor, positive, negative).item() == approx(expected)


def test_corros_generator_loss():
    objective, encoding, c = encoded("infonce", source="generative", kl_weight=0.2)
    out = forward(objective.posterior, 1, c.obs, c.actions, c.next_obs, c.rewards[..., None])
    centre, log_variance = np.split(out, 2, -1)
    objective.rng.restart("test")
    code = centre + np.exp(log_variance / 2) * array(objective.rng.normal(*centre.shape))[1]
    effect = forward(objective.decoder, 1, c.obs, c.actions, code)
    posterior = torch.distributions.Normal(
        torch.tensor(centre), torch.tensor(log_variance / 2).exp()
    )
    kl = torch.distributions.kl_divergence(posterior, torch.distributions.Normal(0, 1))
    errors = np.mean((effect[..., :2] - c.next_obs) ** 2) + np.mean(
        (effect[..., 2] - c.rewards) ** 2
    )
    objective.rng.restart("test")
    loss = objective.vae_loss(encoding.context)[1].item()
    assert loss == approx(errors + 0.2 * kl.sum(-1).mean().item(), rel=1e-5)


@pytest.mark.parametrize("source", ["generative", "noise"])
def test_negatives_keep_the_anchors_state_and_action(source):
    objective, encoding, _ = encoded("infonce", source=source, negatives=3)
    fake, real = objective.negative_samples(encoding.context), encoding.context
    for copy in range(3):
        assert torch.equal(fake.obs[:, :, copy::3], real.obs)
        assert torch.equal(fake.actions[:, :, copy::3], real.actions)
        assert (fake.rewards[:, :, copy::3] != real.rewards).all()
        assert torch.equal(fake.next_obs[:, :, copy::3], real.next_obs) == (source == "noise")


def test_ensemble_loss_and_uncertainty():
    learner = toy_learner("focal-ensemble", seeds=[0], tasks=3, normalise=False)
    agent, z = learner.agent, learner.rng.normal(3, learner.agent.latent)
    episodes = learner.data.dataset.episodes(np.arange(3))
    x = episodes.obs[:, :-1], episodes.actions
    rewards, next_obs = (
        np.stack([forward(net, 0, *x, z=array(z)[0], head=k) for k in range(4)])
        for net in (agent.reward_model, agent.dynamics_model)
    )
    # The spread is over the models, not over time.
    variance = rewards.std(0, ddof=1).mean((1, 2)) + next_obs.std(0, ddof=1).mean((1, 2))
    error = ((rewards[..., 0] - episodes.rewards) ** 2).mean((0, 2))
    error += ((next_obs - episodes.obs[:, 1:]) ** 2).mean((0, 2, 3))
    assert agent.uncertainty(episodes, z[0], "variance") == approx(variance, rel=1e-4)
    assert agent.uncertainty(episodes, z[0], "error") == approx(error, rel=1e-4)
    batches = learner.data.context(torch.arange(60).view(1, 3, 20).expand(4, -1, -1))
    assert learner.model_loss(batches, z).item() == approx(error.mean(), rel=1e-4)

    before = agent.dynamics_model.weight.clone()
    learner.update_models(0)
    assert (agent.dynamics_model.weight != before).flatten(1).any(1).all()  # every model trains
