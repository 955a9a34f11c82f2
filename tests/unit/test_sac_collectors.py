import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation
from torch.distributions import Normal, TanhTransform, TransformedDistribution

from omrl_core import names
from omrl_core.collect.base import Order
from omrl_core.collect.review import review_returns
from omrl_core.collect.sac import OwnAgents, OwnSettings, sac
from omrl_core.collect.sac_agents import Agents, Settings
from omrl_core.collect.shared_sac import SharedAgent, SharedSettings, shared_sac
from omrl_core.collect.uniform import uniform, uniform_round
from omrl_core.compute.resume import Resume
from omrl_core.data import packed
from omrl_core.envs.point import PointRobot
from omrl_core.errors import OmrlError
from omrl_core.presets.layers import builtin, settle
from omrl_core.resolve import load, options

TOY = {
    "width": 8,
    "batch": 8,
    "random_episodes": 1,
    "iterations": 4,
    "episodes_per_iteration": 1,
    "updates_per_iteration": 3,
    "checkpoints": 1,
    "probe_episodes": 1,
}
EVERYTHING_ON = {**TOY, "standardise": True, "anneal": True, "policy_period": 2, "cooling": 0.5}


def order_for(name, ids, episodes=1, **more):
    family = names.family(name)
    tasks = family.tasks(max(ids) + 1, seed=100)[ids]
    return Order(family, tasks, ids, 100, episodes, **{"warn": lambda message: None, **more})


def preset(name, *tags):
    family = names.family(name)
    return settle(builtin("collect"), {name, family.group, family.protocol, *tags})


def assert_expert_then_medium(order, data):
    random = uniform(order)["random"].returns.mean()
    expert, medium = data["expert"].task_returns, data["medium"].task_returns
    assert expert.min() > -6  # the optimum is -3.85 on average, and standing still gives -20
    assert 0.3 < (medium.mean() - random) / (expert.mean() - random) < 0.7


@pytest.mark.slow
def test_sac_learns_every_task():
    warnings = []
    order = order_for("point-robot", [0, 1, 2, 3], episodes=10, warn=warnings.append)
    data = sac(order, **preset("point-robot", "fast")["sac"])
    assert_expert_then_medium(order, data)
    replay = data["replay"].returns.reshape(4, -1)
    assert replay[:, :10].mean() < -18 and replay[:, -10:].mean() > -6
    assert not warnings


@pytest.mark.slow
def test_shared_sac_learns_every_task():
    order = order_for("point-robot", list(range(12)), episodes=10)
    changes = {"iterations": 50, "batch": 128, "anneal": True, "explorers": 4}
    data = shared_sac(order, **preset("point-robot", "fast")["sac"] | changes)
    assert set(data) == {"expert", "medium", "mixed"}
    assert_expert_then_medium(order, data)


def filled(kind, settings, order):
    agents = kind(order, settings)
    run = uniform_round(agents.explorers(0), "test", 0)
    agents.calibrate([run])
    agents.remember(agents.explorers(0), run)
    return agents, run


def plain_network(net, row, x):
    for layer in range(net.depth):
        x = (x @ getattr(net, f"weight{layer}")[row] + getattr(net, f"bias{layer}")[row]).relu()
    return x @ net.weight[row] + net.bias[row]


@pytest.mark.parametrize("penalty", [0, 2])
@torch.no_grad()
def test_losses_match_the_textbook_formulas(penalty):
    settings = Settings(width=8, batch=16, discount=0.9, temperature=0.3, action_penalty=penalty)
    agents, _ = filled(Agents, settings, order_for("point-robot", [0, 1]))
    agent, rng, z = agents.sac, agents.rng, torch.empty(2, 1, 0)
    for weight in agent.parameters():  # so that targets and twins all differ
        weight += 0.2 * rng.normal(weight.numel())[0].view_as(weight)
    batch = agents.batch()._replace(done=(rng.uniform(1, 16) < 0.3).float())
    rng.restart("same noise")
    critic = agent.critic_loss(batch, z)
    policy = agent.policy_loss(batch, z, agents.policy.sample(batch.obs, z, rng))
    rng.restart("same noise")
    next_noise, noise = rng.normal(16, 2), rng.normal(16, 2)

    def act(task, obs, noise):
        mean, log_std = plain_network(agents.policy.net, task, obs).chunk(2, -1)
        squashed = TransformedDistribution(Normal(mean, log_std.exp()), TanhTransform())
        action = (mean + log_std.exp() * noise).tanh()
        return action, squashed.log_prob(action).sum(-1)

    def twins(q, task, obs, action):
        x = torch.cat([obs, action], -1)
        return torch.stack([plain_network(q.net, 2 * task + twin, x)[:, 0] for twin in (0, 1)])

    for task in (0, 1):
        obs, actions, rewards, next_obs, done = (part[task, 0] for part in batch)
        temperature = agent.log_temperature[task].exp().item()
        action, log_prob = act(task, next_obs, next_noise[task])
        soft = twins(agent.q_target, task, next_obs, action).amin(0) - temperature * log_prob
        errors = twins(agent.q, task, obs, actions) - (rewards + 0.9 * (1 - done) * soft)
        assert_allclose(critic[task], errors.square().mean(1).sum(), rtol=1e-3)
        action, log_prob = act(task, obs, noise[task])
        cost = log_prob + penalty * action.norm(dim=-1) ** 2
        wanted = temperature * cost - twins(agent.q, task, obs, action).amin(0)
        assert_allclose(policy[task], wanted.mean(), atol=1e-3)


