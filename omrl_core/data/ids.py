"""Dataset ids, `omrl/<family>/<quality>-v<N>`, and where they lie under a Minari root."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from omrl_core.errors import OmrlError
from omrl_core.names import canonical

NAMESPACE = "omrl"
_NAME = r"[a-z][a-z0-9-]{0,79}"
# `default` selects the suite's choice, and Minari takes a folder with `data` in it for a dataset.
_ID = re.compile(
    rf"{NAMESPACE}/(?!default/|data/)({_NAME})/(?!default-v)({_NAME})-v(0|[1-9][0-9]{{0,5}})"
)


class Id(NamedTuple):
    family: str
    quality: str
    version: int


def dataset_id(family: str, quality: str, version: int = 0) -> str:
    text = f"{NAMESPACE}/{family}/{quality}-v{version}"
    parse(text)
    return text


def parse(id: str) -> Id:
    match = _ID.fullmatch(id)
    if not match:
        raise OmrlError(
            f"{id!r} is not a dataset id. Write omrl/<family>/<quality>-v<N>, such as "
            "omrl/my-robot/expert-v0, with names of letters, digits and hyphens that start "
            "with a letter. The names 'default' and 'data' are reserved."
        )
    return Id(match[1], match[2], int(match[3]))


def with_version(id: str, version: int | None) -> str:
    return id if version is None else dataset_id(*parse(id)[:2], version)


def typed(text: str) -> str:
    """An id as people type it (`omrl/Pick_Place/Expert-v0/`) in its one spelling."""
    family, quality, version = parse(text.strip().rstrip("/").lower().replace("_", "-"))
    return dataset_id(canonical(family), quality, version)


def find(root: Path) -> list[str]:
    """The ids of the datasets under a root."""
    found = (path.parent.relative_to(root).as_posix() for path in root.glob("omrl/*/*/data"))
    return ordered(found)


def ordered(names: Iterable[str]) -> list[str]:
    """Those of these names that are dataset ids, by family, quality and rising version."""
    matches = filter(None, map(_ID.fullmatch, names))
    return sorted((match[0] for match in matches), key=parse)


def latest(root: Path, family: str, quality: str) -> str | None:
    """The id of the highest version of a family's dataset, if the root holds one."""
    matches = [id for id in find(root) if parse(id)[:2] == (family, quality)]
    return matches[-1] if matches else None
