"""Prompt-DT and Meta-DT learn to steer a point robot to its goal."""

from dataclasses import replace

import numpy as np
import pytest
from toys import point_data

from omrl_core import api, names
from omrl_core.collect.base import Order
from omrl_core.data.splits import split

pytestmark = pytest.mark.slow
SMALL = {"device": "cpu", "snapshots": 0, "window": 2, "prompt": 2, "warmup": 30}


def test_prompt_dt_follows_its_prompt_and_another_tasks_prompt_misleads():
    data, test = point_data(tasks=100)
    (checkpoint,) = api.train(data, "prompt-dt", steps=600, **SMALL)
    swapped = replace(test, meta=replace(test.meta, tasks=test.meta.tasks[::-1]))
    own, other = (
        api.evaluate(checkpoint, tasks, "offline", context="trajectory").scored.mean()
        for tasks in (test, swapped)
    )
    assert own > -6 and other < -11


def probing_data():
    """Each episode begins with two steps to the right, so only their rewards tell the task."""
    robot, rng = names.family("point-robot-short"), np.random.default_rng(0)
    order = Order(robot, robot.tasks(100, 100), range(100), 100, 10)

    def walker():
        steps = iter(range(robot.spec.horizon))

        def walk(obs, reward):
            heading = (1, 0) if next(steps) < 2 else np.clip(10 * (order.tasks - obs), -1, 1)
            return heading + rng.normal(0, 0.1, obs.shape)

        return walk

    dataset = order.dataset("expert", [order.run(walker(), "toy", i) for i in range(10)])
    return split(replace(dataset, meta=replace(dataset.meta, environment=robot.name)), 20)


def test_meta_dt_finds_the_task_from_its_own_rewards_where_the_data_probes():
    data, test = probing_data()
    (checkpoint,) = api.train(data, "meta-dt", steps=600, model_steps=300, prompt_free=0.5, **SMALL)
    for rule, options in {"unprompted": {}, "self-guided": {"episodes": 4}}.items():
        outcome = api.evaluate(checkpoint, test, rule, **options)
        reached, goals = outcome.rollouts[-1].episodes.obs[:, -1], np.array(test.meta.tasks)
        assert np.corrcoef(reached[:, 0], goals[:, 0])[0, 1] > 0.8
        assert outcome.scored.mean() > test.returns.mean() - 0.7
