"""Uniformly random actions: the `random` quality, and the zero of the score."""

import numpy as np

from omrl_core.collect.base import Order, collector
from omrl_core.data.dataset import Dataset
from omrl_core.envs.rollout import Rollout


def uniform_round(order: Order, purpose: str, episode: int) -> Rollout:
    spec, streams = order.family.spec, order.streams(purpose, episode)
    steps = iter(np.stack([rng.uniform(-1, 1, (spec.horizon, spec.act)) for rng in streams], 1))
    still = np.zeros((len(streams), spec.act))
    return order.run(lambda obs, reward: (next(steps), still), purpose, episode)


@collector("random")
def uniform(order: Order) -> dict[str, Dataset]:
    rounds = []
    for episode in range(order.episodes):
        rounds.append(uniform_round(order, "random", episode))
        order.progress((episode + 1) / order.episodes)
    return {"random": order.dataset("random", rounds, collector="uniform")}
