"""Meta-World's scripted policies plus Gaussian noise: the experts of GCC's released code."""

import numpy as np
from metaworld.policies import ENV_POLICY_MAP

from omrl_core.collect.base import Order
from omrl_core.collect.review import review_success
from omrl_core.data.dataset import Dataset
from omrl_core.envs.rollout import Rollout
from omrl_core.envs.sawyer_maths import quickened
from omrl_core.errors import OmrlError
from omrl_core.resolve import Weight
from omrl_core.types import Array


def scripted_round(order: Order, noise: float, episode: int) -> Rollout:
    spec = order.family.spec
    script = quickened(ENV_POLICY_MAP[f"{order.family.name}-v3"])().get_action
    streams = map(np.random.default_rng, order.seeds("expert actions", episode))
    errors = iter(np.stack([rng.normal(0, noise, (spec.horizon, spec.act)) for rng in streams], 1))

    def act(obs: Array, reward: Array) -> Array:
        return np.array([script(row) for row in order.env.reveal(obs.astype(float))]) + next(errors)

    return order.run(act, "expert", episode)


def scripted(order: Order, *, noise: Weight = 0.1) -> dict[str, Dataset]:
    if order.family.group != "metaworld":
        raise OmrlError(f"{order.family.name} has no scripted expert. Use the collector 'sac'.")
    rounds = []
    for episode in range(order.episodes):
        rounds.append(scripted_round(order, noise, episode))
        order.progress((episode + 1) / order.episodes)
    review_success(order, rounds)
    return {"expert": order.dataset("expert", rounds, collector="scripted", noise=noise)}
