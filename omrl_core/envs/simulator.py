"""MuJoCo, even where the graphics library that MUJOCO_GL names cannot load.

MuJoCo loads that library as it is imported, although only drawing needs it. So import it from here,
and this module before Meta-World.
"""

import os
import sys

__all__ = ["GRAPHICS_FAULT", "mujoco"]

GRAPHICS_FAULT: str | None = None

try:
    import mujoco
except Exception as error:  # PyOpenGL fails in many ways
    if (chosen := os.environ.get("MUJOCO_GL")) is None:
        raise
    GRAPHICS_FAULT = f"MUJOCO_GL={chosen}: {error}"
    for name in [name for name in sys.modules if name.partition(".")[0] == "mujoco"]:
        del sys.modules[name]
    os.environ["MUJOCO_GL"] = "disable"
    try:
        import mujoco
    finally:
        os.environ["MUJOCO_GL"] = chosen
