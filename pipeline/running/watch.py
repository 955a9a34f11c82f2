"""Keeping results tied to the code and files that made them, by watching what Python opens.

Code that `plan` fingerprinted must still be that code when a job imports it. Whatever else a
user's code opens, be it a helper found through `importlib` or a data file, is noted with its
digest, and the result holds only while those digests do.
"""

import ast
import json
import os
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from omrl_core.errors import OmrlError
from omrl_core.files import sha256

from . import code
from .job import PLAN, digest

Reads = dict[str, str | None]  # each file's or folder's digest; None if there is none


class Edited(OmrlError):
    def __init__(self, path: Path | str) -> None:
        super().__init__(
            f"{code.named(path)} changed while this run was under way. Run it again: "
            "finished jobs are kept."
        )


def state(path: str) -> str | None:
    """A digest of a file, or of the names in a folder."""
    if (found := Path(path)).is_dir():
        return digest(sorted(p.name for p in found.iterdir() if p.name != "__pycache__"))
    if not found.is_file():
        return None
    facts = found.stat()
    return _sha256(found.absolute(), facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)


def changed(reads: Mapping[str, str | None]) -> list[str]:
    return [path for path, then in reads.items() if state(path) != then]


@cache
def _sha256(path: Path, *version: int) -> str:
    return sha256(path)


class Watch:
    """One per process, for Python cannot remove an audit hook."""

    def __init__(self) -> None:
        listed = json.loads((PLAN / "sources.json").read_bytes())
        self._planned = {str(Path(path).absolute()): digests for path, digests in listed.items()}
        self._inside = threading.local()
        self._reads: Reads | None = None
        self._journal, self._unwatched = Path(), tuple[str, ...]()
        self._written, self._opened = set[str](), set[str]()
        self.edited: Edited | None = None  # kept, for the code that met it may have caught it
        for module in list(sys.modules.values()):
            self._verify(str(getattr(module, "__dict__", {}).get("__file__")))
        sys.addaudithook(self._hear)

    @contextmanager
    def noting(self, files: Iterable[str], journal: Path, but: Iterable[Path]) -> Iterator[Reads]:
        """Note `files`, and all that is read meanwhile, `but` for these files and folders.

        `journal` keeps the notes over a kill, so that a resumed job answers for both its parts.
        """
        reads: Reads = json.loads(journal.read_bytes()) if journal.exists() else {}
        self._journal, self._unwatched = journal, tuple(str(path.absolute()) for path in but)
        self._reads = reads
        try:
            with self._deaf():
                self._note(files)
            yield reads
            native = (vars(m).get("__file__") for m in list(sys.modules.values()) if _is_module(m))
            with self._deaf():
                self._note(f for f in native if f and f.endswith(".so") and code.is_users(f))
        finally:
            self._reads = None
        for path in self._written:  # the job's own logs and caches
            reads.pop(path, None)
        for path in changed(reads):
            if path in self._opened:
                raise Edited(path)
            reads[path] = "unknown"  # it may or may not have been read, so no later run trusts this

    def _hear(self, event: str, args: tuple[Any, ...]) -> None:
        if event not in ("open", "os.listdir", "os.scandir") or hasattr(self._inside, "deaf"):
            return
        if not isinstance(args[0], str | bytes | os.PathLike):  # a file that is open already
            return
        path = os.path.abspath(os.fsdecode(args[0]))  # noqa: PTH100
        if path.endswith(".pyc"):
            with suppress(ValueError):
                path = source_from_cache(path)
        with self._deaf():
            if path in self._planned:
                self._verify(path)
            elif self._reads is None or "__pycache__" in path or path.startswith(self._unwatched):
                return
            elif event == "open" and args[2] & (os.O_CREAT | os.O_WRONLY):
                self._written.add(code.named(path))
            elif code.is_users(path + os.sep) and (event == "open" or not _importing()):
                self._note([path])
                self._opened.add(code.named(path))

    def _verify(self, path: str) -> None:
        if (planned := self._planned.get(path)) is None:
            return
        source = Path(path).read_bytes() if Path(path).is_file() else b""
        with suppress(SyntaxError):
            if code.content(source) == planned[0] or code.meaning(ast.parse(source)) == planned[1]:
                return
        self.edited = Edited(path)
        raise self.edited

    def _note(self, paths: Iterable[str]) -> None:
        assert self._reads is not None
        if new := set(map(code.named, paths)) - self._reads.keys():
            self._reads |= {path: state(path) for path in sorted(new)}
            draft = self._journal.with_suffix(".draft")
            draft.write_text(json.dumps(self._reads))
            draft.replace(self._journal)

    @contextmanager
    def _deaf(self) -> Iterator[None]:
        self._inside.deaf = True
        try:
            yield
        finally:
            del self._inside.deaf


@cache
def watch() -> Watch:
    return Watch()


def _is_module(value: object) -> bool:
    return type(value) is type(sys)


def _importing() -> bool:
    """Whether the folder is listed by Python itself, in search of a module or a package."""
    return "importlib" in sys._getframe(2).f_code.co_filename
