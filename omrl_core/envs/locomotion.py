"""Gymnasium's v5 MuJoCo robots, stepped directly, with rewards computed for all tasks at once."""

import copy
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from omrl_core.envs.base import BatchEnv, Step, TaskFamily
from omrl_core.envs.camera import Camera
from omrl_core.envs.simulator import mujoco
from omrl_core.types import Array


class View(NamedTuple):
    """How each of T tasks is put to one agent that serves them all."""

    seen: Array  # [T, S, I]: from an observation to the entries that the agent sees
    told: Array  # [T, D]: what it is told of the task
    motors: Array  # [T, A, A]: from its action to the robot's

    @property
    def size(self) -> int:
        return self.seen.shape[-1] + self.told.shape[-1]

    def inputs(self, obs: Array) -> Array:
        """[T, N, I + D] for observations [T, N, S]."""
        told = np.repeat(self.told[:, None], obs.shape[1], 1)
        return np.concatenate([obs @ self.seen, told], -1, dtype=np.float32)


class Locomotion(TaskFamily):
    """A robot rewarded for how it moves. A step's features are its velocity, then its bonus."""

    group = "locomotion"
    protocol = "retro"
    simulators = ("gymnasium", "mujoco")
    shared_dynamics = True

    xml: str  # one of Gymnasium's assets
    frame_skip = 5
    reset_noise = 0.1
    gaussian_start = True  # velocities start with Gaussian noise, or else uniform
    control_cost = 0.0
    contact_forces = False  # whether observations or the bonus need them

    @cached_property
    def model(self) -> mujoco.MjModel:
        usual = mujoco.get_mju_user_warning()
        mujoco.set_mju_user_warning(lambda text: None)  # Gymnasium's Cheetah uses an old attribute
        try:
            path = files("gymnasium") / "envs/mujoco/assets" / self.xml
            return mujoco.MjModel.from_xml_path(str(path))
        finally:
            mujoco.set_mju_user_warning(usual)

    def task_model(self, task: Array) -> mujoco.MjModel:
        return self.model

    @abstractmethod
    def observed(self, data: mujoco.MjData) -> Sequence[Array]:
        """Live, flat views of the simulator that make up the observation."""

    def tracked(self, data: mujoco.MjData) -> Array:
        """A live, flat view from which `position` finds where the robot is."""
        return data.qpos[:1]

    def position(self, tracked: Array) -> Array:
        return tracked

    def bonus(self, forces: Array) -> Array | float:
        """The reward that neither the task nor the action sets, given contact forces [B, F]."""
        return 0.0

    def fallen(self, obs: Array) -> Array:
        return np.zeros(len(obs), bool)

    def make(self, tasks: Array) -> BatchEnv:
        return _Robots(self, self.checked(tasks))

    def practice(self, tasks: Array, rough: bool = False) -> BatchEnv:
        """As `make`, but an episode also ends once the robot is not `healthy`.

        `rough` integrates to first order, in a quarter of Runge-Kutta's time.
        """
        robots = _Robots(self, self.checked(tasks), healthy_only=True)
        if rough:
            robots.models = [copy.copy(model) for model in robots.models]
            for model in robots.models:
                model.opt.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        return robots

    def view(self, tasks: Array) -> View:
        plain = np.eye(self.spec.obs)[:, self.essential], np.eye(self.spec.act)
        seen, motors = (np.tile(one, (len(tasks), 1, 1)) for one in plain)
        return View(seen, self.describe(tasks), motors)


class Heading(Locomotion):
    """Run in the direction of an angle drawn from U(0, 2π)."""

    speed_weight = 1.0

    def tasks(self, n: int, seed: int) -> Array:
        return np.random.default_rng(seed).uniform(0, 2 * np.pi, (n, 1))

    def reward(self, task: Array, features: Array) -> Array:
        angle = task[..., 0]
        speed = features[..., 0] * np.cos(angle) + features[..., 1] * np.sin(angle)
        return self.speed_weight * speed + features[..., 2]

    def describe(self, task: Array) -> Array:
        return np.concatenate([np.cos(task), np.sin(task)], -1)

    def view(self, tasks: Array) -> View:
        """The world turned so that the goal lies along x. The agent need be told nothing.

        An observation starts with the root's height and its quaternion. Its angular velocity is
        in the body's frame already.
        """
        seen, told, motors = super().view(tasks)
        angle = self.bearing(tasks)
        turn(seen, 1, 4, -angle / 2)
        turn(seen, 2, 3, -angle / 2)
        turn(seen, self.model.nq - 2, self.model.nq - 1, -angle)
        return View(seen, told[:, :0], motors)

    def bearing(self, tasks: Array) -> Array:
        """[T]: the angle from -π to π."""
        return (tasks[:, 0] + np.pi) % (2 * np.pi) - np.pi