@pytest.mark.parametrize("name", ["walker-param", "point-robot-sparse"])
def test_batches_hold_real_steps_and_only_falls_are_terminal(name):
    agents, run = filled(Agents, Settings(batch=3000), order_for(name, [0, 1]))
    batch, episodes = agents.batch(), run.episodes
    for task, length in enumerate(episodes.lengths):
        steps = np.arange(length)
        fell = (steps == length - 1) & (name == "walker-param")
        obs, actions, rewards = episodes.obs[task], episodes.actions[task], run.dense[task]
        wanted = np.column_stack([obs[steps], actions[steps], rewards[steps], obs[steps + 1], fell])
        drawn = np.column_stack([part[task, 0] for part in batch])
        assert_array_equal(np.unique(drawn, axis=0), np.unique(wanted, axis=0))


def test_unhealthy_steps_are_not_learned_from_and_entering_one_is_terminal():
    order = order_for("ant-dir", [0])
    agents, run = filled(Agents, Settings(batch=3000, healthy_only=True), order)

    def healthy(obs):
        up = Rotation.from_quat(obs[:, 1:5], scalar_first=True).apply([0, 0, 1])
        return (obs[:, 0] <= 1) & (up[:, 2] >= 0.3)

    obs, _, _, next_obs, done = (part[0, 0].numpy() for part in agents.batch())
    assert len(np.unique(obs, axis=0)) == healthy(run.episodes.obs[0, :-1]).sum() < 200
    assert healthy(obs).all() and done.any()
    assert_array_equal(done, ~healthy(next_obs))


@pytest.mark.parametrize("lookahead", [1, 3, 500])
@pytest.mark.parametrize("name", ["walker-param", "point-robot"])
def test_lookahead_gives_n_step_targets_that_stop_at_the_episode_s_end(name, lookahead):
    settings = OwnSettings(batch=3000, discount=0.9, lookahead=lookahead)
    agents, run = filled(OwnAgents, settings, order_for(name, [0]))
    episode, wanted = run.episodes[0], {}
    for start in range(episode.lengths):
        stop = min(start + lookahead, episode.lengths)
        earned = sum(0.9 ** (t - start) * run.dense[0, t] for t in range(start, stop))
        fell = episode.terminated and stop == episode.lengths
        future = 0 if fell else 0.9 ** (stop - start) * episode.obs[stop].sum()
        wanted[episode.actions[start].tobytes()] = earned + future
    _, actions, rewards, next_obs, done = (part[0, 0].numpy() for part in agents.batch())
    targets = rewards + 0.9 * (1 - done) * next_obs.sum(-1)
    assert_allclose(targets, [wanted[action.tobytes()] for action in actions], atol=1e-3)


def test_scaled_rewards_give_the_same_values_shifted_and_scaled():
    """V' = (V - usual) / unit solves the scaled equations wherever V solves the plain ones."""
    order, rows = order_for("walker-param", [0]), []
    for scale in (False, True):
        settings = OwnSettings(batch=500, discount=0.9, lookahead=3, scale_rewards=scale)
        agents, run = filled(OwnAgents, settings, order)
        rows.append(agents.batch())
    (plain, scaled), rewards = rows, run.dense[run.episodes.valid]
    usual, unit, later = 10 * rewards.mean(), 10 * rewards.std(), plain.next_obs.sum(-1)
    target = plain.rewards + 0.9 * (1 - plain.done) * later
    found = scaled.rewards + 0.9 * (1 - scaled.done) * (later - usual) / unit
    assert (plain.done == 1).any()
    assert_allclose(found, (target - usual) / unit, atol=1e-4)


def test_relabelled_rewards_are_those_of_the_task_that_the_agent_is_told():
    order = order_for("point-robot", list(range(8)))
    agents, _ = filled(SharedAgent, SharedSettings(batch=400, explorers=1, relabel=0.25), order)
    batch = agents.batch()
    assert torch.equal(batch.obs[..., 2:], batch.next_obs[..., 2:])
    position, told = np.split(batch.next_obs[0, 0].numpy(), 2, -1)
    goals = told * order.tasks.std(0) + order.tasks.mean(0)
    assert_allclose(batch.rewards[0, 0], -np.linalg.norm(position - goals, axis=-1), atol=1e-5)
    assert len(np.unique(told[:100], axis=0)) == 8
    assert_allclose(goals[100:], agents.explorers(0).tasks.repeat(300, 0), atol=1e-5)


