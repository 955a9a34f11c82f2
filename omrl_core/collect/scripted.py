"""Meta-World's scripted policies plus Gaussian noise: the experts of GCC's released code."""

from collections.abc import Iterator
from itertools import count, islice

import numpy as np
from metaworld.policies import ENV_POLICY_MAP

from omrl_core.collect.base import Order
from omrl_core.collect.review import review_success
from omrl_core.collect.uniform import uniform_round
from omrl_core.data.dataset import Dataset
from omrl_core.envs.rollout import Rollout
from omrl_core.envs.sawyer_maths import quickened
from omrl_core.errors import OmrlError
from omrl_core.resolve import Count, Weight
from omrl_core.types import Array


def scripted_round(
    order: Order, noise: float | Array, episode: int, purpose: str = "expert"
) -> Rollout:
    """`noise` is the standard deviation in all tasks, or [T, 1] in each."""
    spec = order.family.spec
    script = quickened(ENV_POLICY_MAP[f"{order.family.name}-v3"])().get_action
    streams = map(np.random.default_rng, order.seeds(f"{purpose} actions", episode))
    errors = iter(noise * np.stack([r.normal(size=(spec.horizon, spec.act)) for r in streams], 1))

    def act(obs: Array, reward: Array) -> Array:
        return np.array([script(row) for row in order.env.reveal(obs.astype(float))]) + next(errors)

    return order.run(act, purpose, episode)


def medium_rounds(order: Order, noise: float, probes: int) -> Iterator[Rollout]:
    """Episodes whose mean return in each task is about halfway from random to expert.

    A task's noise rises after an episode above that return, and falls after one below it.
    """
    random = uniform_round(order, "probe", 0).episodes.returns
    expert = np.max([scripted_round(order, noise, i).episodes.returns for i in range(probes)], 0)
    level = np.ones(len(order.tasks))
    for episode in count():
        run = scripted_round(order, level[:, None], episode, "medium")
        share = (run.episodes.returns - random) / np.maximum(expert - random, 1)
        level *= np.exp(share.clip(0, 1) - 0.5)
        if episode >= 2 * probes:  # the level has had time to settle
            yield run


def scripted(
    order: Order, *, noise: Weight = 0.1, medium: bool = False, probe_episodes: Count = 2
) -> dict[str, Dataset]:
    """`expert`, or with `medium` the same scripts under enough noise to be halfway to it."""
    if order.family.group != "metaworld":
        raise OmrlError(f"{order.family.name} has no scripted expert. Use the collector 'sac'.")
    experts = (scripted_round(order, noise, episode) for episode in count())
    rounds: list[Rollout] = []
    source = medium_rounds(order, noise, probe_episodes) if medium else experts
    for run in islice(source, order.episodes):
        rounds.append(run)
        order.progress(len(rounds) / order.episodes)
    if medium:
        how = {"noise": "set by return", "expert_noise": noise, "probe_episodes": probe_episodes}
        return {"medium": order.dataset("medium", rounds, collector="scripted", **how)}
    review_success(order, rounds)
    return {"expert": order.dataset("expert", rounds, collector="scripted", noise=noise)}
