"""params.yaml as plain values."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from omrl_core.errors import OmrlError


def read(path: Path) -> dict[str, Any]:
    try:
        written = YAML(typ="safe").load(path.read_bytes())
    except FileNotFoundError:
        raise OmrlError(f"{path} is not here. Change to a workspace, or run `omrl init`.") from None
    except YAMLError as error:
        raise OmrlError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(written, dict):
        raise OmrlError(f"{path} must hold `key: value` lines. Restore it with `git restore`.")
    return written
