"""Small datasets and learners, and a NumPy reading of the networks to check losses against."""

from dataclasses import replace
from functools import cache

import numpy as np
import torch
from learner_cases import FAST as FAST
from learner_cases import TOY

from omrl_core import names
from omrl_core.collect.base import Order
from omrl_core.data.splits import split
from omrl_core.learners.train import build
from omrl_core.presets import recipes


def weights(trained):
    checkpoint = trained.checkpoint
    return checkpoint.agent.state_dict() | checkpoint.snapshots


def assert_same(first, second):
    assert weights(first).keys() == weights(second).keys()
    assert [k for k, v in weights(first).items() if not torch.equal(v, weights(second)[k])] == []


@cache
def point_data(family="point-robot", tasks=30, episodes=10, wandering=0):
    """Training and test tasks of a noisy walker that knows the goal, after some random episodes."""
    robot = names.family(family)
    order = Order(robot, robot.tasks(tasks, 100), range(tasks), 100, episodes)
    rng = np.random.default_rng(0)

    def walk(obs, reward):
        return np.clip(10 * (order.tasks - obs), -1, 1) + rng.normal(0, 0.1, obs.shape)

    def wander():
        drift = rng.uniform(-0.6, 0.6, (tasks, 2))
        return lambda obs, reward: drift + rng.uniform(-1, 1, obs.shape)

    actors = [wander() for _ in range(wandering)] + [walk] * episodes
    dataset = order.dataset("expert", [order.run(a, "toy", i) for i, a in enumerate(actors)])
    return split(replace(dataset, meta=replace(dataset.meta, environment=family)), tasks // 5)


def toy_learner(name, seeds=(0, 1), data=None, **changes):
    """A learner whose weights are large enough for every term of a loss to matter."""
    learner = build(data or point_data()[0], recipes.learner(name, TOY, changes), seeds)
    for key, parameter in learner.named_parameters():
        if key.endswith((".weight", ".bias")):
            parameter.data += 0.3 * learner.rng.normal(
                len(parameter) // len(seeds), *parameter.shape[1:]
            ).flatten(0, 1)
    return learner


def array(tensor):
    return tensor.detach().numpy().astype(np.float64)


def forward(net, member, *inputs, z=None, head=0):
    """One member's MLP on inputs [T, N, ·], with z [T, Z] joined to every row."""
    row, x = member * net.heads + head, np.concatenate(inputs, -1)
    weight = array(net.weight0)[row]
    if z is not None:
        x = np.concatenate([x, np.broadcast_to(z[:, None], (*x.shape[:2], z.shape[-1]))], -1)
        weight = np.concatenate([weight, array(net.latent)[row]])
    for layer in range(net.depth):
        weight = array(getattr(net, f"weight{layer}"))[row] if layer else weight
        x = np.maximum(x @ weight + array(getattr(net, f"bias{layer}"))[row], 0)
    return x @ array(net.weight)[row] + array(net.bias)[row]


def softplus(x):
    return np.log1p(np.exp(x))
