"""Samplers on ragged data whose observations spell out their task, episode and step."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from timing import noise

from omrl_core.adapt.contexts import random_trajectory, random_transitions
from omrl_core.agents.base import counted_steps, transitions
from omrl_core.compute.batch import Windows
from omrl_core.compute.streams import Streams
from omrl_core.data.coverage import breadth, coverage
from omrl_core.data.dataset import Dataset, Meta
from omrl_core.data.sampler import Data, Sampler
from omrl_core.data.splits import split
from omrl_core.types import Spec

episode = st.tuples(st.integers(1, 6), st.booleans())
layouts = st.lists(st.lists(episode, min_size=1, max_size=4), min_size=2, max_size=5)
seeds = st.integers(0, 1000)


def labelled(layout):
    rows = [(task, *one) for task, episodes in enumerate(layout) for one in episodes]
    task, lengths, terminated = map(np.array, zip(*rows, strict=True))
    obs = np.array([(task[e], e, t) for e, n in enumerate(lengths) for t in range(n + 1)], "f4")
    code = np.array([10 * e + t for e, n in enumerate(lengths) for t in range(n)], "f4")
    meta = Meta("toy", "expert", 6, list(range(len(layout))))
    arrays = obs, code[:, None] / 1000, code, lengths, terminated, task, -np.ones_like(task)
    return Dataset(meta, *arrays, dense_rewards=-code).checked("toy")


def assert_whole_transitions(batch, tasks, data):
    task, episode, step = batch.obs.long().unbind(-1)
    assert (task == tasks[..., None]).all()
    assert torch.equal(batch.next_obs, batch.obs + torch.tensor([0, 0, 1]))
    assert torch.equal(batch.rewards, 10.0 * episode + step)
    assert torch.allclose(1000 * batch.actions[..., 0], batch.rewards)
    last = step + 1 == torch.tensor(data.lengths)[episode]
    assert torch.equal(batch.done.bool(), last & torch.tensor(data.terminated)[episode])


@given(layouts, seeds, st.sampled_from(["anywhere", "consecutive", "trajectory"]), st.booleans())
def test_batches_hold_whole_transitions_of_the_asked_tasks(layout, seed, how, repeats):
    data = labelled(layout)
    sampler = Sampler(data, Streams([seed, seed + 1]), normalise=False, dense_critic=True)
    tasks = sampler.tasks(3, repeats)
    rows = getattr(sampler, how)(tasks, 9)
    assert repeats or all(len(set(row)) == min(3, len(layout)) for row in tasks.tolist())
    assert_whole_transitions(sampler.context(rows), tasks, data)
    assert torch.equal(sampler.batch(rows).rewards, -sampler.context(rows).rewards)


@given(layouts, seeds)
def test_every_row_can_be_drawn_and_a_trajectory_is_all_of_one_episode(layout, seed):
    data = labelled(layout)
    sampler = Sampler(data, Streams([seed]), normalise=False, dense_critic=False)
    rows = sampler.anywhere(sampler.every_task(), 2000)
    assert rows.unique().tolist() == list(range(len(data.rewards)))
    assert torch.equal(sampler.batch(rows).rewards, sampler.context(rows).rewards)
    for obs in sampler.context(sampler.trajectory(sampler.every_task(), 6)).obs[0].long():
        (episode,) = obs[:, 1].unique().tolist()
        assert obs[:, 2].unique_consecutive().tolist() == list(range(data.lengths[episode]))


@given(layouts, seeds, st.sampled_from([0.5, 1e4]))
def test_preferred_rows_are_of_the_asked_tasks_whatever_the_weight(layout, seed, weight):
    data = labelled(layout)
    sampler = Sampler(data, Streams([seed, seed + 1]), False, False, weight)
    tasks = sampler.tasks(3, repeats=True)
    assert_whole_transitions(sampler.context(sampler.preferred(tasks, 50)), tasks, data)


@pytest.mark.parametrize("unit", [1, 1000])
def test_better_episodes_are_preferred_by_their_return_in_units_of_the_rewards(unit):
    data = labelled([[(6, False), (3, True)], [(2, True), (6, False), (6, False)]])
    data = replace(data, actions=0 * data.actions, rewards=unit * data.rewards)
    sampler = Sampler(data, Streams([0]), False, False, return_weight=1)
    counts = sampler.preferred(sampler.every_task(), 200_000).flatten().bincount() / 200_000
    returns, spread = np.array([15, 33, 41, 195, 255]), np.std(data.rewards / unit)
    each = np.repeat(np.exp(returns / (6 * spread)), [6, 3, 2, 6, 6])
    wanted = np.r_[each[:9] / each[:9].sum(), each[9:] / each[9:].sum()]
    np.testing.assert_allclose(counts, wanted, atol=0.003)


@pytest.mark.parametrize(("widths", "share"), [((1, 1), 1), ((0.5, 0.2), 0.1), ((0.3, 0), 0)])
def test_coverage_is_the_share_of_actions_tried_in_a_state_of_a_task(widths, share):
    """Actions are uniform over a box, whose centre depends on the state and the task."""
    data, rng = noise("toy", Spec(1, 2, 50), [[0], [1]], 40), np.random.default_rng(0)
    episode = np.repeat(np.arange(80), 50)
    centre = (2 * data.obs[np.arange(4000) + episode] - 1) * (2 * data.task[episode, None] - 1)
    actions = (1 - np.array(widths)) * centre + widths * rng.uniform(-1, 1, (4000, 2))
    data = replace(data, actions=actions.astype("f4"))
    assert coverage(data) == pytest.approx(share, rel=0.1, abs=0.002)
    sampler = Sampler(data, Streams([0]), False, False, return_weight=2)
    assert sampler.return_weight == pytest.approx(0 if share > 0.25 else 2, abs=0.08)


def test_label_noise_blurs_only_the_entries_that_label_a_task():
    data = labelled([[(6, False)] * 4] * 3)
    data = replace(data, obs=data.obs % np.array([3, 4, 7], "f4"))  # episodes count within a task
    plain, noisy = (Sampler(data, Streams([0]), False, False, 0, noise) for noise in (0, 2))
    rows = plain.anywhere(plain.every_task(), 4000)
    clean, batch = plain.batch(rows), noisy.batch(rows)
    assert (batch.obs - clean.obs).std((0, 1, 2)) == pytest.approx([2 * (2 / 3) ** 0.5, 0, 0], 0.03)
    torch.testing.assert_close(batch.next_obs - batch.obs, clean.next_obs - clean.obs)
    assert torch.equal(noisy.context(rows).obs, clean.obs)
    shift = noisy.blurred(clean, 3, 1).obs - clean.obs  # as a context is: once for each task
    assert shift.std(2).max() < 1e-6 < shift[..., 0].abs().min()


def test_an_experts_noise_on_a_lone_action_is_narrow():
    data = noise("toy", Spec(1, 1, 50), [[0], [1]], 40)
    actions = np.random.default_rng(0).normal(0, 0.17, data.actions.shape).astype("f4")
    assert breadth(replace(data, actions=actions)) == 0
    assert breadth(replace(data, actions=2 * actions)) == 1


def test_one_episode_per_task_counts_as_narrow():
    assert coverage(noise("toy", Spec(1, 2, 50), [[0], [1]], 1)) == 0


@given(layouts, seeds, st.sampled_from([None, 1, 7]))
def test_offline_contexts_hold_whole_transitions_of_each_task(layout, seed, n):
    data, rng = labelled(layout), np.random.default_rng(seed)
    context = random_transitions(data, n, rng) if n else random_trajectory(data, rng)
    steps, weights = counted_steps(context)
    assert (weights.sum(1) == (n or context.episodes.lengths[:, 0])).all()
    batch = transitions(context, steps, Sampler(data, Streams([0]), False, False).normaliser)
    counted = torch.from_numpy(weights > 0)
    batch = type(batch)(*(part[0][counted][:, None] for part in batch))
    assert_whole_transitions(batch, counted.nonzero()[:, 0], data)


@given(layouts, seeds)
def test_a_split_parts_the_tasks_and_loses_nothing(layout, seed):
    data = labelled(layout)
    train, test = split(data, len(layout) // 2, seed)
    assert sorted(train.meta.task_ids + test.meta.task_ids) == data.meta.task_ids
    assert sorted([*train.rewards, *test.rewards]) == sorted(data.rewards)
    for part in (train, test):
        assert set(part.checked("part").obs[:, 0]) == set(part.meta.task_ids)


def test_rewards_are_not_centred_where_episodes_can_end_early():
    for ends in (False, True):
        sampler = Sampler(labelled([[(6, ends)], [(6, False)]]), Streams([0]), True, False)
        assert sampler.critic_rewards.std(correction=0).item() == pytest.approx(1)
        assert (abs(sampler.critic_rewards.mean()) > 1) == ends


@given(layouts, seeds, st.integers(1, 8), st.sampled_from(["left", "right"]))
def test_a_window_is_consecutive_steps_of_one_episode_and_then_zeros(layout, seed, length, pad):
    data = labelled(layout)
    plain = Data(Sampler(data, Streams([seed]), normalise=False, dense_critic=True))
    tasks = plain.tasks(2, repeats=True)
    windows = plain.windows(tasks, 3, length, pad)
    assert windows.obs.shape == (2, 3, length, 3)
    for row, column in np.ndindex(2, 3):
        one = Windows(*(part[row, column] for part in windows))
        task, episode, start = one.obs[one.mask][0].long().tolist()
        steps = [*range(start, data.lengths[episode])][:length]
        mask = [True] * len(steps) + [False] * (length - len(steps))
        assert task == tasks[row] and one.mask.tolist() == (mask if pad == "right" else mask[::-1])
        assert one.obs[one.mask].tolist() == [[task, episode, step] for step in steps]
        assert one.timesteps[one.mask].tolist() == steps
        to_go = [sum(10 * episode + t for t in range(s, data.lengths[episode])) for s in steps]
        assert one.returns_to_go[one.mask].tolist() == to_go
        real = type(one.transitions)(*(part[one.mask] for part in one.transitions))
        assert_whole_transitions(real, tasks[row], data)
        assert not any(part[~one.mask].any() for part in one)
    dense = plain.windows(tasks, 3, length, pad, critic=True)
    assert torch.equal(dense.rewards, -(10 * dense.obs[..., 1] + dense.obs[..., 2]))


@given(layouts, seeds)
def test_whole_episodes_keep_their_raw_returns_when_normalised(layout, seed):
    data = labelled(layout)
    plain = Data(Sampler(data, Streams([seed]), normalise=True, dense_critic=False))
    drawn = plain.episodes(plain.every_task(), 100)
    for task, (masks, to_go) in enumerate(zip(drawn.mask, drawn.returns_to_go, strict=True)):
        own = zip(data.lengths[data.task == task], data.returns[data.task == task], strict=True)
        assert set(zip(masks.sum(1).tolist(), to_go[:, 0].tolist(), strict=True)) == set(own)
