"""Pictures of a MuJoCo scene."""

import weakref
from collections.abc import Callable
from typing import NoReturn

from omrl_core.envs.simulator import GRAPHICS_FAULT, mujoco
from omrl_core.errors import OmrlError
from omrl_core.types import Array

SIZE = 480  # the largest square that every model's off-screen buffer holds


def _open(model: mujoco.MjModel) -> "mujoco.Renderer":
    try:
        # Without these defaults, a renderer that failed to open fails again as it is deleted.
        unopened = {"_gl_context": None, "_mjr_context": None}
        return type("Renderer", (mujoco.Renderer,), unopened)(model, SIZE, SIZE)
    except Exception as error:  # each graphics library fails in its own way
        raise OmrlError(
            f"MuJoCo cannot draw here ({GRAPHICS_FAULT or error}). Without a display, set "
            "MUJOCO_GL=egl, or install OSMesa (Debian: libosmesa6) and set MUJOCO_GL=osmesa."
        ) from error


def refuse_copy() -> NoReturn:
    """A batch reads its simulators through views, which a copy would cut loose."""
    raise OmrlError(
        "a batch of MuJoCo environments cannot be copied or pickled. Make another and repeat "
        "its seeds and actions, or copy the environment that gymnasium.make gives."
    )


class Camera:
    """Looks at a point, or follows a body. It opens no graphics context until it is used."""

    def __init__(
        self,
        distance: float,
        azimuth: float = 90,
        elevation: float = -20,
        look_at: tuple[float, float, float] = (0, 0, 0),
        follow: int | None = None,
    ) -> None:
        self._view = view = mujoco.MjvCamera()
        view.distance, view.azimuth, view.elevation = distance, azimuth, elevation
        view.lookat[:], self._follow = look_at, follow
        self._renderer: mujoco.Renderer | None = None
        self._close: Callable[[], object] = lambda: None

    def __getstate__(self) -> NoReturn:
        """Every batch of MuJoCo environments holds a camera, so this refuses for them all."""
        refuse_copy()

    def shoot(self, model: mujoco.MjModel, data: mujoco.MjData) -> Array:
        """[SIZE, SIZE, 3] uint8."""
        if self._renderer is None or self._renderer.model is not model:
            self._close()
            self._renderer = _open(model)
            self._close = weakref.finalize(self, self._renderer.close)  # before Python shuts down
        if self._follow is not None:
            self._view.lookat[:] = data.xpos[self._follow]
        self._renderer.update_scene(data, self._view)
        return self._renderer.render()
