"""ER-TRL's losses, and those of its baseline Offline PEARL, against NumPy for the second seed."""

import numpy as np
import pytest
import torch
from pytest import approx
from scipy.special import expit
from toys import array, forward, toy_learner

from omrl_core.compute.batch import Batch
from omrl_core.methods.er_trl.objective import entropy
from omrl_core.objectives.base import Encoding


def gaussian_entropy(actions):
    covariance = np.atleast_2d(np.cov(actions.T)) + 1e-5 * np.eye(actions.shape[1])
    return np.linalg.slogdet(covariance)[1] / 2


def test_the_gans_losses():
    learner = toy_learner("er-trl", tasks=3)
    gan, z = learner.objectives["entropy"], learner.encoder(learner.next_context(0))
    batch = learner.draw_batch()
    fake = gan.generate(batch.obs, z)
    real_d, fake_d = (
        expit(forward(gan.discriminator, 1, array(batch.obs)[1], array(a)[1], z=array(z)[1]))
        for a in (batch.actions, fake)
    )
    expected = np.mean(-np.log(real_d) - np.log(1 - fake_d))
    assert gan.discriminator_loss(batch, fake, z)[1].item() == approx(expected, rel=1e-5)
    assert gan.generator_loss(batch, fake, z)[1].item() == approx(-np.log(fake_d).mean(), rel=1e-5)


def test_the_encoder_raises_the_entropy_of_generated_actions_and_leaves_the_gan_alone():
    learner = toy_learner("er-trl", tasks=3, objectives={"entropy": {"gan_steps": 3}})
    gan, z = learner.objectives["entropy"], learner.encoder(learner.next_context(0))
    with learner.rng.rehearsing() as draws:
        loss = gan.loss(Encoding(None, learner.tasks, None, z))
    with learner.rng.repeating(draws):
        obs = learner.data.context(learner.data.anywhere(learner.tasks, gan.batch)).obs
    inputs = array(obs)[1], array(draws[-1][1])[1]
    actions = np.tanh(forward(gan.generator, 1, *inputs, z=array(z)[1]))
    assert loss[1].item() == approx(-np.mean([gaussian_entropy(a) for a in actions]), rel=1e-3)
    assert torch.autograd.grad(loss.sum(), z)[0].all()
    assert gan.trained_with_encoder() == []
    assert gan.generator_optimiser.steps == gan.discriminator_optimiser.steps == 3


@pytest.mark.parametrize(("count", "size"), [(256, 17), (9, 1), (8, 17)])
def test_the_entropy_is_half_the_log_determinant_even_of_too_few_actions(count, size):
    rng = np.random.default_rng(0)
    actions = np.tanh(rng.normal(size=(count, size)) @ rng.normal(0, 0.2, (size, size)))
    given = torch.tensor(actions[None, None], dtype=torch.float32, requires_grad=True)
    assert entropy(given).item() == approx(gaussian_entropy(actions), rel=1e-2)
    assert torch.autograd.grad(entropy(given).sum(), given)[0].isfinite().all()


def test_pearls_encoder_descends_the_q_loss_alone():
    """Adam's first step moves each weight against the sign of its gradient."""
    learner = toy_learner("pearl", tasks=3, encoder={"latent": 6})
    net, brac = learner.encoder.net, learner.backbone
    context, batch = learner.next_context(0), learner.draw_batch()
    learner.next_context, learner.draw_batch = lambda step: context, lambda: batch
    c, b = (Batch(*(array(part)[1] for part in one)) for one in (context, batch))
    raw = forward(net, 1, c.obs, c.actions, c.rewards[..., None])
    future = forward(brac.v_target, 1, b.next_obs, z=np.tanh(raw).mean(1))[..., 0]
    target = brac.reward_scale * b.rewards + brac.discount * future

    def q_loss(shift):
        z = np.tanh(raw + shift).mean(1)
        qs = (forward(brac.q.net, 1, b.obs, b.actions, z=z, head=k)[..., 0] for k in range(2))
        return sum(np.mean((q - target) ** 2) for q in qs)

    gradient = np.array([(q_loss(1e-6 * one) - q_loss(-1e-6 * one)) / 2e-6 for one in np.eye(6)])
    before = array(net.bias)[1, 0]
    learner.update(0)
    expected = -brac.critic_optimiser.lr * np.sign(gradient)
    assert array(net.bias)[1, 0] - before == approx(expected, rel=1e-2)
