"""The harness and the rules, with an agent whose belief is simply where it walks to."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from toys import FAST, TOY, point_data

from omrl_core import names
from omrl_core.adapt.evaluate import evaluate
from omrl_core.adapt.trial import Trial
from omrl_core.errors import OmrlError
from omrl_core.learners.train import train
from omrl_core.methods.gcc.rule import diverse, gcc
from omrl_core.presets import recipes
from omrl_core.types import Context

ROBOT = names.family("point-robot")
GOALS = np.array([[0.6, 0.8], [-0.8, 0.6]])


class Walker:
    spec, latent = ROBOT.spec, 2
    embeddings = torch.tensor(ROBOT.tasks(9, 0), dtype=torch.float32)[None]

    def __init__(self):
        self.contexts, self.beliefs = [], []

    def prior(self, shape, rng):
        return self.embeddings[0][rng.integers(9, size=shape)]

    def infer(self, context, rng):
        """The mean end point of the episodes that count."""
        kept = context.weights.any(-1)
        self.contexts.append(kept)
        ends = context.episodes.obs[:, :, -1]
        return torch.tensor((ends * kept[..., None]).sum(1) / kept.sum(1)[:, None]).float()

    def actor(self, belief, rng=None):
        self.beliefs.append(belief)
        return lambda obs, reward: 10 * (belief.numpy() - obs)

    def uncertainty(self, episodes, z, measure):
        return np.abs(z[:, 0].numpy())


def run(rule, data=None, **options):
    agent = Walker()
    return agent, evaluate(
        agent, ROBOT.make(GOALS), GOALS, recipes.rule(rule, FAST, options), 0, data
    )


def trial(source="online", episodes=3):
    return Trial(Walker(), ROBOT.make(GOALS), GOALS, source, episodes, 0, point_data()[1])


def test_equation_7_worked_by_hand():
    tried = [torch.tensor([[0.0], [0.0]]), torch.tensor([[10.0], [4.0]])]
    candidates = torch.tensor([[[1.0], [1.0]], [[6.0], [6.0]], [[13.0], [-3.0]]])
    assert diverse(candidates, tried).tolist() == [[6.0], [-3.0]]


@pytest.mark.parametrize("spread", [0, 0.2])
def test_gcc_keeps_exactly_the_episodes_that_set_a_record(spread):
    agent, outcome = run("gcc", spread=spread, initial=4)
    returns, kept = outcome.returns[:, :-1], agent.contexts[-1]
    assert outcome.returns.shape == (2, 20)
    assert kept[:, :4].tolist() == (np.arange(4) == returns[:, :4].argmax(1)[:, None]).tolist()
    assert np.array_equal(kept[:, 4:], returns[:, 4:] > np.maximum.accumulate(returns, 1)[:, 3:-1])
    assert np.array_equal(outcome.scored, returns.max(1))  # the best z is the one scored
    assert not spread or (outcome.scored > returns[:, :4].max(1)).all()


@pytest.mark.parametrize("rollback", [False, True])
def test_a_rejection_keeps_the_belief_unless_rolled_back(rollback):
    agent = Walker()
    agent.infer = lambda context, rng: torch.full((2, 2), -1.0)  # worse than any prior draw
    best = gcc(agent, Trial(agent, ROBOT.make(GOALS), GOALS, "online", 6, 0), rollback=rollback)
    assert torch.equal(agent.beliefs[3], torch.full((2, 2), -1.0))
    assert torch.equal(agent.beliefs[4], best if rollback else agent.beliefs[3])


def test_gcc_runs_each_hypothesis_several_times_within_the_budget():
    agent, outcome = run("gcc", episodes_per_hypothesis=3)
    assert len(outcome.rollouts) == 19
    assert all(torch.equal(agent.beliefs[i], agent.beliefs[i - i % 3]) for i in range(18))


def test_focal_online_starts_at_zero_and_then_believes_everything():
    agent, outcome = run("everything")
    assert len(outcome.rollouts) == 20
    assert not torch.stack(agent.beliefs[:10]).any()
    assert [kept.sum(1).tolist() for kept in agent.contexts] == [[n, n] for n in range(10, 20)]


def test_focal_online_can_explore_exactly_as_gcc_does():
    (_, ours), (_, theirs) = run("everything", prior="empirical"), run("gcc")
    assert np.array_equal(ours.returns[:, :10], theirs.returns[:, :10])


def test_uncertainty_keeps_episodes_below_the_initial_best():
    agent, outcome = run("uncertainty", initial=2)
    values, kept = np.stack(list(outcome.uncertainty.values()), 1), agent.contexts[-1]
    assert kept[:, :2].argmax(1).tolist() == values[:, :2].argmin(1).tolist()
    assert np.array_equal(kept[:, 2:], values[:, 2:] < values[:, :2].min(1, keepdims=True))


def test_random_exploration_acts_uniformly_for_half_the_budget():
    agent, outcome = run("random-exploration")
    actions = np.stack([one.episodes.actions for one in outcome.rollouts[:10]])
    assert actions.std() == pytest.approx(3**-0.5, abs=0.03)
    assert len(agent.beliefs) == 10


def test_a_shifted_context_is_another_tasks_behaviour_with_this_tasks_rewards():
    data, _ = point_data()
    _, outcome = run("shifted", data)
    context, recorded = outcome.rollouts[0].episodes, data.episodes(np.arange(len(data.task)))
    assert len(outcome.rollouts) == 2
    assert all((recorded.obs == path).all((1, 2)).any() for path in context.obs)
    assert np.allclose(
        context.rewards, -np.linalg.norm(context.obs[:, 1:] - GOALS[:, None], axis=-1)
    )


def test_the_harness_refuses_an_episode_beyond_the_budget():
    online, z = trial(), torch.zeros(2, 2)
    online.rollout(z), online.rollout(z)
    for spent in (online, trial("offline"), trial("none")):
        with pytest.raises(OmrlError, match="more than its"):
            spent.rollout(z)


@pytest.mark.parametrize("secret", ["offline", "true_tasks", "foreign_actions", "foreign_episode"])
def test_an_online_rule_gets_nothing_but_its_episodes(secret):
    with pytest.raises(OmrlError, match="may not ask"):
        getattr(trial(), secret)()


def test_a_rule_sees_only_sparse_rewards_and_cannot_alter_the_record():
    sparse = names.family("point-robot-sparse")
    harness = Trial(Walker(), sparse.make(GOALS), GOALS, "online", 2, 0)
    episodes = harness.rollout(torch.zeros(2, 2))
    assert set(vars(episodes)) == {"obs", "actions", "rewards", "lengths", "terminated"}
    assert not episodes.rewards.any()
    episodes.rewards[:] = 9
    assert not harness.finish(torch.zeros(2, 2)).returns.any()


def test_a_nan_action_is_an_error():
    with pytest.raises(OmrlError, match="NaN"):
        trial().rollout(torch.full((2, 2), torch.nan))


@pytest.mark.parametrize(("rule", "options", "size"), [
    ("offline", {}, 20),
    ("offline", {"transitions": 256}, 256),
    ("offline", {"context": "trajectory"}, 20),
    ("shifted", {}, 20),
    ("gcc", {"episodes": 5}, 80),
])  # fmt: skip
def test_an_outcome_states_the_size_of_its_context(rule, options, size):
    assert set(run(rule, point_data()[1].subset([0, 1]), **options)[1].context_size) == {size}


def barely_trained(name):
    changes = {"steps": 3} | ({} if ":" in name else {"policy": {"width": 8}})
    return train(point_data()[0], recipes.learner(name, TOY, changes), [0], "cpu")[
        0
    ].checkpoint.agent


@pytest.mark.parametrize("name", ["focal", "corro", "gcc-plus", "lab.gru:Gru"])
def test_zero_shot_acts_on_what_the_episode_so_far_implies(name):
    agent, rng, beliefs = barely_trained(name), np.random.default_rng(0), []
    actor_from = agent.actor_from
    agent.actor_from = lambda first_obs, z: beliefs.append(z) or actor_from(first_obs, z)
    if name == "gcc-plus":
        agent.slope += 0.3  # so that the first state matters
    outcome = evaluate(agent, ROBOT.make(GOALS), GOALS, recipes.rule("zero-shot", FAST, {}), 0)
    (scored,) = (run.episodes for run in outcome.rollouts)
    assert not outcome.context_size.any() and not beliefs[0].any()
    whole = Context.of([scored])
    torch.testing.assert_close(outcome.belief, agent.infer(whole, rng))
    for step in range(1, 20):
        z = agent.infer(replace(whole, weights=whole.weights * (np.arange(20) < step)), rng)
        torch.testing.assert_close(beliefs[step], z, rtol=1e-3, atol=1e-4)
        act, nothing = agent.actor(z), np.zeros(2)
        act(scored.obs[:, 0], nothing)
        assert np.allclose(act(scored.obs[:, step], nothing), scored.actions[:, step], atol=1e-4)


def test_zero_shot_embeds_each_step_once():
    agent, rows = barely_trained("focal"), []
    agent.encoder.net.register_forward_hook(lambda net, x, y: rows.append(y.shape[2]))
    evaluate(agent, ROBOT.make(GOALS), GOALS, recipes.rule("zero-shot", FAST, {}), 0)
    assert rows == [1] * 19 + [20]  # the last gives the belief that is reported


def test_the_oracle_is_given_an_angle_as_its_cosine_and_sine():
    data, angles = point_data()[0], np.array([[0.5], [0.5 + 2 * np.pi]])
    told = np.array(data.meta.tasks)
    meta = replace(data.meta, tasks=np.arctan2(told[:, 1:], told[:, :1]).tolist())
    circle, rule = np.hstack([np.cos(angles), np.sin(angles)]), recipes.rule("oracle", FAST, {})
    for described, given, known in [(told.tolist(), circle, told), (None, angles, meta.tasks)]:
        dataset = replace(data, meta=replace(meta, described=described))
        (result,) = train(dataset, recipes.learner("oracle", TOY, {"steps": 1}), [0], "cpu")
        z = evaluate(result.checkpoint.agent, ROBOT.make(GOALS), angles, rule, 0, described=circle)
        assert np.allclose(z.belief, (given - np.mean(known, 0)) / np.std(known, 0), atol=1e-4)
