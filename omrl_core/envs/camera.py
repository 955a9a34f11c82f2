"""Pictures of a MuJoCo scene."""

import weakref
from collections.abc import Callable

import mujoco

from omrl_core.errors import OmrlError
from omrl_core.types import Array

SIZE = 480  # the largest square that every model's off-screen buffer holds


def _open(model: mujoco.MjModel) -> "mujoco.Renderer":
    try:
        # Without these defaults, a renderer that failed to open fails again as it is deleted.
        unopened = {"_gl_context": None, "_mjr_context": None}
        return type("Renderer", (mujoco.Renderer,), unopened)(model, SIZE, SIZE)
    except (mujoco.FatalError, AttributeError, ImportError, RuntimeError) as error:
        raise OmrlError(
            f"MuJoCo cannot draw here ({error}). Without a display, set MUJOCO_GL=egl, "
            "or install OSMesa (Debian: libosmesa6) and set MUJOCO_GL=osmesa."
        ) from error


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
