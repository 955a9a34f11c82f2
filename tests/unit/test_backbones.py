"""Each policy learner's losses against a direct NumPy reading of its paper, for the second seed."""

import numpy as np
import pytest
import torch
from pytest import approx
from scipy.stats import laplace, norm
from toys import array, forward, point_data, softplus, toy_learner

from omrl_core.compute.batch import Batch
from omrl_core.compute.optim import Adam, frozen_copy, soft_update


class Case:
    """A backbone, one batch in which some transitions terminate, and replayable noise."""

    def __init__(self, name, **options):
        fixed = {"loosening": 1} if name in ("brac", "td3bc") else {}
        learner = toy_learner("focal", tasks=3, backbone=name, **{name: fixed | options})
        self.net, self.rng = learner.backbone, learner.rng
        batch = learner.draw_batch()
        self.batch = batch._replace(done=(self.rng.uniform(*batch.done.shape[1:]) < 0.3).float())
        self.latent = self.rng.normal(3, learner.agent.latent)
        self.b, self.z = Batch(*(array(part)[1] for part in self.batch)), array(self.latent)[1]
        self.noise = array(self.replay().normal(*self.b.actions.shape))[1]
        self.replay()

    def replay(self):
        self.rng.restart("case")
        return self.rng

    def q(self, critic, obs, actions, head=0):
        return forward(critic.net, 1, obs, actions, z=self.z, head=head)[..., 0]

    def lowest(self, critic, obs, actions):
        return np.minimum(self.q(critic, obs, actions, 0), self.q(critic, obs, actions, 1))

    def v(self, net, obs):
        return forward(net, 1, obs, z=self.z)[..., 0]

    def gaussian(self, obs, policy=None):
        mean, log_std = np.split(forward((policy or self.net.policy).net, 1, obs, z=self.z), 2, -1)
        return mean, log_std.clip(-20, 2)

    def sample(self, obs):
        mean, log_std = self.gaussian(obs)
        raw = mean + np.exp(log_std) * self.noise
        density = norm.logpdf(raw, mean, np.exp(log_std)) - np.log(1 - np.tanh(raw) ** 2 + 1e-6)
        return np.tanh(raw), density.sum(-1)

    def twin_error(self, target):
        b = self.b
        return sum(np.mean((self.q(self.net.q, b.obs, b.actions, h) - target) ** 2) for h in (0, 1))

    def update(self):
        metrics = self.net.update(lambda: self.batch, self.latent, 0)
        return {name: value[1].item() for name, value in metrics.items()}


@pytest.mark.parametrize(("name", "loosest"), [("brac", 0.02), ("td3bc", 200)])
def test_the_constraint_loosens_as_the_data_broadens(name, loosest):
    def alpha(**how):
        options = {name: {"alpha": 2, "loosening": 100}}
        learner = toy_learner("oracle", (0,), point_data(**how)[0], backbone=name, **options)
        return float(learner.backbone.alpha)

    assert alpha() == 2
    assert alpha(episodes=0, wandering=30) == approx(loosest)


def close(value):
    return approx(value, rel=2e-3)


@pytest.mark.parametrize("value_penalty", [False, True])
@pytest.mark.parametrize("form", ["dual", "primal", "laplace", "none"])
def test_brac(form, value_penalty):
    options = {"alpha": 3, "alpha_lr": 1, "temperature": 1, "reward_scale": 5, "discount": 0.9}
    # A dual critic that barely moves lets the whole update be checked from its starting weights.
    options |= {"dual_lr": 1e-12, "output_penalty": 0.1, "value_penalty": value_penalty}
    options |= {"divergence": "primal", "behaviour": form} if form == "laplace" else {}
    case = Case("brac", behaviour_std=0.5, **{"divergence": form} | options)
    net, b = case.net, case.b
    action, log_prob = case.sample(b.obs)
    if form == "dual":
        own, logged = (softplus(case.q(net.dual, b.obs, a)) for a in (action, b.actions))
        delta = np.log(own + 1e-8) - logged + 1
    elif form == "primal":
        delta = log_prob - norm.logpdf(action, b.actions, 0.5).sum(-1)
    elif form == "laplace":
        delta = log_prob - laplace.logpdf(action, b.actions, 0.5 / laplace.std()).sum(-1)
    else:
        delta = 0 * log_prob
    soft = case.lowest(net.q, b.obs, action) - log_prob
    mean, log_std = case.gaussian(b.obs)
    policy = np.mean(3 * delta - soft) + 0.1 * (np.mean(mean**2) + np.mean(log_std**2))
    future = case.v(net.v_target, b.next_obs) - value_penalty * 3 * delta
    critic = case.twin_error(5 * b.rewards + 0.9 * (1 - b.done) * future)
    critic += np.mean((case.v(net.v, b.obs) - soft) ** 2)
    expected = {"policy_loss": policy, "critic_loss": critic, "divergence": delta.mean()}
    assert case.update() == close(expected)
    assert net.alpha[1].item() == close(max(0, 3 + delta.mean() - 0.05))


