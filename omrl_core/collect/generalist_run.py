"""The generalist's training, which goes on where it was if it is killed."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from omrl_core.collect.base import Order
from omrl_core.collect.behaviour import Weights, actor, halved
from omrl_core.collect.generalist_agent import Agent, Settings
from omrl_core.collect.lookahead import look_ahead
from omrl_core.collect.sac_agents import LEAST_SPREAD
from omrl_core.collect.stages import marks
from omrl_core.compute.replay import replayed
from omrl_core.compute.resume import Resume, section
from omrl_core.compute.streams import Streams
from omrl_core.envs.locomotion import Locomotion, View
from omrl_core.envs.rollout import rollout
from omrl_core.types import Array, Episodes

CURVE = ("updates", "steps", "cpu_seconds", "return", "length")  # noted after each round


class Training:
    """It runs on tasks drawn afresh for every episode, and never on the order's."""

    def __init__(self, order: Order, family: Locomotion, settings: Settings) -> None:
        self.order, self.family, self.settings = order, family, settings
        self.seed = int(order.seeds("generalist")[0])
        self.rng = Streams([self.seed], order.device)
        self.inputs = family.view(order.tasks[:1]).size
        self.agent = Agent(self.rng, self.inputs, family.spec.act, settings)
        self.memory = self.agent.rows.new_zeros(settings.capacity, self.agent.rows.shape[1])
        self.moments = torch.zeros(2, self.inputs, dtype=torch.float64)  # sums over all inputs
        self.updates = self.steps = 0
        self.curve: list[list[float]] = []
        self.checkpoints: list[Weights] = []
        self.marks = marks(settings.updates)

    def run(self) -> None:
        agent, settings, resume = self.agent, self.settings, Resume(self.order.scratch)
        resume.interval *= 6  # the memory is large
        if saved := resume.load():
            self.restore(saved)
        start = time.process_time() - (self.curve[-1][2] if self.curve else 0)
        every = range(settings.updates)
        update = replayed(agent.update, agent.kind, every, agent, self.rng, settings.execution)
        while self.updates < settings.updates:
            self.rng.restart(f"round {len(self.curve)}")
            episodes = self.explore(np.random.default_rng([self.seed, len(self.curve)]))
            due = int((self.steps - settings.warm_up) / settings.steps_per_update)
            agent.schedule(self.updates / settings.updates)
            count = max(0, min(due, settings.updates) - self.updates)
            stored = min(self.steps, settings.capacity)
            for rows in self.rng.below(stored, count, settings.batch)[0] if count else ():
                torch.index_select(self.memory, 0, rows, out=agent.rows)
                update(self.updates)
                self.updates += 1
                self.checkpoints += [
                    halved(agent.weights()) for mark in self.marks if mark == self.updates
                ]
            means = float(episodes.returns.mean()), float(episodes.lengths.mean())
            self.curve.append([self.updates, self.steps, time.process_time() - start, *means])
            self.note()
            resume.offer(self.state)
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
        view, noise = family.view(tasks), rng.standard_normal((spec.horizon, robots, spec.act))
        act, seeds = actor([self.agent.weights()], view, noise), rng.integers(2**32, size=robots)
        episodes = rollout(
            family.practice(tasks), spec, lambda *seen: act(*seen)[0], seeds
        ).episodes
        self.remember(transitions(episodes, view, self.settings))
        return episodes

    def remember(self, new: Array) -> None:
        rows = torch.from_numpy(new)
        places = (self.steps + torch.arange(len(rows))) % len(self.memory)
        self.memory[places[-len(self.memory) :]] = rows[-len(self.memory) :].to(self.memory)
        self.steps += len(rows)
        inputs = rows[:, : self.inputs].double()
        self.moments += torch.stack([inputs.sum(0), inputs.square().sum(0)])
        mean, square = self.moments / self.steps
        self.agent.centre.copy_(mean)
        self.agent.spread.copy_((square - mean**2).clamp(min=LEAST_SPREAD**2).sqrt())

    def state(self) -> dict[str, Tensor]:
        curve = torch.tensor(self.curve, dtype=torch.float64)
        state = {"memory": self.memory, "moments": self.moments, "curve": curve}
        for i, weights in enumerate(self.checkpoints):
            state |= {f"{i}/{name}": torch.from_numpy(array) for name, array in weights.items()}
        return state | self.agent.state_dict(prefix="agent/")

    def restore(self, saved: dict[str, Tensor]) -> None:
        self.agent.load_state_dict(section(saved, "agent/"))
        self.memory.copy_(saved["memory"])
        self.moments, self.curve = saved["moments"].clone(), saved["curve"].tolist()
        self.updates, self.steps = map(int, self.curve[-1][:2])
        kept = (section(saved, f"{i}/") for i in range(len(self.marks)))
        self.checkpoints = [{k: v.numpy().copy() for k, v in one.items()} for one in kept if one]


def transitions(episodes: Episodes, view: View, settings: Settings) -> Array:
    """One row for each step, as `Agent.update` reads them. A time limit still bootstraps."""
    inputs, valid = view.inputs(episodes.obs), episodes.valid
    last = np.arange(valid.shape[1]) == episodes.lengths[:, None] - 1
    rewards = episodes.rewards + settings.bonus
    if settings.facing:  # from the root's quaternion, as `Heading.view` turns it
        rewards = rewards + settings.facing * (1 - 2 * np.square(inputs[:, 1:, 3:5]).sum(-1))
    reached, weight, returns = look_ahead(rewards, last, settings.lookahead, settings.discount)
    each = np.arange(len(valid))[:, None]
    fell = episodes.terminated[:, None] & last[each, reached]
    actions = episodes.actions @ view.motors.swapaxes(1, 2)
    later, discount = inputs[each, reached + 1], settings.discount * weight * ~fell
    parts = inputs[:, :-1], actions, returns[..., None], later, discount[..., None]
    return np.concatenate(parts, -1, dtype=np.float32)[valid]
