from dataclasses import replace

import numpy as np
import pytest
import torch
from pytest import approx
from torch.distributions import Normal, kl_divergence
from torch.utils.flop_counter import FlopCounterMode
from toys import array, forward, point_data, toy_learner

from omrl_core import names
from omrl_core.envs.rollout import rollout
from omrl_core.types import Context


def test_the_population_gru_is_torchs():
    encoder = toy_learner("borel").encoder
    gru = torch.nn.GRU(64, 64, batch_first=True)
    for kind, layer in {"ih": encoder.input_gates, "hh": encoder.hidden_gates}.items():
        getattr(gru, f"weight_{kind}_l0").data = layer.weight[1].T
        getattr(gru, f"bias_{kind}_l0").data = layer.bias[1, 0]
    rng = torch.Generator().manual_seed(0)
    actions, obs, rewards = torch.randn(2, 3, 7, 5, generator=rng).split(2, -1)
    features = torch.cat([encoder.obs(obs), encoder.action(actions), encoder.reward(rewards)], -1)
    states = encoder(torch.zeros(2, 3, 64), actions, rewards[..., 0], obs)
    torch.testing.assert_close(states[1, :, 1:], gru(features.relu()[1])[0], atol=1e-4, rtol=0)


def test_the_kl_chain_starts_at_the_standard_normal():
    learner = toy_learner("borel", seeds=[0])
    beliefs = learner.rng.normal(1, 4, 10)
    q = [Normal(0, 1)] + [Normal(b[:5], (b[5:] / 2).exp()) for b in beliefs[0, 0]]
    terms = [kl_divergence(q[t + 1], q[t]).sum().item() for t in range(4)]
    exists = torch.tensor([[[True, True, False]]])
    assert learner.kl_chain(beliefs, exists, True).item() == approx(np.mean(terms[:3]))
    assert learner.kl_chain(beliefs, exists, False).item() == approx(np.mean(terms[1:3]))


def test_each_belief_decodes_the_rewards_of_its_own_trajectory():
    learner = toy_learner("borel")
    beliefs, targets = (
        learner.rng.normal(2, 3, 10),
        learner.data.context(learner.rng.below(99, 2, 6)),
    )
    learner.rng.restart("test")
    noise, b = array(learner.rng.normal(2, 3, 5))[1, 1], array(beliefs)[1, 1]
    z, layer = b[:, :5] + np.exp(b[:, 5:] / 2) * noise, learner.decoder_features
    seen = np.maximum(
        array(targets.next_obs)[1, 1] @ array(layer.weight)[1] + array(layer.bias)[1], 0
    )
    predicted = forward(learner.decoder, 1, np.stack([seen] * 3), z=z)[..., 0]
    learner.rng.restart("test")
    expected = np.mean((predicted - array(targets.rewards)[1, 1]) ** 2)
    assert learner.reward_error(beliefs, targets)[1, 1].item() == approx(expected, rel=1e-4)


def test_acting_sees_the_beliefs_that_training_relabelled():
    """Over two episodes, so the belief must persist from the first into the second."""
    data, _ = point_data(episodes=3)  # an odd number leaves a trajectory of one episode
    learner = toy_learner("borel", [0], data)
    agent, seen = learner.export(), []
    before, after = learner.relabelled
    assert before.shape[1] == len(data.rewards)
    torch.testing.assert_close(before[0, 1:40], after[0, :39])
    torch.testing.assert_close(before[0, 40], before[0, 0])  # a new trajectory starts afresh
    episodes = [data.episodes(np.array([index])) for index in (0, 1)]
    belief = agent.infer(Context.of(episodes), None)
    torch.testing.assert_close(
        agent.encoder.belief(belief[None])[0, 0], after[0, 39], atol=1e-4, rtol=0
    )

    agent.policy.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][0, 0, 2:]))
    env = names.family("point-robot").make(np.array([[0.0, 1.0]]))
    run = rollout(env, data.spec, agent.actor(belief), np.zeros(1)).episodes
    states = agent.advance(belief, run.actions, run.rewards, run.obs[:, 1:])
    expected = agent.encoder.belief(states[None])[0, 0, :-1]
    torch.testing.assert_close(torch.stack(seen), expected, atol=1e-4, rtol=0)


@pytest.mark.slow
def test_reading_a_trajectory_costs_linearly_in_the_horizon():
    def operations(horizon):
        data, _ = point_data()
        learner = toy_learner("borel", [0], replace(data, meta=replace(data.meta, horizon=horizon)))
        with FlopCounterMode(display=False) as counter:
            for step in range(2 * horizon // learner.window):
                learner.update_vae(step)
        return counter.get_total_flops()

    assert operations(500) == approx(5 * operations(100), rel=0.01)
