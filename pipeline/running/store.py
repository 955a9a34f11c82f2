"""The job store: every finished job's files, by key, whichever selection asked for them.

DVC caches whole stages. The store is what makes a new seed, family or algorithm cost only itself,
and what lets a killed stage go on where it was.
"""

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from filelock import FileLock

from omrl_core.files import sha256

from . import watch
from .job import Job, digest

MANIFEST, MEMBERS = "manifest.json", "members.txt"
KEY = re.compile(r"[0-9a-f]{32}")


@dataclass(frozen=True)
class Entry:
    """What the store knows of a finished job."""

    files: dict[str, str]  # and their digests
    reads: watch.Reads = field(default_factory=dict)  # by a user's code
    notes: list[str] = field(default_factory=list)  # for the user, whenever the job is used
    diverged: bool = False


class Store:
    def __init__(self) -> None:
        # Queued experiments run in temporary copies, where DVC_ROOT is the real workspace.
        workspace = Path(os.environ.get("DVC_ROOT", ".")).resolve()
        self.root = Path(os.environ.get("OMRL_STORE") or workspace / ".omrl").expanduser().resolve()
        self.is_own = self.root == workspace / ".omrl"
        self._claims = self.root / "claims" / ("own" if self.is_own else digest(str(workspace)))

    def folder(self, key: str) -> Path:
        return self.root / "jobs" / key

    def scratch(self, keys: Sequence[str]) -> Path:
        """Where a group of jobs keeps its unfinished work."""
        return self.root / "scratch" / digest(keys)

    def board(self, key: str, job: Job) -> Path:
        """Where a training writes for TensorBoard, which shows the folders' names."""
        return self.root / "tensorboard" / re.sub(r"[^\w.,=() -]", "_", job.label)[:120] / key[:6]

    def unfinished(self) -> list[list[str]]:
        """The groups of several jobs that have been started."""
        return [path.read_text().split() for path in sorted(self.root.glob(f"scratch/*/{MEMBERS}"))]

    def keys(self) -> list[str]:
        found = (path.parent.name for path in self.root.glob(f"jobs/*/{MANIFEST}"))
        return sorted(filter(KEY.fullmatch, found))

    def size(self, keys: Iterable[str]) -> int:
        paths = (path for key in keys for path in self.folder(key).rglob("*"))
        return sum(path.stat().st_size for path in paths if path.is_file())

    def entry(self, key: str) -> Entry | None:
        try:
            return Entry(**json.loads((self.folder(key) / MANIFEST).read_bytes()))
        except (FileNotFoundError, TypeError, ValueError):
            return None

    def result(self, key: str, job: Job) -> Entry | None:
        """The entry, if it has all that the job needs and nothing that it read has changed."""
        if (entry := self.entry(key)) is None or watch.changed(entry.reads):
            return None
        whole = {file.partition("/")[0] for file in entry.files} >= job.outputs.keys()
        return entry if whole or (entry.diverged and job.trial) else None

    def damaged(self, key: str) -> list[Path]:
        files = (self.entry(key) or Entry({})).files
        paths = {self.folder(key) / name: sha for name, sha in files.items()}
        return [path for path, sha in paths.items() if not path.is_file() or sha256(path) != sha]

    def add(self, key: str, built: Path, entry: Entry) -> None:
        """Move a folder in, in one step, so that no job is ever half there."""
        (built / MANIFEST).write_text(json.dumps(asdict(entry), indent=1))
        self.folder(key).parent.mkdir(parents=True, exist_ok=True)
        self.remove(key)
        built.rename(self.folder(key))

    def remove(self, key: str) -> None:
        (self.folder(key) / MANIFEST).unlink(missing_ok=True)
        shutil.rmtree(self.folder(key), ignore_errors=True)

    def claim(self, keys: Iterable[str]) -> None:
        """Mark jobs as this workspace's, so that no other prunes them."""
        with self.locked(["claims"]):
            if new := set(keys) - _claimed(self._claims):
                self._claims.parent.mkdir(exist_ok=True)
                with self._claims.open("a") as file:
                    file.write("".join(f"\n{key}" for key in sorted(new)))

    def spare(self, needed: set[str]) -> list[str]:
        """The jobs that this workspace made or used, no longer needs, and shares with no other."""
        others = map(_claimed, set(self._claims.parent.glob("*")) - {self._claims})
        own = set(self.keys()) if self.is_own else _claimed(self._claims) & set(self.keys())
        return sorted(own.difference(needed, *others))

    def prune(self, needed: set[str]) -> None:
        with self.locked(["claims"]):
            for key in self.spare(needed):
                self.remove(key)
            self._claims.parent.mkdir(exist_ok=True)
            self._claims.write_text("\n".join(sorted(needed)))

    @contextmanager
    def locked(self, keys: Sequence[str]) -> Iterator[None]:
        """Wait for any other run that is computing one of these jobs."""
        with ExitStack() as stack:
            for key in sorted(keys):
                stack.enter_context(FileLock(self.root / "locks" / key))
            yield


def digests(folder: Path) -> dict[str, str]:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): sha256(path) for path in paths}


def _claimed(path: Path) -> set[str]:
    return set(path.read_text().split()) if path.is_file() else set()
