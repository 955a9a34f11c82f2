"""Meta-World's environments, subclassed to step faster with bit-identical results."""

import copy
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np

from omrl_core.envs.simulator import mujoco

# isort: split
from metaworld.env_dict import ALL_V3_ENVIRONMENTS

from omrl_core.envs.sawyer_maths import quickened
from omrl_core.envs.sawyer_senses import Senses
from omrl_core.types import Array

_HAND_POSE = np.array([1.0, 0.0, 1.0, 0.0])
_WHOLE_STATE = mujoco.mjtState.mjSTATE_INTEGRATION
_MOST_DRAWS = 1000
_FLOOR_BIT = 1 << 16


class _RejectedTask(Exception):
    """Meta-World would have drawn another task vector in place of this one."""


@lru_cache(maxsize=1)
def _compiled(path: str) -> mujoco.MjModel:
    model = mujoco.MjModel.from_xml_path(path)
    model.vis.global_.bvactive = 0  # or every collision pass clears 130 kB of flags for a viewer

    # The floor is 0.9 m below the table. Objects can fall on it; the arm need not be tested.
    floor = model.geom("floor").id
    solid = (model.geom_contype | model.geom_conaffinity) & 1 > 0
    loose = solid & (model.body_rootid[model.geom_bodyid] != model.body("hand").rootid)
    model.geom_conaffinity[loose] |= _FLOOR_BIT
    model.body_conaffinity[model.geom_bodyid[loose]] |= _FLOOR_BIT
    model.geom_contype[floor], model.geom_conaffinity[floor] = _FLOOR_BIT, 0
    model.body_contype[0] |= _FLOOR_BIT
    return model


class Sawyer(Senses):
    """What all 50 environments share. It sits under each stock class, whose overrides still win.

    A model takes 20 MB and tasks differ only in where its bodies and sites stand, so the arms of
    one batch share a model and each puts its own layout in place before it moves.
    """

    shared: list[mujoco.MjModel]  # holds the batch's model once the first arm has loaded it
    _settled: Array | None = None

    def _initialize_simulation(self) -> tuple[mujoco.MjModel, mujoco.MjData]:
        if not self.shared:
            self.shared.append(copy.copy(_compiled(self.fullpath)))
        model = self.shared[0]
        self._places = model.body_pos, model.site_pos
        self._layout = self._first_layout = [places.copy() for places in self._places]
        return model, mujoco.MjData(model)

    def _take_model(self) -> None:
        self._places[0][:], self._places[1][:] = self._layout

    def _arrange(self) -> None:
        """Move the scene to where the task wants it, without simulating the arm."""
        self._layout, self._settle, self._draws = self._first_layout, False, 0
        self._take_model()
        self.reset_model()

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

    def _get_state_rand_vec(self) -> Array:
        self._draws += 1
        if self._draws > _MOST_DRAWS:  # stock would ask for a better vector for ever
            raise _RejectedTask
        return super()._get_state_rand_vec()

    def begin(self) -> Array:
        """Stock's reset builds the scene twice, and only the second settling of the hand counts."""
        self._arrange()
        mujoco.mj_resetData(self.model, self.data)
        self._settle, self._prepared = True, False
        obs = self.reset_model()
        self._layout = [places.copy() for places in self._places]
        self.goal_position = self._get_pos_goal().copy()
        obs[18:36] = obs[:18]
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

    @cached_property
    def inputs(self) -> tuple[Array, Array, Array, Array]:
        """Live views: the hand's target, its pose, the target's marker, the fingers' motors."""
        data = self.data
        return data.mocap_pos[0], data.mocap_quat[0], self.get_body_com("mocap"), data.ctrl

    def advance(self, target: Array, grip: Array) -> None:
        """Simulate one step towards a hand position, with these efforts on the two fingers."""
        self._take_model()
        model, data, (position, pose, marker, motors) = self.model, self.data, self.inputs
        position[:], pose[:], motors[:] = target, _HAND_POSE, grip
        if self._prepared:
            # The last step's mj_forward saw this very state. Since then only the hand's target has
            # moved, which collides with nothing, so only the constraints need building again.
            marker[:] = target
            mujoco.mj_makeConstraint(model, data)
            mujoco.mj_referenceConstraint(model, data)
            mujoco.mj_step2(model, data)
        mujoco.mj_step(model, data, self.frame_skip - self._prepared)
        mujoco.mj_forward(model, data)
        self._prepared = True

    def judge(self, obs: Array, action: Array) -> tuple[float, float]:
        """Reward and success."""
        self._take_model()
        reward, info = self.evaluate_state(obs, action)
        return reward, info["success"]


@cache
def _fast_class(name: str) -> Any:
    stock = ALL_V3_ENVIRONMENTS[f"{name}-v3"]
    return type(stock.__name__, (quickened(stock), Sawyer), {})


def arms(name: str, count: int) -> list[Sawyer]:
    """Environments of one family that share a model."""
    cls = _fast_class(name)
    shared: list[mujoco.MjModel] = []
    built = [cls.__new__(cls) for _ in range(count)]
    for arm in built:
        arm.shared = shared  # stock constructors pass no argument of ours along
        arm.__init__()
    return built