@pytest.mark.slow
def test_meta_world_goals_reach_the_collector_and_no_dataset():
    order = order_for("reach", [0])
    agents, _ = filled(Agents, Settings(), order)
    assert_allclose(agents.batch().obs[0, 0, :, -3:], order.tasks[:, 3:].repeat(256, 0), rtol=1e-6)
    for dataset in sac(order, **TOY | {"iterations": 1}).values():
        assert dataset.obs[:, :3].any() and not dataset.obs[:, -3:].any()


def test_a_task_gets_the_same_data_in_any_shard():
    together = sac(order_for("walker-param", [0, 1, 2]), **EVERYTHING_ON)
    for quality, alone in sac(order_for("walker-param", [1]), **EVERYTHING_ON).items():
        beside = together[quality].subset([1]).meta
        for meta in (alone.meta, beside):
            del meta.provenance["action_noise"]  # measured over the shard
        assert alone.meta == beside
        for name, array in alone.arrays().items():
            assert_array_equal(array, together[quality].subset([1]).arrays()[name])


def test_agents_and_their_recordings_are_freed_without_the_cycle_collector():
    agents, _ = filled(Agents, Settings(**TOY, execution="replay"), order_for("point-robot", [0]))
    gc.disable()
    try:
        agents.learn(0)
        owners = [weakref.ref(one) for one in (agents, agents.replay)]
        del agents
        assert [owner() for owner in owners] == [None, None]
    finally:
        gc.enable()


class Killed(Exception):
    pass


@pytest.mark.parametrize(
    ("collector", "name", "settings"),
    [
        (sac, "point-robot-sparse", {**TOY, "learn_temperature": True}),
        (sac, "walker-param", EVERYTHING_ON),
        (sac, "reach", {**EVERYTHING_ON, "iterations": 2}),
        (shared_sac, "cheetah-vel", {**EVERYTHING_ON, "explorers": 1}),
    ],
)
def test_a_killed_run_resumes_to_identical_bytes(collector, name, settings, tmp_path, monkeypatch):
    monkeypatch.setattr(Resume, "interval", 0)
    order, reports = order_for(name, [0] if name == "reach" else [0, 1]), []

    def kill_halfway(fraction):
        if fraction >= 0.4:
            raise Killed

    with pytest.raises(Killed):
        collector(replace(order, scratch=tmp_path, progress=kill_halfway), **settings)
    resumed = collector(replace(order, scratch=tmp_path, progress=reports.append), **settings)
    assert reports[0] > 0.4 and reports == sorted(reports) and reports[-1] == 1
    for quality, undisturbed in collector(order, **settings).items():
        packed.write(undisturbed, tmp_path / "a")
        packed.write(resumed[quality], tmp_path / "b")
        assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_poor_experts_are_named():
    warnings = []
    order = order_for("point-robot", [4, 7, 9], warn=warnings.append)
    review_returns(order, np.array([-4, -19, -14]), np.full(3, -20), best=np.array([-4, -19, -5]))
    assert warnings == [
        "point-robot: the expert of task 7 returns -19, and random actions -20.",
        "point-robot: the expert of task 9 returns -14, and an earlier checkpoint -5.",
    ]
    warnings.clear()
    sac(replace(order, episodes=20), **TOY | {"random_episodes": 20})
    assert len(warnings) == 3


def test_shared_sac_refuses_what_it_cannot_relabel():
    class Windy(PointRobot):
        def step(self, task, obs, action):
            return obs + 0.1 * action, action[:, 0]

    with pytest.raises(OmrlError, match="differ in more than their reward"):
        shared_sac(order_for("hopper-param", [0]), **TOY)
    with pytest.raises(OmrlError, match="cannot relabel"):
        shared_sac(replace(order_for("point-robot", [0]), family=Windy("windy")), **TOY)


@pytest.mark.parametrize("tags", [["fast"], ["paper"], ["fast", "smoke"], ["paper", "smoke"]])
def test_every_preset_names_valid_options(tags):
    for name in names.BUILT_IN["family"]:
        for quality in names.QUALITIES:
            settings = preset(name, quality, *tags)
            collector = settings["collector"]
            given = settings.get(collector, {})
            found = options(load(names.reference("collector", collector)), given, collector)
            assert found.items() >= given.items()
            if collector == "shared-sac":
                assert names.family(name).shared_dynamics and quality in (
                    "expert",
                    "medium",
                    "mixed",
                )


@pytest.mark.parametrize("size", ["fast", "paper"])
def test_presets_have_the_sizes_of_the_papers(size):
    for name, tasks, held_out in [("push", 50, 10), ("cheetah-vel", 100, 20), ("ant-dir", 40, 20)]:
        settings = preset(name, size, "expert")
        assert (settings["tasks"], settings["test_tasks"]) == (tasks, held_out)
        assert names.family(name).task_count == tasks
    for name, steps in [("point-robot-short", 2100), ("ant-dir", 90_000)]:
        run = OwnSettings(**preset(name, size, "replay")["sac"])
        episodes = run.random_episodes + run.iterations * run.episodes_per_iteration
        assert episodes * names.family(name).spec.horizon == steps
