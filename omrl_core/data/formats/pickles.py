"""Pickles and .npy files, read without running anything that they name.

Even NumPy's own constructors are withheld, since a pickle can make them treat its bytes as
pointers. Stand-ins take their arguments and build plain numeric arrays.
"""

import io
import math
import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from omrl_core.data.limits import check_memory
from omrl_core.errors import OmrlError
from omrl_core.types import Array


class _Refused(Exception):
    pass


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        if not re.fullmatch(r"[biufOU]\d+", code):
            raise _Refused(f"the dtype {code!r}")
        self.dtype = np.dtype("O" if code[0] == "O" else code)

    def __setstate__(self, state: tuple) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    def __init__(self, *_: object) -> None:
        self.value: Any = None

    def __setstate__(self, state: tuple) -> None:
        shape, kind, fortran, data = state[-4:]
        if not kind.dtype.hasobject:
            self.value = _numbers(data, kind, shape, "F" if fortran else "C")
            return
        cells = (cell.value if isinstance(cell, _Array) else cell for cell in data)
        self.value = np.fromiter(cells, object).reshape(shape)


def _numbers(data: Any, kind: _Dtype, shape: tuple = (), order: Any = "C") -> Array:
    raw = _bytes(data) if isinstance(data, str) else data
    return np.frombuffer(raw, kind.dtype).reshape(shape, order=order)


def _bytes(text: str = "", _: object = None) -> bytes:
    """Old protocols spell bytes as Latin-1 text."""
    return text.encode("latin1")


_STAND_INS = {
    "numpy.dtype": _Dtype,
    "numpy.ndarray": _Array,
    "numpy._core.multiarray._reconstruct": _Array,
    "numpy._core.multiarray.scalar": lambda kind, data: _numbers(data, kind)[()],
    "numpy._core.numeric._frombuffer": _numbers,
    "_codecs.encode": _bytes,
    "__builtin__.bytes": _bytes,
    "collections.OrderedDict": dict,
    "collections.defaultdict": lambda *_: {},
    "builtins.list": lambda: [],  # as the default of a defaultdict
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        stand_in: Any = _STAND_INS.get(f"{module}.{name}".replace("numpy.core.", "numpy._core."))
        if stand_in is None:
            raise _Refused(f"{module}.{name}")
        # A new function each time, because a pickle can set attributes on what it is given.
        return lambda *arguments: stand_in(*arguments)


def load(path: Path) -> Any:
    """What a pickle or a .npy file holds, if that is arrays, numbers, text, lists and dicts."""
    try:
        check_memory(path, path.stat().st_size)
        with path.open("rb") as file:
            if file.peek().startswith(npy.MAGIC_PREFIX):
                shape, dtype = _npy_header(file)
                if not dtype.hasobject:
                    check_memory(path, math.prod(shape) * dtype.itemsize)
                    return np.load(path, allow_pickle=False)
            return plain(_Unpickler(file, encoding="latin1").load())
    except _Refused as error:
        raise OmrlError(
            f"{path} is a pickle that asks for {error}. Only NumPy arrays and plain values are "
            "read, and nothing in the file was run. Save its data as numeric arrays."
        ) from None
    except FileNotFoundError:
        raise OmrlError(f"{path} is missing. Restore it.") from None
    except OmrlError:
        raise
    except Exception as error:  # decoding damaged bytes can raise anything
        raise OmrlError(
            f"{path} is truncated or damaged ({error}). Copy or download it again."
        ) from error


def plain(value: Any) -> Any:
    """A value with arrays in the place of their stand-ins."""
    if isinstance(value, _Array):
        return value.value
    if isinstance(value, dict):
        return {key: plain(entry) for key, entry in value.items()}
    return [plain(entry) for entry in value] if isinstance(value, list | tuple) else value


def _npy_header(file: io.BufferedReader) -> tuple[tuple[int, ...], np.dtype]:
    old = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    return shape, dtype
