"""Small datasets whose values say where they came from."""

import numpy as np

from omrl_core import names
from omrl_core.collect.base import Order
from omrl_core.data.dataset import Dataset, Meta


def coded(lengths=((4, 2, 4), (3, 4)), terminated=None, horizon=4, family="toy", **meta):
    """Observation = (task, episode, step). Episodes short of the horizon terminate."""
    flat = np.concatenate(lengths)
    task = np.repeat(np.arange(len(lengths)), [len(row) for row in lengths])
    obs = np.array([(task[e], e, t) for e, n in enumerate(flat) for t in range(n + 1)], np.float32)
    steps = np.arange(flat.sum())
    return Dataset(
        Meta(family, "expert", horizon, list(range(len(lengths))), **meta),
        obs,
        np.stack([np.sin(steps), np.cos(steps)], 1).astype(np.float32),
        (steps / 4).astype(np.float32),
        flat,
        flat < horizon if terminated is None else np.array(terminated, bool),
        task,
        np.full(len(flat), -1),
    )


def walked(name="point-robot", tasks=4, episodes=3, **meta):
    """Noisy walks to the goals of a point family."""
    family, rng = names.family(name), np.random.default_rng(0)
    order = Order(family, family.tasks(tasks, 0), range(tasks), seed=0, episodes=episodes)

    def actor(obs, rewards):
        return (order.tasks - obs + rng.uniform(-0.5, 0.5, obs.shape)).clip(-1, 1).astype("f4")

    rounds = [order.run(actor, "data", episode) for episode in range(episodes)]
    dataset = order.dataset("random", rounds, collector="uniform")
    return Dataset(Meta(**vars(dataset.meta) | {"environment": name} | meta), **dataset.arrays())


def assert_same_arrays(found, expected, without=()):
    for name in (found.arrays().keys() | expected.arrays().keys()) - set(without):
        np.testing.assert_array_equal(
            getattr(found, name), getattr(expected, name), name, strict=True
        )


def files(folder):
    """The bytes of every file under a folder."""
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