def test_bracs_dual_critic():
    case = Case("brac", divergence="dual")
    case.net.dual.net.weight.data *= 5  # so that some outputs pass the penalty's threshold
    chosen, b = case.net.policy.sample(case.batch.obs, case.latent, case.rng), case.b
    action, share = array(chosen.action)[1], array(case.replay().uniform(*b.done.shape, 1))[1]
    own, logged, mixed = (
        case.q(case.net.dual, b.obs, a)
        for a in (action, b.actions, share * action + (1 - share) * b.actions)
    )
    penalty = np.mean(np.maximum(np.abs(mixed) - 1, 0) ** 2)
    expected = -np.mean(np.log(softplus(own) + 1e-8) - softplus(logged) + 1) + 5 * penalty
    case.replay()
    assert penalty > 0
    assert case.net.dual_loss(case.batch, case.latent, chosen)[1].item() == close(expected)


def test_bracs_stored_alpha_does_not_wind_up():
    case = Case("brac", divergence="none", alpha=0.01, alpha_lr=1)
    case.update()
    assert case.net.alpha.flatten().tolist() == [0, 0]


@pytest.mark.parametrize("soft_backup", [False, True])
def test_sac(soft_backup):
    case = Case("sac", soft_backup=soft_backup, temperature=0.4, discount=0.9, reward_scale=2)
    net, b = case.net, case.b
    action, log_prob = case.sample(b.next_obs)
    future = case.lowest(net.q_target, b.next_obs, action) - soft_backup * 0.4 * log_prob
    critic = case.twin_error(2 * b.rewards + 0.9 * (1 - b.done) * future)
    assert net.critic_loss(case.batch, case.latent)[1].item() == close(critic)
    action, log_prob = case.sample(b.obs)
    chosen = net.policy.sample(case.batch.obs, case.latent, case.replay())
    policy = np.mean(0.4 * log_prob - case.lowest(net.q, b.obs, action))
    assert net.policy_loss(case.batch, case.latent, chosen)[1].item() == close(policy)


def test_td3bc():
    case = Case("td3bc", alpha=2.5, discount=0.9, target_noise=0.4, reward_scale=5)
    net, b = case.net, case.b
    action = np.tanh(case.gaussian(b.next_obs, net.policy_target)[0])
    action = (action + (0.4 * case.noise).clip(-0.5, 0.5)).clip(-1, 1)
    target = 5 * b.rewards + 0.9 * (1 - b.done) * case.lowest(net.q_target, b.next_obs, action)
    assert net.critic_loss(case.batch, case.latent)[1].item() == close(case.twin_error(target))
    action = np.tanh(case.gaussian(b.obs)[0])
    q = case.q(net.q, b.obs, action)
    policy = np.mean((action - b.actions) ** 2) - 2.5 * q.mean() / np.abs(q).mean()
    assert net.policy_loss(case.batch, case.latent)[1].item() == close(policy)


def test_iql():
    case = Case("iql", discount=0.9)
    net, b = case.net, case.b
    advantage = case.lowest(net.q_target, b.obs, b.actions) - case.v(net.v, b.obs)
    critic = case.twin_error(b.rewards + 0.9 * (1 - b.done) * case.v(net.v, b.next_obs))
    critic += np.mean(np.abs(0.7 - (advantage < 0)) * advantage**2)
    mean, log_std = case.gaussian(b.obs)
    log_prob = norm.logpdf(b.actions, np.tanh(mean), np.exp(log_std.clip(min=-5))).sum(-1)
    policy = -np.mean(np.minimum(np.exp(3 * advantage), 100) * log_prob)
    assert case.update() == close({"critic_loss": critic, "policy_loss": policy})


def test_cloning():
    case = Case("bc")
    expected = np.mean((np.tanh(case.gaussian(case.b.obs)[0]) - case.b.actions) ** 2)
    assert case.update() == close({"policy_loss": expected})


def test_adam_matches_torchs_optimiser():
    ours, theirs = (torch.linspace(-1, 2, 7).view(1, 7).requires_grad_() for _ in range(2))
    adam, reference = Adam([ours], 0.1), torch.optim.Adam([theirs], 0.1)
    for _ in range(5):
        adam.minimise((ours**4).sum(1))
        reference.zero_grad()
        (theirs**4).sum().backward()
        reference.step()
    torch.testing.assert_close(ours, theirs)


def test_a_target_moves_by_its_rate():
    source = torch.nn.Linear(1, 1, bias=False)
    target = frozen_copy(source)
    target.weight.data[:], source.weight.data[:] = 1.0, 3.0
    soft_update(target, source, 0.25)
    assert (target.weight.item(), source.weight.item()) == (1.5, 3.0)
