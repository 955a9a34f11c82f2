"""The generalist's training, which goes on where it was if it is killed."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from omrl_core.collect.base import Order
from omrl_core.collect.behaviour import NAMES, Weights, actor, halved
from omrl_core.collect.generalist_agent import Agent, Settings
from omrl_core.collect.lookahead import look_ahead
from omrl_core.collect.stages import marks
from omrl_core.compute.resume import Resume
from omrl_core.envs.locomotion import Heading, Locomotion, View
from omrl_core.envs.rollout import rollout
from omrl_core.types import Array, Episodes

CURVE = ("updates", "steps", "cpu_seconds", "return", "length")  # noted after each round
LEAST_SPREAD = 0.05


class Training:
    """It runs on tasks drawn afresh for every episode, and never on the order's."""

    def __init__(self, order: Order, family: Locomotion, settings: Settings) -> None:
        self.order, self.family, self.settings = order, family, settings
        self.seed = int(order.seeds("generalist")[0])
        self.inputs, act = family.view(order.tasks[:1]).size, family.spec.act
        self.agent = Agent(np.random.default_rng(self.seed), self.inputs, act, settings)
        self.memory = np.zeros((settings.capacity, 2 * self.inputs + act + 2), np.float32)
        self.moments = np.zeros((2, self.inputs))  # sums over all inputs, and over their squares
        self.updates = self.steps = 0
        self.curve: list[list[float]] = []
        self.checkpoints: list[Weights] = []
        self.marks = marks(settings.updates)

    def run(self) -> None:
        agent, settings, resume = self.agent, self.settings, Resume(self.order.scratch)
        resume.interval *= 6  # the memory is large
        if saved := resume.load():
            self.restore({name: tensor.numpy() for name, tensor in saved.items()})
        start = time.process_time() - (self.curve[-1][2] if self.curve else 0)
        while self.updates < settings.updates:
            agent.rng = rng = np.random.default_rng([self.seed, 1 + len(self.curve)])
            episodes = self.explore(rng)
            due = int((self.steps - settings.warm_up) / settings.steps_per_update)
            count = max(0, min(due, settings.updates) - self.updates)
            stored = min(self.steps, settings.capacity)
            for rows in rng.integers(stored, size=(count, settings.batch)):
                agent.update(self.memory[rows], self.updates)
                self.updates += 1
                for _ in range(self.marks.count(self.updates)):
                    self.checkpoints.append(halved(agent.weights()))
            means = float(episodes.returns.mean()), float(episodes.lengths.mean())
            self.curve.append([self.updates, self.steps, time.process_time() - start, *means])
            self.note()
            resume.offer(lambda: {k: torch.from_numpy(v) for k, v in self.state().items()})
            self.order.progress(self.updates / settings.updates)

    def note(self) -> None:
        """The learning curve so far, for a person who is waiting."""
        if self.order.scratch:
            self.order.scratch.mkdir(parents=True, exist_ok=True)
            with (self.order.scratch / "curve.csv").open("a") as file:
                header: list[Sequence[object]] = [CURVE] if len(self.curve) == 1 else []
                for row in [*header, [round(value, 1) for value in self.curve[-1]]]:
                    file.write(",".join(map(str, row)) + "\n")

    def explore(self, rng: np.random.Generator) -> Episodes:
        """Run and remember one episode of each robot."""
        family, robots = self.family, self.settings.robots
        spec = replace(family.spec, horizon=self.settings.episode_steps)
        tasks = family.tasks(robots, int(rng.integers(2**32, 2**63)))  # no benchmark's task seed
        if self.settings.widening and isinstance(family, Heading):
            progress = self.updates / self.settings.updates / self.settings.widening
            tasks = np.clip(progress**2, 0.1, 1) * family.bearing(tasks)[:, None]
        view, noise = family.view(tasks), rng.standard_normal((spec.horizon, robots, spec.act))
        act, seeds = actor([self.agent.weights()], view, noise), rng.integers(2**32, size=robots)
        env = family.practice(tasks, self.updates < self.settings.rough * self.settings.updates)
        episodes = rollout(env, spec, lambda *seen: act(*seen)[0], seeds).episodes
        self.remember(transitions(episodes, view, self.settings))
        return episodes

    def remember(self, rows: Array) -> None:
        self.memory[(self.steps + np.arange(len(rows))) % len(self.memory)] = rows
        self.steps += len(rows)
        inputs = rows[:, : self.inputs].astype(float)
        self.moments += [inputs.sum(0), np.square(inputs).sum(0)]
        mean, square = self.moments / self.steps
        self.agent.centre[:] = mean
        self.agent.spread[:] = np.sqrt((square - mean**2).clip(min=LEAST_SPREAD**2))

    def arrays(self) -> dict[str, Array]:
        return {"memory": self.memory, "moments": self.moments, **self.agent.state()}

    def state(self) -> dict[str, Array]:
        kept = {f"{i}/{k}": v for i, one in enumerate(self.checkpoints) for k, v in one.items()}
        return {"curve": np.array(self.curve), **self.arrays(), **kept}

    def restore(self, saved: dict[str, Array]) -> None:
        for name, array in self.arrays().items():
            array[:] = saved[name]
        self.curve = saved["curve"].tolist()
        self.updates, self.steps = map(int, self.curve[-1][:2])
        passed = range(sum(mark <= self.updates for mark in self.marks))
        self.checkpoints = [{name: saved[f"{i}/{name}"].copy() for name in NAMES} for i in passed]


def transitions(episodes: Episodes, view: View, settings: Settings) -> Array:
    """One row for each step, as `Agent.update` reads them. A time limit still bootstraps."""
    inputs, valid = view.inputs(episodes.obs), episodes.valid
    last = np.arange(valid.shape[1]) == episodes.lengths[:, None] - 1
    costs = settings.action_cost * np.square(episodes.actions).sum(-1)
    rewards = episodes.rewards + settings.bonus - costs
    if settings.facing:  # from the root's quaternion, as `Heading.view` turns it
        rewards = rewards + settings.facing * (1 - 2 * np.square(inputs[:, 1:, 3:5]).sum(-1))
    reached, weight, returns = look_ahead(rewards, last, settings.lookahead, settings.discount)
    each = np.arange(len(valid))[:, None]
    fell = episodes.terminated[:, None] & last[each, reached]
    actions = episodes.actions @ view.motors.swapaxes(1, 2)
    later, discount = inputs[each, reached + 1], settings.discount * weight * ~fell
    parts = inputs[:, :-1], actions, returns[..., None], later, discount[..., None]
    return np.concatenate(parts, -1, dtype=np.float32)[valid]
