"""Cheap stand-ins for the helpers that Meta-World's rewards and scripted policies call.

The originals accept arrays of any shape and spend their time finding out which. These do the same
floating-point operations in the same order on one small vector, and so return the same bits.
"""

import inspect
import math
import sys
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from metaworld.utils import reward_utils

from omrl_core.types import Array

_LONG_TAIL_SCALE = math.sqrt(1 / 0.1 - 1)
_GAUSSIAN_SCALE = float(np.sqrt(-2 * np.log(0.1)))
_FLOAT64 = np.dtype(np.float64)


def tolerance(
    x: Any,
    bounds: tuple[float, float] = (0.0, 0.0),
    margin: Any = 0.0,
    sigmoid: Any = "gaussian",
    **rest: Any,
) -> Any:
    lower, upper = bounds
    usual = isinstance(x, float) and isinstance(margin, (float, int)) and margin > 0
    if rest or not usual or lower > upper or sigmoid not in ("long_tail", "gaussian"):
        return reward_utils.tolerance(x, bounds, margin, sigmoid, **rest)
    if lower <= x <= upper:
        return 1.0
    beyond = float(lower - x if x < lower else x - upper) / float(margin)
    if sigmoid == "gaussian":
        return float(np.exp(-0.5 * (beyond * _GAUSSIAN_SCALE) ** 2))  # math.exp rounds otherwise
    return 1 / ((beyond * _LONG_TAIL_SCALE) ** 2 + 1)


def length(x: Array) -> float:
    """Of a contiguous vector. BLAS fuses and orders the sum in its own way, so it must do it."""
    return math.sqrt(x.dot(x))


def norm(x: Any, **rest: Any) -> Any:
    if rest or type(x) is not np.ndarray or x.dtype is not _FLOAT64:
        return np.linalg.norm(x, **rest)
    return np.float64(length(x.ravel()))


def hstack(parts: Any) -> Array:
    if all(isinstance(part, float) for part in parts):
        return np.array(parts)
    if all(type(part) is np.ndarray and part.ndim == 1 for part in parts):
        return np.concatenate(parts)
    return np.hstack(parts)


class Rotation:
    """SciPy's matrix-to-quaternion conversion, less its checks: MuJoCo's matrices are valid."""

    def __init__(self, matrix: Array) -> None:
        self.rows = matrix.tolist()

    @classmethod
    def from_matrix(cls, matrix: Array) -> "Rotation":
        return cls(matrix)

    def as_quat(self) -> Array:
        (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = self.rows
        trace = xx + yy + zz
        largest = max(xx, yy, zz, trace)  # Shepperd's method: build on the largest component
        if largest == xx:
            x, y, z, w = 1 - trace + 2 * xx, yx + xy, zx + xz, zy - yz
        elif largest == yy:
            x, y, z, w = yx + xy, 1 - trace + 2 * yy, zy + yz, xz - zx
        elif largest == zz:
            x, y, z, w = zx + xz, zy + yz, 1 - trace + 2 * zz, yx - xy
        else:
            x, y, z, w = zy - yz, xz - zx, yx - xy, 1 + trace
        size = math.sqrt(x * x + y * y + z * z + w * w)
        return np.array((x / size, y / size, z / size, w / size))


def move(from_xyz: Array, to_xyz: Array, p: float) -> Array:
    """The policies' proportional controller, less its warning about large actions."""
    return p * (to_xyz - from_xyz)


def _copy_of(module: ModuleType, **changes: Any) -> ModuleType:
    copy = ModuleType(module.__name__)
    vars(copy).update(vars(module), **changes)
    return copy


_STAND_INS = {
    "np": _copy_of(np, hstack=hstack, linalg=_copy_of(np.linalg, norm=norm)),
    "reward_utils": _copy_of(reward_utils, tolerance=tolerance),
    "tolerance": tolerance,
    "Rotation": Rotation,
    "move": move,
}


def _with_stand_ins(function: Any, scope: dict[str, Any]) -> FunctionType:
    # Meta-World's two decorators only assert, and both call what they wrap `func`.
    if function.__code__.co_freevars == ("func",):
        function = inspect.getclosurevars(function).nonlocals["func"]
    return FunctionType(
        function.__code__, scope, function.__name__, function.__defaults__, function.__closure__
    )


def quickened(stock: type) -> Any:
    """A subclass that runs the stock class's own code with the stand-ins. Nothing is patched."""
    scope = vars(sys.modules[stock.__module__]) | _STAND_INS
    methods: dict[str, Any] = {}
    for name, member in vars(stock).items():
        if isinstance(member, staticmethod):
            methods[name] = staticmethod(_with_stand_ins(member.__func__, scope))
        elif isinstance(member, FunctionType):
            methods[name] = _with_stand_ins(member, scope)
    scope[stock.__name__] = type(stock.__name__, (stock,), methods)  # some call it by name
    return scope[stock.__name__]
