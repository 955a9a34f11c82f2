"""Reading the arrays of someone else's HDF5 file."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import h5py

from omrl_core.data.formats.rows import Rows
from omrl_core.data.limits import check_memory
from omrl_core.errors import OmrlError
from omrl_core.types import Array


@contextmanager
def opened(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r") as file:
            yield file
    except (OSError, KeyError, RuntimeError) as error:
        raise OmrlError(
            f"{path} is truncated, damaged or not HDF5 ({error}). Copy or download it again."
        ) from error


def place(group: h5py.Group, key: str) -> str:
    return f"{group.file.filename}: '{f'{group.name}/{key}'.lstrip('/')}'"


def array(group: h5py.Group, key: str) -> Array:
    if key not in group:
        keys = ", ".join(list(group)[:12]) or "nothing"
        raise OmrlError(f"{place(group, key)} is missing. The file holds {keys}. Check --format.")
    node = group[key]
    if not isinstance(node, h5py.Dataset):
        raise OmrlError(f"{place(group, key)} is a group, not an array. Flatten it into one.")
    # HDF5 would fill the place of a lost file with zeros.
    for source in node.virtual_sources() if node.is_virtual else ():
        if not (Path(group.file.filename).parent / source.file_name).exists():
            raise OmrlError(f"{place(group, key)} is kept in {source.file_name}, which is missing.")
    check_memory(place(group, key), node.nbytes)
    try:
        return node[()]
    except OSError as error:
        raise OmrlError(f"{place(group, key)} is damaged ({error}). Copy it again.") from error


def rows(
    group: h5py.Group, keys: Mapping[str, str], required: Sequence[str]
) -> tuple[Rows, dict[str, str]]:
    """The rows, and where each array came from. `keys` gives the key of each field of `Rows`."""
    present = {name: key for name, key in keys.items() if name in required or holds(group, key)}
    places = {name: place(group, key) for name, key in present.items()}
    return Rows.of({name: array(group, key) for name, key in present.items()}, places), places


def holds(group: h5py.Group, key: str) -> bool:
    """Like `key in group`, which fails if the key's parent is an array."""
    parent, _, _ = key.rpartition("/")
    return (not parent or isinstance(group.get(parent), h5py.Group)) and key in group
