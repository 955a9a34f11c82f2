"""What Meta-World's observations and rewards read from the simulator, read more cheaply."""

from functools import cached_property
from typing import Any

import numpy as np
from metaworld.sawyer_xyz_env import SawyerXYZEnv
from metaworld.utils.reward_utils import hamacher_product

from omrl_core.envs.sawyer_maths import length, quickened, tolerance
from omrl_core.types import Array

FRAME = 18  # an observation is this step's frame, the last step's, and three zeros for the goal


class _Positions(dict[str, Array]):
    """Live views of named bodies or sites, each looked up once."""

    def __init__(self, find: Any) -> None:
        self.find = find

    def __missing__(self, name: str) -> Array:
        return self.setdefault(name, self.find(name).xpos)


class Senses(quickened(SawyerXYZEnv)):  # type: ignore[misc]
    @cached_property
    def _bodies(self) -> _Positions:
        return _Positions(self.data.body)

    @cached_property
    def _sites(self) -> _Positions:
        return _Positions(self.data.site)

    def get_body_com(self, body_name: str) -> Array:
        return self._bodies[body_name]

    def _get_site_pos(self, site_name: str) -> Array:
        return self._sites[site_name].copy()

    @property
    def tcp_center(self) -> Array:
        return (self._sites["rightEndEffector"] + self._sites["leftEndEffector"]) / 2.0

    def observe(self, frame: Array) -> None:
        """Fill in a frame of zeros: hand, gripper opening, and one or two objects' poses."""
        bodies = self._bodies
        frame[:3] = bodies["hand"]
        frame[3] = min(length(bodies["rightclaw"] - bodies["leftclaw"]) / 0.1, 1.0)
        positions, rotations = self._get_pos_objects(), self._get_quat_objects()
        if len(positions) == 3:
            frame[4:7], frame[7:11] = positions, rotations
        else:
            frame[4:7], frame[11:14] = positions[:3], positions[3:]
            frame[7:11], frame[14:FRAME] = rotations[:4], rotations[4:]

    def _get_curr_obs_combined_no_goal(self) -> Array:
        self.observe(frame := np.zeros(FRAME))
        return frame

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

    def _gripper_caging_reward(
        self,
        action: Array,
        obj_pos: Array,
        obj_radius: float,
        pad_success_thresh: float,
        object_reach_radius: float,
        xz_thresh: float,
        desired_gripper_effort: float = 1.0,
        high_density: bool = False,
        medium_density: bool = False,
    ) -> Any:
        """How well the fingers enclose and grip the object, on scalars in place of arrays."""
        y, first_y, sides = obj_pos.item(1), self.obj_init_pos.item(1), []
        for pad in (self._bodies["leftpad"].item(1), self._bodies["rightpad"].item(1)):
            margin = abs(abs(pad - first_y) - pad_success_thresh)
            bounds = obj_radius, pad_success_thresh
            sides.append(tolerance(abs(pad - y), bounds, margin, "long_tail"))
        gap, first_gap = self.tcp_center - obj_pos, self.obj_init_pos - self.init_tcp
        margin = length(first_gap[::2].copy()) - xz_thresh
        in_line = tolerance(length(gap[::2].copy()), (0, xz_thresh), margin, "long_tail")
        caged = hamacher_product(hamacher_product(*sides), in_line)

        effort = 0.0
        if caged > 0.97:  # float32 from here on, as in stock
            effort = min(max(0, action[-1]), desired_gripper_effort) / desired_gripper_effort
        held = hamacher_product(caged, effort)
        if high_density:
            return (held + caged) / 2
        if medium_density:
            margin = abs(length(first_gap) - object_reach_radius)
            near = tolerance(length(gap), (0, object_reach_radius), margin, "long_tail")
            return (held + near) / 2
        return held
