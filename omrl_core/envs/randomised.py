"""Hopper and Walker with hidden physical parameters. The reward is the same in every task."""

import copy
from collections.abc import Sequence

import numpy as np

from omrl_core.envs.locomotion import Locomotion, View
from omrl_core.envs.simulator import mujoco
from omrl_core.errors import OmrlError
from omrl_core.types import Array, Spec


class Randomised(Locomotion):
    """A task lists the values of the model's `varied` arrays, the world body's zeros included."""

    shared_dynamics = False
    frame_skip = 4
    reset_noise = 0.005
    gaussian_start = False
    control_cost = 0.001
    essential = slice(1, None)

    varied: tuple[tuple[str, float], ...]  # each entry is multiplied by base ** U(-3, 3)

    def tasks(self, n: int, seed: int) -> Array:
        usual = [getattr(self.model, name).ravel() for name, _ in self.varied]
        bases = np.repeat([base for _, base in self.varied], [len(values) for values in usual])
        powers = np.random.default_rng(seed).uniform(-3, 3, (n, len(bases)))
        return np.concatenate(usual) * bases**powers

    def checked(self, tasks: object) -> Array:
        vectors = super().checked(tasks)
        if (vectors < 0).any() or not vectors[:, 1 : self.model.nbody].all():
            arrays = ", ".join(name for name, _ in self.varied)
            raise OmrlError(
                f"{self.name}: a task has a negative value or a body without mass. "
                f"Give the values of MuJoCo's {arrays}, in that order."
            )
        return vectors

    def order(self, tasks: Array) -> Array:
        """The robot's whole mass."""
        return tasks[:, : self.model.nbody].sum(1)

    def view(self, tasks: Array) -> View:
        """The agent is told the logarithms of the values that act on a robot in a plane."""
        usual = [getattr(self.model, name) for name, _ in self.varied]
        acts = [values > 0 for values in usual]
        for (name, _), mask in zip(self.varied, acts, strict=True):
            if name == "geom_friction":
                mask[:, 1:] = False  # only sliding is simulated
        told = tasks[:, np.concatenate([mask.ravel() for mask in acts])]
        return super().view(tasks)._replace(told=np.log(told.clip(min=1e-6)))

    def task_model(self, task: Array) -> mujoco.MjModel:
        model = copy.copy(self.model)
        model.opt.timestep = 0.004
        for name, _ in self.varied:
            values = getattr(model, name)
            values.flat, task = task[: values.size], task[values.size :]
        mujoco.mj_setConst(model, mujoco.MjData(model))  # what MuJoCo derives from the masses
        return model

    def observed(self, data: mujoco.MjData) -> Sequence[Array]:
        return data.qpos, data.qvel

    def reward(self, task: Array, features: Array) -> Array:
        return features[..., 0] + features[..., 1]


class HopperParam(Randomised):
    spec = Spec(obs=12, act=3, horizon=200)
    xml = "hopper.xml"
    varied = ("body_mass", 1.5), ("body_inertia", 1.5), ("dof_damping", 1.3), ("geom_friction", 1.5)

    def healthy(self, obs: Array) -> Array:
        """On its foot. One that has toppled can only drag itself along."""
        return (obs[..., 1] > 0.7) & (np.abs(obs[..., 2]) < 0.6)


class WalkerParam(Randomised):
    spec = Spec(obs=18, act=6, horizon=200)
    xml = "walker2d.xml"
    varied = ("body_mass", 1.5), ("geom_friction", 1.5)

    def bonus(self, forces: Array) -> float:
        return 1.0

    def fallen(self, obs: Array) -> Array:
        return obs[:, 1] <= 0.5

    def healthy(self, obs: Array) -> Array:
        """Upright. A walker that may crouch settles for a slow shuffle."""
        return (obs[..., 1] > 0.9) & (np.abs(obs[..., 2]) < 1)
