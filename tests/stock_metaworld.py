"""Meta-World as it is shipped: the reference for the fast subclasses."""

import pickle

import numpy as np
from metaworld.env_dict import ALL_V3_ENVIRONMENTS
from metaworld.types import Task


def stock_env(name):
    return ALL_V3_ENVIRONMENTS[f"{name}-v3"]()


def stock_episode(env, task, actions):
    """Observations in float32, rewards in float64, and success at each step."""
    data = {"env_cls": type(env), "rand_vec": task.copy(), "partially_observable": True}
    env.set_task(Task("", pickle.dumps(data)))
    first, _ = env.reset()
    obs, rewards, _, _, infos = zip(*map(env.step, actions), strict=True)
    success = [info["success"] > 0 for info in infos]
    return np.array([first, *obs], np.float32), np.array(rewards, float), np.array(success)


def batch_episodes(env, actions):
    """The same from a BatchEnv, for actions [B, H, A]."""
    first = env.reset(np.zeros(len(actions), int))
    steps = [env.step(action) for action in actions.swapaxes(0, 1)]
    return (
        np.stack([first, *(step.obs for step in steps)], 1),
        np.stack([step.reward for step in steps], 1),
        np.stack([step.success for step in steps], 1),
    )
