"""What an imported dataset's task family adds to it: a check of rewards, and reference returns."""

from dataclasses import replace

import numpy as np

from omrl_core.collect.base import Order
from omrl_core.collect.uniform import uniform_round
from omrl_core.data.dataset import Dataset
from omrl_core.data.formats.options import Options
from omrl_core.data.formats.rows import Log
from omrl_core.envs.base import ArrayFamily, TaskFamily

RANDOM_EPISODES = 100  # at least this many in all, and 3 in each task
TOLERANCE = 0.01  # folder names round a task's parameters to three decimals


def completed(dataset: Dataset, family: TaskFamily | None, options: Options, log: Log) -> Dataset:
    if isinstance(family, ArrayFamily):
        dataset = _with_checked_rewards(dataset, family, log)
    count = dataset.task_count
    expert = None if options.expert_return is None else [options.expert_return] * count
    if expert is None and dataset.meta.quality == "expert":
        expert = dataset.task_returns.tolist()
    random = None if options.random_return is None else [options.random_return] * count
    if random is None and family and expert and _needs_random(family):
        order = Order(family, np.array(dataset.meta.tasks), range(count), seed=0, episodes=0)
        rounds = range(max(3, -(-RANDOM_EPISODES // count)))
        returns = [uniform_round(order, "random", i).episodes.returns for i in rounds]
        random = np.mean(returns, 0).tolist()
    if family and not expert:
        log.note("Results will have returns but no score, unless --expert-return gives its scale.")
    return replace(
        dataset, meta=replace(dataset.meta, expert_returns=expert, random_returns=random)
    )


def _needs_random(family: TaskFamily) -> bool:
    return not np.isfinite(family.score(np.ones(1), 1.0, np.nan)).all()


def _with_checked_rewards(dataset: Dataset, family: ArrayFamily, log: Log) -> Dataset:
    """Such a family can repeat any recorded step, which shows a wrong or misplaced task."""
    episode = np.repeat(np.arange(len(dataset.lengths)), dataset.lengths)
    task = dataset.task[episode]
    vectors = np.array(dataset.meta.tasks)[task]
    obs = dataset.obs[np.arange(len(episode)) + episode]
    moved, dense = family.step(vectors, obs, dataset.actions)
    step = family.outcome(vectors, moved, dense)
    wrong = ~np.isclose(dataset.rewards, step.reward, TOLERANCE, TOLERANCE)
    if not wrong.any():
        return dataset
    if step.dense_reward is not None and np.allclose(dataset.rewards, dense, TOLERANCE, TOLERANCE):
        log.note(f"The rewards are the dense ones of {family.name}; sparse ones were derived.")
        sparse = family.outcome(vectors, moved, dataset.rewards).reward.astype(np.float32)
        return replace(dataset, rewards=sparse, dense_rewards=dataset.rewards)
    log.note(
        f"WARNING: {family.name} gives other rewards than those recorded in {wrong.sum():,} of "
        f"{len(wrong):,} steps, first in task {task[wrong][0]}. Check --family, --action-range "
        "and the order of --tasks before trusting an evaluation."
    )
    return dataset
