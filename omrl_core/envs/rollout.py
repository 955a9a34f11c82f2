"""The one loop that runs episodes, for collection and evaluation alike."""

from dataclasses import dataclass

import numpy as np

from omrl_core.envs.base import BatchEnv
from omrl_core.errors import Diverged
from omrl_core.types import Actor, Array, Episodes, Spec


@dataclass(frozen=True)
class Rollout:
    """One episode per environment, and what an adapting agent may not see of it."""

    episodes: Episodes
    seeds: Array
    dense_rewards: Array | None  # [B, H]
    success: Array | None  # [B]: at any step
    features: Array | None = None  # [B, H, F]; past an episode's end they mean nothing
    noise: Array | None = None  # [B]: the mean square of each action's noise, summed over steps

    @property
    def dense(self) -> Array:
        """[B, H]: the dense rewards of a sparse family, and the rewards of any other."""
        return self.episodes.rewards if self.dense_rewards is None else self.dense_rewards


def repeating(actions: Array) -> Actor:
    """The actor that takes actions [T, H, A] in turn, whatever it sees."""
    steps = iter(actions.swapaxes(0, 1))
    return lambda obs, reward: next(steps)


def rollout(env: BatchEnv, spec: Spec, actor: Actor, seeds: Array) -> Rollout:
    count = len(seeds)
    obs = np.zeros((count, spec.horizon + 1, spec.obs), np.float32)
    actions = np.zeros((count, spec.horizon, spec.act), np.float32)
    rewards, dense = np.zeros((2, count, spec.horizon), np.float32)
    lengths, live, success = np.zeros(count, np.int64), np.ones(count, bool), np.zeros(count, bool)

    obs[:, 0] = env.reset(seeds)
    reward = np.zeros(count, np.float32)
    features = None
    for t in range(spec.horizon):
        # Copies keep an actor from altering the record.
        action = np.asarray(actor(obs[:, t].copy(), reward.copy()), np.float32)
        if not np.isfinite(action).all():  # MuJoCo would restart silently
            raise Diverged(f"the policy chose a NaN or infinite action at step {t}.")
        action = action.clip(-1, 1)
        step = env.step(action)
        obs[live, t + 1], actions[live, t] = step.obs[live], action[live]
        rewards[live, t] = step.reward[live]
        reward = rewards[:, t]
        if step.dense_reward is not None:
            dense[live, t] = step.dense_reward[live]
        if step.success is not None:
            success |= live & step.success
        if step.features is not None:
            if features is None:
                features = np.zeros((count, spec.horizon, step.features.shape[1]), np.float32)
            features[:, t] = step.features
        lengths += live
        live = live & ~step.terminated
        if not live.any():
            break
    return Rollout(
        Episodes(obs, actions, rewards, lengths, terminated=~live),
        np.asarray(seeds),
        None if step.dense_reward is None else dense,
        None if step.success is None else success,
        features,
    )
