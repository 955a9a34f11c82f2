"""Meta-World's environments, subclassed to step faster with bit-identical results."""

import copy
from functools import cache, cached_property, lru_cache
from typing import Any

import mujoco
import numpy as np
from metaworld.env_dict import ALL_V3_ENVIRONMENTS
from metaworld.sawyer_xyz_env import SawyerXYZEnv

from omrl_core.envs.sawyer_maths import norm, quickened
from omrl_core.types import Array

_HAND_POSE = np.array([1.0, 0.0, 1.0, 0.0])
_WHOLE_STATE = mujoco.mjtState.mjSTATE_INTEGRATION
_MOST_DRAWS = 1000


class _RejectedTask(Exception):
    """Meta-World would have drawn another task vector in place of this one."""


@lru_cache(maxsize=1)
def _compiled(path: str) -> mujoco.MjModel:
    return mujoco.MjModel.from_xml_path(path)


class Sawyer(quickened(SawyerXYZEnv)):  # type: ignore[misc]
    """What all 50 environments share. It sits under each stock class, whose overrides still win.

    A model takes 20 MB and tasks differ only in where its bodies and sites stand, so the arms of
    one batch share a model and each puts its own layout in place before it moves.
    """

    shared: list[mujoco.MjModel]  # holds the batch's model once the first arm has loaded it
    _settled: Array | None = None
    _settle = False
    _draws = 0

    def _initialize_simulation(self) -> tuple[mujoco.MjModel, mujoco.MjData]:
        if not self.shared:
            self.shared.append(copy.copy(_compiled(self.fullpath)))
        model, self._centres = self.shared[0], {}
        self._places = model.body_pos, model.site_pos
        self._layout = self._first_layout = [places.copy() for places in self._places]
        return model, mujoco.MjData(model)

    def take_model(self) -> None:
        self._places[0][:], self._places[1][:] = self._layout

    def draw_task(self) -> Array:
        """The next task vector from `np_random`, as a stock reset would draw it."""
        self._freeze_rand_vec, self.seeded_rand_vec = False, True
        for _ in range(2):
            self._arrange()
        return self._last_rand_vec

    def set_vector(self, task: Array) -> bool:
        """Whether Meta-World accepts this task."""
        self._freeze_rand_vec, self._last_rand_vec, self._settled = True, task.copy(), None
        try:
            self._arrange()
        except _RejectedTask:
            return False
        return True

    def _arrange(self) -> None:
        """Move the scene to where the task wants it, without simulating the arm."""
        self._layout, self._settle, self._draws = self._first_layout, False, 0
        self.take_model()
        self.reset_model()

    def _get_state_rand_vec(self) -> Array:
        self._draws += 1
        if self._draws > _MOST_DRAWS:  # stock would ask for a better vector for ever
            raise _RejectedTask
        return super()._get_state_rand_vec()

    def begin(self) -> Array:
        """Stock's reset builds the scene twice, and only the second settling of the hand counts."""
        self._arrange()
        mujoco.mj_resetData(self.model, self.data)
        self._settle = True
        obs = self.reset_model()
        self._layout = [places.copy() for places in self._places]
        self.goal_position = self._get_pos_goal().copy()
        obs[18:36] = self._prev_obs = obs[:18].copy()
        return obs

    def _reset_hand(self, steps: int = 50) -> None:
        """The hand settles alike in every episode of a task, so later ones load the outcome."""
        model, data = self.model, self.data
        if self._settle:
            if self._settled is None:
                data.mocap_pos, data.mocap_quat, data.ctrl = self.hand_init_pos, _HAND_POSE, (-1, 1)
                mujoco.mj_step(model, data, steps * self.frame_skip - 1)
                self._settled = np.empty(mujoco.mj_stateSize(model, _WHOLE_STATE))
                mujoco.mj_getState(model, data, self._settled, _WHOLE_STATE)
            mujoco.mj_setState(model, data, self._settled, _WHOLE_STATE)
            mujoco.mj_step(model, data)  # fills in everything that the state does not hold
        self.init_tcp = self.tcp_center

    def advance(self, action: Array) -> tuple[Array, float, bool]:
        """Observation, reward and success, for a float32 action in [-1, 1]."""
        self.take_model()
        target, pose, ctrl, low, high = self._step_arrays
        target += action[:3] * self.action_scale
        np.minimum(np.maximum(target, self.mocap_low), self.mocap_high, out=target)
        pose[:] = _HAND_POSE
        ctrl[0] = grip = float(action[3])
        ctrl[1] = -grip
        mujoco.mj_step(self.model, self.data, self.frame_skip)
        mujoco.mj_forward(self.model, self.data)
        obs = np.minimum(np.maximum(self._get_obs(), low), high)
        reward, info = self.evaluate_state(obs, action)
        return obs, reward, info["success"]

    @cached_property
    def _step_arrays(self) -> tuple[Array, ...]:
        data, space = self.data, self.sawyer_observation_space
        return data.mocap_pos[0], data.mocap_quat[0], data.ctrl, space.low, space.high

    def _get_obs(self) -> Array:
        obs = np.zeros(39)  # the last three entries, the goal, stay hidden
        obs[18:36] = self._prev_obs
        obs[:18] = self._prev_obs = self._get_curr_obs_combined_no_goal()
        return obs

    def _get_curr_obs_combined_no_goal(self) -> Array:
        frame = np.zeros(18)
        frame[:3] = self.get_body_com("hand")
        frame[3] = min(
            norm(self.get_body_com("rightclaw") - self.get_body_com("leftclaw")) / 0.1, 1
        )
        positions, rotations = self._get_pos_objects(), self._get_quat_objects()
        frame[4:7], frame[7:11] = positions[:3], rotations[:4]
        if len(positions) > 3:
            frame[11:14], frame[14:] = positions[3:], rotations[4:]
        return frame

    def get_body_com(self, body_name: str) -> Array:
        if body_name not in self._centres:
            self._centres[body_name] = self.data.body(body_name).xpos  # a live view, as in stock
        return self._centres[body_name]

    @cached_property
    def _fingertips(self) -> tuple[Array, Array]:
        return self.data.site("rightEndEffector").xpos, self.data.site("leftEndEffector").xpos

    @property
    def tcp_center(self) -> Array:
        right, left = self._fingertips
        return (right + left) / 2.0

    @cached_property
    def _pads(self) -> tuple[int, int]:
        return self.model.geom("leftpad_geom").id, self.model.geom("rightpad_geom").id

    def touching_object(self, object_geom_id: int) -> bool:
        contacts = self.data.contact
        pairs = contacts.geom.tolist()
        for pad in self._pads:
            held = [i for i, pair in enumerate(pairs) if pad in pair and object_geom_id in pair]
            if not held or not sum(self.data.efc_force[contacts.efc_address[held]].tolist()) > 0:
                return False
        return True


@cache
def _fast_class(name: str) -> Any:
    stock = ALL_V3_ENVIRONMENTS[f"{name}-v3"]
    return type(stock.__name__, (quickened(stock), Sawyer), {})


def arms(name: str, count: int) -> list[Sawyer]:
    """Environments of one family that share a model."""
    cls, shared = _fast_class(name), []  # type: Any, list[mujoco.MjModel]
    built = [cls.__new__(cls) for _ in range(count)]
    for arm in built:
        arm.shared = shared  # stock constructors pass no argument of ours along
        arm.__init__()
    return built
