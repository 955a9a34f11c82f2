"""What a stored Minari dataset says of itself, read without Minari and without its arrays."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from omrl_core import names
from omrl_core.data import ids
from omrl_core.data.dataset import FORMAT, Meta
from omrl_core.data.limits import MAX_WIDTH
from omrl_core.errors import OmrlError, check_format, unknown
from omrl_core.types import Spec

METADATA = "data/metadata.json"
ARRAYS = "data/main_data.hdf5"
CARD = "README.md"
SETS = ("train", "test")
REMEDY = "Collect, download or import it again."


@dataclass(frozen=True)
class Header:
    """Kept under the key `omrl` of Minari's metadata."""

    meta: Meta
    spec: Spec
    steps: int
    task_episodes: list[int]  # how many episodes each task has
    returns: list[float]  # each task's mean return
    dense_rewards: bool
    arrays_sha256: str  # of the HDF5 file

    @property
    def episodes(self) -> int:
        return sum(self.task_episodes)

    @property
    def checksum(self) -> str:
        """Identifies the whole dataset: it covers this header, and through it the arrays."""
        return self.to_json()["checksum"]

    def to_json(self) -> dict[str, Any]:
        # As they will be read back: 1 is 1.0 in a list of floats, and every key is text.
        plain = json.loads(json.dumps(asdict(self)))
        header = _HEADER.validate_python(plain)
        fields = {"format": FORMAT, **asdict(header), "meta": header.meta.plain()}
        return {**fields, "checksum": _digest(fields)}


_HEADER = TypeAdapter(Header)


def _digest(fields: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


def read(root: Path, id: str) -> Header:
    """A stored dataset's Meta, sizes and checksum."""
    return parse(metadata(root, id), id, root / id / METADATA)


def metadata(root: Path, id: str) -> Any:
    """Minari's metadata as plain JSON values, unchecked."""
    ids.parse(id)
    if not (root / id).is_dir():
        raise unknown(f"Datasets in {root}", id, ids.find(root))
    path = root / id / METADATA
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise OmrlError(f"{path} is missing or damaged ({error}). {REMEDY}") from error


def parse(metadata: Any, id: str, source: object) -> Header:
    """The header in a dataset's Minari metadata. `source` is what errors name."""
    stored = metadata.get("omrl") if isinstance(metadata, dict) else None
    fields = dict(stored) if isinstance(stored, dict) else {}
    check_format(source, fields.get("format"), FORMAT)
    if fields.pop("checksum", None) != _digest(fields):
        raise OmrlError(f"{source}: the key 'omrl' does not match its checksum. {REMEDY}")
    try:
        header = _HEADER.validate_python(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, ("omrl", *fault["loc"])))
        raise OmrlError(f"{source}: '{key}' is not valid. {fault['msg']}. {REMEDY}") from None
    expected = {"dataset_id": id, "total_episodes": header.episodes, "total_steps": header.steps}
    for key, value in expected.items():
        if metadata.get(key) != value:
            raise OmrlError(f"{source}: '{key}' is {metadata.get(key)!r}, not {value!r}. {REMEDY}")
    counts = header.task_episodes
    if not (
        0 < len(counts) == len(header.returns) == len(header.meta.task_ids)
        and min(*counts, header.spec.obs, header.spec.act) > 0
        and max(header.spec.obs, header.spec.act) <= MAX_WIDTH
        and header.spec.horizon == header.meta.horizon
        and header.episodes <= header.steps <= header.episodes * header.spec.horizon
    ):
        raise OmrlError(f"{source}: the sizes under 'omrl' contradict each other. {REMEDY}")
    for key, valid in ("sets", SETS), ("families", names.BUILT_IN["family"]):
        values = getattr(header.meta, key)
        if values is not None and not (len(values) == len(counts) and set(values) <= set(valid)):
            wanted = "train or test" if key == "sets" else "a built-in family"
            raise OmrlError(f"{source}: 'omrl.meta.{key}' must name {wanted} per task. {REMEDY}")
    return header