def turn(maps: Array, x: int, y: int, angle: Array) -> None:
    """Rotate the outputs x and y of linear maps [T, S, I] by angles [T], in place."""
    turned = (maps[..., x] + 1j * maps[..., y]) * np.exp(1j * angle)[:, None]
    maps[..., x], maps[..., y] = turned.real, turned.imag


class _Robots(BatchEnv):
    def __init__(self, family: Locomotion, tasks: Array, healthy_only: bool = False) -> None:
        self.family, self.tasks, self._healthy_only = family, tasks, healthy_only
        self.models = [family.task_model(task) for task in tasks]
        self.datas = [mujoco.MjData(model) for model in self.models]
        self._controls = [data.ctrl for data in self.datas]
        self._observed = [view for data in self.datas for view in family.observed(data)]
        self._tracked = [family.tracked(data) for data in self.datas]
        self._forces = [data.cfrc_ext.ravel() for data in self.datas]
        self._limit = family.model.actuator_ctrlrange[:, 1]  # all the ranges are symmetric
        self._dt = self.models[0].opt.timestep * family.frame_skip
        self._camera = Camera(distance=4.0, follow=1)

    def _read(self) -> tuple[Array, Array]:
        obs, tracked = (
            np.concatenate(views).reshape(len(self.tasks), -1)
            for views in (self._observed, self._tracked)
        )
        return obs, self.family.position(tracked)

    def reset(self, seeds: Array) -> Array:
        """The same draws as Gymnasium's `reset(seed=)`."""
        noise = self.family.reset_noise
        for model, data, seed in zip(self.models, self.datas, seeds, strict=True):
            rng = np.random.default_rng(seed)
            mujoco.mj_resetData(model, data)
            data.qpos += rng.uniform(-noise, noise, model.nq)
            if self.family.gaussian_start:
                data.qvel += noise * rng.standard_normal(model.nv)
            else:
                data.qvel += rng.uniform(-noise, noise, model.nv)
            mujoco.mj_forward(model, data)
        self._fallen = np.zeros(len(self.tasks), bool)
        obs, self._position = self._read()
        return obs.astype(np.float32)

    def restore(self, obs: Array) -> None:
        """After a reset, put the robots where observations [B, S] show them."""
        for model, data, row in zip(self.models, self.datas, obs, strict=True):
            for view in self.family.observed(data):
                view[:], row = row[: view.size], row[view.size :]
            mujoco.mj_forward(model, data)
        self._position = self._read()[1]

    def step(self, actions: Array) -> Step:
        family, controls = self.family, actions * self._limit
        for i in np.flatnonzero(~self._fallen).tolist():
            self._controls[i][:] = controls[i]
            mujoco.mj_step(self.models[i], self.datas[i], family.frame_skip)
            if family.contact_forces:
                mujoco.mj_rnePostConstraint(self.models[i], self.datas[i])
        obs, position = self._read()
        velocity, self._position = (position - self._position) / self._dt, position
        forces = np.array(self._forces if family.contact_forces else [])
        bonus = family.bonus(forces) - family.control_cost * np.square(controls).sum(-1)
        features = np.column_stack([velocity, bonus])
        self._fallen = family.fallen(obs)
        if self._healthy_only:
            self._fallen |= ~family.healthy(obs)
        reward = family.reward(self.tasks, features)
        return Step(obs.astype(np.float32), reward, self._fallen, features=features)

    def render(self, index: int) -> Array:
        return self._camera.shoot(self.models[index], self.datas[index])
