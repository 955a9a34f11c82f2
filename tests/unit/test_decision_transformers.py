"""Prompt-DT and Meta-DT against a NumPy reading of their papers, in training and at test time."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from learner_cases import TOY
from toys import array, point_data

from omrl_core import api, names
from omrl_core.adapt.contexts import random_transitions
from omrl_core.adapt.evaluate import evaluate
from omrl_core.compute.batch import Windows
from omrl_core.data.dataset import Dataset, Meta
from omrl_core.errors import OmrlError
from omrl_core.learners.train import build, train
from omrl_core.methods.meta_dt.learner import best_episodes
from omrl_core.methods.prompt_dt.segments import as_windows, cut, demonstrations, masked, pooled
from omrl_core.presets import recipes
from omrl_core.types import Context

BOTH = pytest.mark.parametrize("name", ["prompt-dt", "meta-dt"])
LENGTHS = np.array([12, 1, 5, 12, 12, 2, 9, 12])  # of two tasks; the short episodes end in a fall
SIZES = {"width": 8, "heads": 2, "window": 4, "prompt": 3, "return_scale": 7}


@cache
def falls():
    rng, steps = np.random.default_rng(0), LENGTHS.sum()
    shapes = (steps + len(LENGTHS), 3), (steps, 2), (steps,)
    arrays = (rng.uniform(-1, 1, shape).astype(np.float32) for shape in shapes)
    tasks = np.repeat([0, 1], 4)
    return Dataset(Meta("toy", "expert", 12, [0, 1]), *arrays, LENGTHS, LENGTHS < 12, tasks, tasks)


def learner_of(name, data=None, **changes):
    """Without dropout, and with weights large enough for every input to matter."""
    learner = build(data or falls(), recipes.learner(name, TOY, SIZES | changes), [0]).eval()
    generator = torch.Generator().manual_seed(0)
    for weight in learner.parameters():
        weight.data += 0.2 * torch.randn(weight.shape, generator=generator)
    learner.export()
    return learner


def linear(layer, x):
    return array(layer.weight) @ np.atleast_1d(x) + array(layer.bias)


def dense(layers, x):
    return np.maximum(linear(layers[0], x), 0)


def norm(layer, x):
    return (x - x.mean()) / np.sqrt(x.var() + 1e-5) * array(layer.weight) + array(layer.bias)


def rows(windows):
    return [Windows(*(array(part[i]) for part in windows)) for i in range(len(windows.mask))]


def tokens(embed, steps):
    """Those of the real steps alone."""
    return [
        linear(layer, value) + array(embed.timestep.weight)[int(steps.timesteps[t])]
        for t in np.flatnonzero(steps.mask)
        for layer, value in [
            (embed.return_to_go, steps.returns_to_go[t] / SIZES["return_scale"]),
            (embed.state, steps.obs[t]),
            (embed.action, steps.actions[t]),
        ]
    ]


def gpt2(block, xs):
    """One token at a time, with two heads of four numbers."""
    qkv = [linear(block.query_key_value, norm(block.attention_norm, x)) for x in xs]
    queries, keys, values = np.reshape(qkv, (-1, 3, 2, 4)).swapaxes(0, 1)
    for i, x in enumerate(xs):
        weights = np.exp((keys[: i + 1] * queries[i]).sum(-1, keepdims=True) / np.sqrt(4))
        x = x + linear(block.mix, ((weights * values[: i + 1]).sum(0) / weights.sum(0)).ravel())
        yield x + linear(block.narrow, dense([block.widen], norm(block.forward_norm, x)))


def code(model, steps, t):
    """zₜ, from the four steps before t."""
    gru, hidden = model.gru, np.zeros(model.gru.hidden_size)
    for i in range(t - 4, t):
        parts = steps.obs[i], steps.actions[i], steps.rewards[i]
        layers = model.embed_obs, model.embed_action, model.embed_reward
        x = np.concatenate([dense(a, b * (i >= 0)) for a, b in zip(layers, parts, strict=True)])
        given = np.split(array(gru.weight_ih_l0) @ x + array(gru.bias_ih_l0), 3)
        own = np.split(array(gru.weight_hh_l0) @ hidden + array(gru.bias_hh_l0), 3)
        reset, keep = (1 / (1 + np.exp(-given[j] - own[j])) for j in (0, 1))
        hidden = (1 - keep) * np.tanh(given[2] + reset * own[2]) + keep * hidden
    return linear(model.code, hidden)


def model_errors(model, steps, t):
    def decode(layers, *inputs):
        return linear(layers[2], dense(layers[1], dense(layers[0], np.concatenate(inputs))))

    s, after = (dense(model.decoder_obs, obs[t]) for obs in (steps.obs, steps.next_obs))
    a, z, errors = dense(model.decoder_action, steps.actions[t]), code(model, steps, t), {}
    if model.reward:
        errors["reward"] = decode(model.reward, s, a, after, z) - steps.rewards[t]
    if model.state:
        errors["state"] = decode(model.state, s, a, z) - steps.next_obs[t]
    return errors


@BOTH
def test_the_loss_is_the_squared_action_error_at_the_real_steps_after_the_prompt(name):
    learner, errors = learner_of(name, batch=12), []
    agent, net = learner.agent, learner.agent.transformer
    prompts, windows = learner.draw(learner.steps - 1)
    assert not prompts.mask.all() and not windows.mask[:, -1].all()
    for prompt, steps in zip(rows(prompts), rows(windows), strict=True):
        if name == "meta-dt":
            states = [
                [*linear(agent.embed_obs, steps.obs[t]), *code(agent.model, steps, t)]
                for t in range(4, 8)
            ]
            steps = Windows(*(part[4:] for part in steps))._replace(obs=np.array(states))
        ahead = tokens(net.prompt_tokens, prompt)
        xs = ahead + [norm(net.token_norm, x) for x in tokens(net.tokens, steps)]
        for block in net.blocks:
            xs = list(gpt2(block, xs))
        for x, logged in zip(xs[len(ahead) + 1 :: 3], steps.actions, strict=False):
            errors.append(np.tanh(linear(net.action, norm(net.final_norm, x))) - logged)
    assert learner.loss(prompts, windows).item() == pytest.approx(np.square(errors).mean(), 1e-4)


@pytest.mark.parametrize("decodes", ["reward", "state", "both"])
def test_the_world_models_loss(decodes):
    learner = learner_of("meta-dt", decodes=decodes)
    windows = pooled(learner.data.windows(torch.arange(2), 8, 1, before=4))
    errors = [model_errors(learner.agent.model, steps, 4) for steps in rows(windows)]
    assert list(errors[0]) == (["reward", "state"] if decodes == "both" else [decodes])
    expected = sum(np.square([one[key] for one in errors]).mean() for key in errors[0])
    assert learner.model_loss(windows).item() == pytest.approx(expected, 1e-4)


@BOTH
def test_an_action_depends_on_the_past_alone_and_not_on_padding(name):
    learner = learner_of(name)
    agent, episodes = (
        learner.agent,
        as_windows(falls().episodes(np.array([0])), learner.data.normaliser),
    )
    prompt, steps = (
        cut(episodes, torch.tensor([at]), n) for at, n in [(10, 3), (0, agent.before + 4)]
    )
    plain = agent(prompt, steps)

    def moved(windows, field, t):
        part = getattr(windows, field).clone()
        part[:, t] += 1
        return windows._replace(**{field: part})

    def changed(prompt, steps):
        return ((agent(prompt, steps) - plain).abs().sum(-1)[0] > 1e-6).tolist()

    for field, first in {"returns_to_go": 2, "obs": 2, "actions": 3}.items():
        assert changed(prompt, moved(steps, field, -2)) == [t >= first for t in range(4)]
        assert all(changed(moved(prompt, field, 1), steps))
        assert not any(changed(moved(prompt, field, 2), steps))  # past its episode's end
    assert changed(prompt, moved(steps, "rewards", -2)) == [False] * 3 + [name == "meta-dt"]
    torch.testing.assert_close(
        agent(masked(prompt, prompt.mask & False), steps), agent(None, steps)
    )


@BOTH
def test_acting_gives_the_transformer_the_steps_that_training_would(name):
    """An episode that returns exactly the target is put into a dataset, and drawn from there."""
    learner, rng, horizon = learner_of(name), np.random.default_rng(0), 12
    agent, episode = learner.agent, falls().episodes(np.array([0]))
    agent.target_return = float(episode.returns[0])
    prompt = agent.infer(Context.of([falls().episodes(np.array([3]))]), rng)
    act, rewards = agent.actor(prompt), np.insert(episode.rewards, 0, 0)
    taken = np.concatenate([act(episode.obs[:, t], rewards[t : t + 1]) for t in range(horizon)])

    played = replace(falls(), actions=np.concatenate([taken, falls().actions[horizon:]]))
    sampler = learner_of(name, played).data.sampler
    starts = (torch.arange(horizon) - 3).clamp(min=0)
    windows = pooled(sampler.windows(starts[None], 4, before=agent.before))
    prompts = Windows(*(part.repeat_interleave(horizon, 0) for part in prompt))
    trained = agent(prompts, windows)[range(horizon), torch.arange(horizon) - starts]
    np.testing.assert_allclose(taken, array(trained), atol=1e-5)
    assert taken.std(0).min() > 0.01


def test_a_prompt_at_test_time_is_a_window_of_training():
    learner, rng, seen = learner_of("prompt-dt"), np.random.default_rng(0), set()
    index = np.array([2, 5])  # of 5 steps and of 2
    for _ in range(20):
        prompt = learner.agent.infer(Context.of([falls().episodes(index)]), rng)
        starts = prompt.timesteps[:, 0]
        drawn = learner.data.sampler.windows(torch.tensor(falls().starts[index]) + starts, 3)
        torch.testing.assert_close(prompt, drawn)
        seen.add(tuple(starts.tolist()))
    assert seen == {(0, 0), (1, 0), (2, 0)}


@BOTH
def test_a_prompt_holds_nothing_of_the_steps_outside_the_context(name):
    agent, context = (
        learner_of(name).agent,
        random_transitions(falls(), 5, np.random.default_rng(0)),
    )
    episodes, outside = context.episodes.copy(), context.weights == 0
    episodes.actions[outside] = episodes.rewards[outside] = np.nan
    unseen = np.pad(outside, [(0, 0), (0, 0), (0, 1)], constant_values=True)
    episodes.obs[unseen & np.roll(unseen, 1, -1)] = np.nan
    full, hidden = (
        agent.infer(one, np.random.default_rng(0))
        for one in (context, replace(context, episodes=episodes))
    )
    torch.testing.assert_close(hidden, full)
    assert full.mask.any(1).all()


def test_loose_transitions_are_stitched_by_their_timesteps():
    episodes, weights = falls().episodes(np.array([[0, 3]])), np.zeros((1, 2, 12))
    weights[0, 0, 4] = weights[0, 1, 1] = 1
    made = demonstrations(Context(episodes, weights))
    early, late = episodes.rewards[0, 1, 1], episodes.rewards[0, 0, 4]
    assert made.rewards.tolist() == [[[early] * 3 + [late] * 2 + [0] * 7]]
    assert made.lengths.tolist() == [[5]]


def test_meta_dt_trains_on_the_worst_predicted_segments_of_its_tasks_best_episodes():
    learner, data = learner_of("meta-dt", decodes="both", batch=200, prompt_free=0.5), falls()
    best = [4 * task + np.argsort(-data.returns[4 * task :][:4]) for task in (0, 1)]
    assert best_episodes(data, 5).tolist() == [[*own, own[0]] for own in best]
    index = np.concatenate([own[:3] for own in best])
    episodes = rows(as_windows(data.episodes(index), learner.data.normaliser))
    assert {12} < set(LENGTHS[index])
    for steps, length, prompt in zip(episodes, LENGTHS[index], rows(learner.prompts), strict=True):
        each = (model_errors(learner.agent.model, steps, t).values() for t in range(length))
        errors = [np.abs(np.concatenate(list(parts))).sum() for parts in each]
        starts = range(4, length - 2) or [max(length - 3, 0)]
        j = max(starts, key=lambda j: sum(errors[j : j + 3]))
        np.testing.assert_array_equal(prompt.actions, steps.actions[j : j + 3])

    assert learner.draw(9)[0] is None
    prompts, windows = learner.draw(10)
    task_of = dict(zip(data.actions[:, 0].tolist(), data.task.repeat(LENGTHS), strict=True))
    pairs = torch.stack([prompts.actions[:, 0, 0], windows.actions[:, 4, 0]], 1)[prompts.mask[:, 0]]
    assert 165 < len(pairs) < 195 and len(pairs[:, 0].unique()) == 6
    assert all(task_of[first] == task_of[second] for first, second in pairs.tolist())


def test_each_phase_of_meta_dt_trains_its_own_part():
    learner = learner_of("meta-dt", prompt_free=0)
    for phase in learner.phases():
        before = {key: weight.clone() for key, weight in learner.agent.named_parameters()}
        phase.update(0)
        moved = {k for k, w in learner.agent.named_parameters() if not torch.equal(w, before[k])}
        assert moved == {k for k in before if k.startswith("model.") != (phase.name == "policy")}


def test_meta_dt_is_prompted_from_its_own_three_best_episodes_so_far():
    data, test = point_data()
    agent, prompts, tasks = learner_of("meta-dt", data).agent, [], np.array(test.meta.tasks)
    noise = np.random.default_rng(0)  # so that no two episodes are alike
    agent.actor = lambda belief, rng=None: (
        prompts.append(belief) or (lambda obs, reward: noise.uniform(-1, 1, obs.shape))
    )
    recipe = recipes.rule("self-guided", TOY, {"episodes": 7})
    outcome = evaluate(agent, names.family("point-robot").make(tasks), tasks, recipe, 0)
    assert len(prompts) == 7 and prompts[0] is None and set(outcome.context_size) == {6 * 20}
    ranks = set()
    for count, prompt in enumerate(prompts[1:], 1):
        for task, own in enumerate(rows(prompt)):
            at, order = own.timesteps.astype(int), np.argsort(-outcome.returns[task, :count])
            taken = (outcome.rollouts[i].episodes.actions[task, at] for i in order)
            ranks.add([np.array_equal(actions, own.actions) for actions in taken].index(True))
    assert ranks == {0, 1, 2}


@pytest.mark.parametrize(("name", "changes", "rule", "options", "size"), [
    ("prompt-dt", {}, "offline", {"context": "trajectory"}, 20),
    ("prompt-dt", {}, "offline", {"transitions": 7}, 7),
    ("prompt-dt", {"prompt": 30}, "shifted", {}, 20),
    ("prompt-dt", {"prompt": 0}, "offline", {}, 20),
    ("meta-dt", {"prompt": 30}, "self-guided", {"episodes": 2}, 20),
    ("meta-dt", {"prompt": 0}, "unprompted", {}, 0),
])  # fmt: skip
def test_the_context_size_is_what_was_given(name, changes, rule, options, size):
    data, test = point_data()
    (trained,) = train(data, recipes.learner(name, TOY, changes | {"steps": 2}), [0], "cpu")
    outcome = api.evaluate(trained.checkpoint, test, rule, train=data, **options)
    assert set(outcome.context_size) == {size} and np.isfinite(outcome.scored).all()


@BOTH
def test_the_target_and_the_scale_come_from_the_training_tasks(name):
    agent, returns = learner_of(name, return_scale=None).agent, falls().returns
    assert agent.target_return == pytest.approx((returns[:4].max() + returns[4:].max()) / 2)
    assert agent.transformer.return_scale == pytest.approx(np.abs(returns).mean())


def test_the_papers_rate_warms_up_linearly_and_stays():
    recipe = recipes.learner("prompt-dt", replace(TOY, preset="paper"), {})
    schedule = build(falls(), recipe, [0]).schedule
    rates = [schedule.base_lrs[0] * schedule.lr_lambdas[0](step) for step in (0, 4999, 40_000)]
    assert rates == pytest.approx([1e-8, 5e-5, 1e-4])


def test_heads_must_divide_the_width():
    with pytest.raises(OmrlError, match="not a multiple of heads"):
        learner_of("prompt-dt", heads=3)


@pytest.mark.parametrize("pad", ["right", "left"])
def test_a_window_can_begin_with_the_steps_before_its_start(pad):
    sampler, start = learner_of("prompt-dt").data.sampler, falls().starts[2]  # of 5 steps
    windows = sampler.windows(torch.tensor([start, start + 1, start + 3]), 3, pad, before=2)
    last = [1, 2, 3, 4, -1] if pad == "right" else [-1, 1, 2, 3, 4]
    expected = np.array([[-1, -1, 0, 1, 2], [-1, 0, 1, 2, 3], last])
    assert windows.timesteps.where(windows.mask, -1).tolist() == expected.tolist()
    actions = falls().actions[start + expected] * (expected >= 0)[..., None]
    np.testing.assert_array_equal(windows.actions, actions)
