"""A dataset as one safetensors file: the form that passes between pipeline stages."""

import json
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from omrl_core.data.dataset import FORMAT, Dataset, Meta
from omrl_core.errors import OmrlError, check_format
from omrl_core.files import staged


def write(dataset: Dataset, path: Path) -> None:
    arrays = {name: np.ascontiguousarray(a) for name, a in dataset.checked(path).arrays().items()}
    # One header key, because safetensors writes several in a random order.
    header = json.dumps({"format": FORMAT, **dataset.meta.plain()}, sort_keys=True)
    with staged(path) as draft:
        save_file(arrays, draft, {"omrl": header})


def read(path: Path) -> Dataset:
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {}).get("omrl", "{}"))
            check_format(path, header.pop("format", None), FORMAT)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return Dataset(Meta(**header), **arrays).checked(path)
    except (OSError, SafetensorError, TypeError, ValueError) as error:
        raise OmrlError(f"{path} is missing or damaged ({error}). Run `dvc repro`.") from error
