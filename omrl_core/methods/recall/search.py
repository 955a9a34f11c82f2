"""recall's search for what no training task has taught: return to the best point, and go on.

It repeats actions, so it needs tasks whose episodes all start alike and have no noise.
"""

import numpy as np
import torch

from omrl_core.adapt.trial import Trial
from omrl_core.methods.recall.agent import Script
from omrl_core.methods.recall.ascent import Ascent
from omrl_core.methods.recall.memory import Memory
from omrl_core.types import Array

AFRESH = 0.3  # the share of episodes that repeat nothing
BACK = 0.5  # the most of the best rise in reward that a return gives up
EARLIEST, LATEST = 0.3, 0.9  # deadlines, in horizons; a slow way up leaves no time to go on
SKILL_FIRST, SKILL_LATER = 0.8, 0.3  # the chance that an option is a skill, at step 0 and after
SLOWEST, FASTEST = 0.25, 1.3  # an ascent's speed is drawn log-uniformly
GAIN = 0.02  # a smaller share of the reward is no progress
RETURN_WEIGHT = 0.1  # episodes are ranked by their best reward, plus this times their mean


def search(memory: Memory, trial: Trial, patience: int, ascending: bool) -> Script:
    tasks, shape = np.arange(trial.tasks), (trial.tasks, trial.budget, trial.spec.horizon)
    actions, rewards = np.zeros((*shape, trial.spec.act), np.float32), np.zeros(shape)
    for episode in range(trial.budget):
        earlier = starts = 0 * tasks
        if episode >= AFRESH * trial.budget:
            earlier, starts = return_points(rewards[:, :episode], trial.rng)
        seen = trial.run(Explorer(memory, actions[tasks, earlier], starts, patience, ascending))
        if trial.remaining:
            memory.add(seen)
        actions[:, episode] = seen.actions
        rewards[:, episode] = np.where(seen.valid, seen.rewards, seen.rewards[:, :1])
    worth = rewards.max(2) + RETURN_WEIGHT * rewards.mean(2)
    return Script(actions[tasks, worth.argmax(1)])


def return_points(rewards: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """From rewards [T, E, H], each task's episode and step to go on from.

    It is the soonest to make most, or all, of the best rise in reward before a random deadline.
    """
    tasks, _, horizon = rewards.shape
    deadline = rng.uniform(EARLIEST, LATEST, (tasks, 1)) * horizon
    best = np.where(np.arange(horizon) <= deadline, rewards.max(1), -np.inf)
    first, top = best[:, :1], best.max(1, keepdims=True)
    steps = (best >= top - BACK * rng.random((tasks, 1)) ** 2 * (top - first)).argmax(1)
    return rewards[np.arange(tasks), :, steps].argmax(1), steps


class Explorer:
    """An actor that follows `script` until step `starts`, and then one option after another.

    An option is the likeliest untried skill, or an ascent at some speed. It ends when the reward
    has not risen for `patience` steps, or twice that in an ascent, and is below training's best.
    """

    def __init__(
        self, memory: Memory, script: Array, starts: Array, patience: int, ascending: bool
    ) -> None:
        self.memory, self.agent, self.rng = memory, memory.agent, memory.rng
        self.script, self.starts = script, starts
        self.patience, self.ascending = patience, ascending
        tasks, _, actions = script.shape
        self.ascent, self.steps = Ascent(tasks, actions, self.rng), list[tuple[Array, ...]]()
        self.skilled, self.skill = np.zeros(tasks, bool), torch.zeros(tasks, self.agent.latent)
        self.use_skills = self.agent.actor(self.skill)
        self.speed, self.posture = np.zeros((tasks, 1)), np.zeros((tasks, actions))
        self.peak, self.idle = np.zeros((2, tasks))

    def __call__(self, obs: Array, reward: Array) -> Array:
        t = len(self.steps)
        if t > 1:
            (_, _, earlier), (last_obs, last_reward, last) = self.steps[-2:]
            motion = self.agent.motion(last_obs, obs)
            self.ascent.observe(motion, last - earlier, reward - last_reward)
        rose = (reward > self.peak + GAIN * abs(self.peak)) | (t == 1)
        self.peak[rose] = reward[rose]
        self.idle = np.where(rose | (reward >= self.agent.top_reward.item()), 0, self.idle + 1)
        stalled = self.idle > np.where(self.skilled, 1, 2) * self.patience
        if (ended := (t == self.starts) | ((t > self.starts) & stalled)).any():
            self.choose(ended, reward, SKILL_LATER if t else SKILL_FIRST)

        actions = self.speed * self.ascent.step() + self.posture
        if self.skilled.any():
            actions[self.skilled] = self.use_skills(obs, reward)[self.skilled]
        actions = np.where((t < self.starts)[:, None], self.script[:, t], actions).clip(-1, 1)
        self.steps.append((obs, reward, actions))
        return actions

    def choose(self, tasks: Array, reward: Array, skill_chance: float) -> None:
        """A new option in these tasks. After a skill that has stalled comes an ascent."""
        count = tasks.sum()
        drawn = ~self.skilled[tasks] & (self.rng.random(count) < skill_chance)
        self.skilled[tasks] = drawn | (not self.ascending)
        recalled = np.flatnonzero(tasks & self.skilled)
        self.skill[recalled.tolist()] = self.memory.untried(recalled)
        self.use_skills = self.agent.actor(self.skill)
        self.speed[tasks] = SLOWEST * (FASTEST / SLOWEST) ** self.rng.random((count, 1))
        self.posture[tasks] = self.rng.choice(self.agent.postures.numpy(), count)
        self.peak[tasks], self.idle[tasks] = reward[tasks], 0
