"""Keeping queued experiments, which share DVC's cache, from emptying each other's files.

To add a file that its cache lacks, DVC opens the destination with O_TRUNC. If another experiment
has just linked the same file there, that empties it in the job store and the cache alike.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path


def cache_first(outputs: list[Path]) -> None:
    """Link a queued stage's outputs into the cache, atomically, so that DVC has none to add."""
    if Path(os.environ.get("DVC_ROOT", ".")).resolve() == Path.cwd():  # not a temporary copy
        return
    paths = (path for output in outputs for path in (output, *output.rglob("*")))
    files = [path for path in paths if path.is_file() and path.stat().st_size]
    if not files:
        return
    from dvc.config import Config

    cache = Path(Config.from_cwd()["cache"].get("dir", ".dvc/cache"), "files/md5")
    _entry(cache, hashlib.md5().hexdigest()).touch()  # so that idle stages need not import DVC
    for path in files:
        with path.open("rb") as file:
            entry = _entry(cache, hashlib.file_digest(file, "md5").hexdigest())
        with suppress(OSError):  # it is there already, or DVC cannot link it either
            os.link(path, entry)


def _entry(cache: Path, digest: str) -> Path:
    (cache / digest[:2]).mkdir(parents=True, exist_ok=True)
    return cache / digest[:2] / digest[2:]
