"""Meta-World's scripted policies plus Gaussian noise: the experts of GCC's released code."""

from collections.abc import Iterator
from itertools import count, islice

import numpy as np

import omrl_core.envs.simulator  # noqa: F401

# isort: split
from metaworld.policies import ENV_POLICY_MAP

from omrl_core.collect.base import Options, Order, collector
from omrl_core.collect.review import review_success
from omrl_core.collect.stages import MIXED, mixture
from omrl_core.collect.uniform import uniform_round
from omrl_core.data.dataset import Dataset
from omrl_core.envs.rollout import Rollout
from omrl_core.envs.sawyer_maths import quickened
from omrl_core.errors import OmrlError
from omrl_core.presets.tags import Tags
from omrl_core.resolve import Count, Weight
from omrl_core.types import Array

MOST_NOISE = 4.0  # at the first stage of `mixed`, where the script is all but drowned


def scripted_round(
    order: Order, noise: float | Array, episode: int, purpose: str = "expert"
) -> Rollout:
    """`noise` is the standard deviation in all tasks, or [T, 1] in each."""
    script = quickened(ENV_POLICY_MAP[f"{order.family.name}-v3"])().get_action
    errors = iter(noise * order.normal(purpose, episode))

    def act(obs: Array, reward: Array) -> tuple[Array, Array]:
        meant = np.array([script(row) for row in order.env.reveal(obs.astype(float))])
        return meant + next(errors), meant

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


def _prepare(tags: Tags, options: Options) -> Options:
    if tags.group != "metaworld":
        raise OmrlError(
            f"collect.collector: 'scripted' gives only Meta-World's data, not that of "
            f"{tags.family}. Use 'sac' or 'default'."
        )
    return options


@collector("expert", "medium", "mixed", example="reach", prepare=_prepare)
def scripted(order: Order, *, noise: Weight = 0.1, probe_episodes: Count = 2) -> dict[str, Dataset]:
    """`expert`, or the same scripts under more noise.

    `medium` has enough to be halfway to the expert. In `mixed` it falls from stage to stage.
    """
    if order.family.group != "metaworld":
        raise OmrlError(f"{order.family.name} has no scripted expert. Use the collector 'sac'.")
    quality, how = order.quality, Options(noise=noise)
    levels = [noise] * order.episodes
    if quality == "mixed":
        falling = noise + (MOST_NOISE - noise) * np.linspace(1, 0, MIXED) ** 2
        levels = falling[mixture(order.episodes)].tolist()
        how = {"noise": f"from {MOST_NOISE} down", "expert_noise": noise}
    source: Iterator[Rollout]
    source = (scripted_round(order, level, i, quality) for i, level in enumerate(levels))
    if quality == "medium":
        source = medium_rounds(order, noise, probe_episodes)
        how = {"noise": "set by return", "expert_noise": noise, "probe_episodes": probe_episodes}
    rounds: list[Rollout] = []
    for run in islice(source, len(levels)):
        rounds.append(run)
        order.progress(len(rounds) / len(levels))
    if quality == "expert":
        review_success(order, rounds)
    return {quality: order.dataset(quality, rounds, collector="scripted", **how)}
