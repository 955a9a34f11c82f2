"""The job store: every finished job's files, by key, whichever selection asked for them.

DVC caches whole stages. The store is what makes a new seed, family or algorithm cost only itself,
and what lets a killed stage go on where it was.
"""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock

from omrl_core.files import sha256

MANIFEST = "manifest.json"


class Store:
    def __init__(self) -> None:
        # Queued experiments run in temporary copies, where DVC_ROOT is the real workspace.
        default = Path(os.environ.get("DVC_ROOT", ".")) / ".omrl"
        self.root = Path(os.environ.get("OMRL_STORE", default)).absolute()

    def folder(self, key: str) -> Path:
        return self.root / "jobs" / key

    def scratch(self, key: str) -> Path:
        return self.root / "scratch" / key

    def keys(self) -> list[str]:
        return sorted(path.name for path in self.root.glob("jobs/*"))

    def size(self, key: str = "") -> int:
        """Bytes in one job, or in all."""
        return sum(path.stat().st_size for path in self.folder(key).rglob("*") if path.is_file())

    def files(self, key: str) -> dict[str, str] | None:
        """A finished job's files and their digests."""
        try:
            return json.loads((self.folder(key) / MANIFEST).read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def damaged(self, key: str) -> list[Path]:
        paths = {self.folder(key) / name: sha for name, sha in (self.files(key) or {}).items()}
        return [path for path, sha in paths.items() if not path.is_file() or sha256(path) != sha]

    def add(self, key: str, built: Path) -> None:
        """Move a folder in, in one step, so that no job is ever half there."""
        paths = sorted(path for path in built.rglob("*") if path.is_file())
        digests = {path.relative_to(built).as_posix(): sha256(path) for path in paths}
        (built / MANIFEST).write_text(json.dumps(digests, indent=1))
        self.folder(key).parent.mkdir(parents=True, exist_ok=True)
        self.remove(key)
        built.rename(self.folder(key))

    def remove(self, key: str) -> None:
        (self.folder(key) / MANIFEST).unlink(missing_ok=True)
        shutil.rmtree(self.folder(key), ignore_errors=True)

    @contextmanager
    def locked(self, keys: Sequence[str]) -> Iterator[None]:
        """Wait for any other run that is computing one of these jobs."""
        with ExitStack() as stack:
            for key in sorted(keys):
                stack.enter_context(FileLock(self.root / "locks" / key))
            yield
