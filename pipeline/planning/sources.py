"""Fingerprints of code: some modules, and all of omrl's and the user's that they import."""

import ast
import importlib.util
import os
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import metadata
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, NamedTuple

from omrl_core.errors import OmrlError

from ..running import code
from ..running.job import digest

PIPELINE = __name__.partition(".")[0]
OURS, ALWAYS = ("omrl_core", PIPELINE), ("numpy", "torch")
FILE_NAME = re.compile(r"\S+\.[A-Za-z]\w{0,11}")
NOT_DATA = re.compile(r".*(\.(pyc?|md|ipynb)|~)")


class Source(NamedTuple):
    content: str
    meaning: str
    imports: list[str]
    strings: list[str]


def is_ours(module: str) -> bool:
    return module.partition(".")[0] in OURS


class Sources:
    """Reads each file once, so that one plan sees one version of it."""

    def __init__(self, extensions: Path) -> None:
        self.extensions, self.read = extensions, dict[Path, Source]()
        self._found: dict[str, Path | None] = {}

    def closure(self, modules: Iterable[str]) -> dict[str, Path]:
        """Imports inside functions count too, so this errs towards rerunning."""
        found: dict[str, Path] = {}
        waiting = list(modules)
        named = {*OURS, *(module.partition(".")[0] for module in waiting)}
        while waiting:
            module = waiting.pop()
            if module in found or not (path := self._file(module)):
                continue
            if module.partition(".")[0] in named or code.is_users(path):
                found[module] = path
                imported = [module.rpartition(".")[0], *self._source(module, path).imports]
                waiting += [n for n in imported if is_ours(n) or (n and not is_ours(module))]
        return found

    def fingerprint(self, modules: Iterable[str], packages: Iterable[str] = ()) -> str:
        """Comments, docstrings and layout do not change it. The versions of `packages` do."""
        found = self.closure(modules)
        parts: list[Any] = [sorted(self.read[path].meaning for path in found.values())]
        parts += [(name, _version(name)) for name in sorted({*ALWAYS, *packages})]
        if theirs := [self.read[path] for module, path in found.items() if not is_ours(module)]:
            tops = {name.partition(".")[0] for source in theirs for name in source.imports}
            libraries = tops - {*OURS, *ALWAYS, *sys.stdlib_module_names}
            parts += [_installed(top) for top in sorted(libraries) if self._is_installed(top)]
            parts.append(os.environ.get("PYTHONPATH", ""))  # it decides what `importlib` finds
        return digest(parts)

    def watched(self, modules: Iterable[str], spec: Any) -> list[str] | None:
        """If a user's code is among these: the files that it could read from compiled code.

        Those are the extension folder's data, and whatever its strings or options name.
        """
        theirs = [path for module, path in self.closure(modules).items() if not is_ours(module)]
        if not theirs:
            return None
        named = {Path(text) for text in _strings(spec) if os.path.isfile(text)}  # noqa: PTH113
        for path in theirs:
            for text in self.read[path].strings:
                places = Path(text), path.parent / text
                named |= {p for p in places if FILE_NAME.fullmatch(text) or os.path.isfile(p)}  # noqa: PTH113
        for path in self.extensions.rglob("*"):
            hidden = any(part[0] == "." for part in path.relative_to(self.extensions).parts)
            if path.is_file() and not hidden and not NOT_DATA.fullmatch(path.name):
                named.add(path)
        return sorted({code.named(path) for path in named if code.is_users(path)})

    def listing(self) -> dict[str, list[str]]:
        """For workers, to tell whether a file is still the one that was fingerprinted."""
        return {code.named(path): [*source[:2]] for path, source in self.read.items()}

    def _is_installed(self, top: str) -> bool:
        places = (spec := _spec(top)) and (spec.submodule_search_locations or [spec.origin])
        return bool(places) and not any(code.is_users(str(place)) for place in places or ())

    def _file(self, module: str) -> Path | None:
        if module not in self._found:
            top, *parts = module.split(".")
            spec = None if top in ALWAYS else _spec(top)
            for part in parts:  # without importing anything
                places = spec and spec.submodule_search_locations
                spec = PathFinder.find_spec(part, list(places)) if places else None
            origin = spec.origin if spec else None
            self._found[module] = Path(origin) if origin and origin.endswith(".py") else None
        return self._found[module]

    def _source(self, module: str, path: Path) -> Source:
        if path not in self.read:
            package = module if path.name == "__init__.py" else module.rpartition(".")[0]
            try:
                self.read[path] = _parsed(path.read_bytes(), package)
            except (SyntaxError, ImportError) as error:
                raise OmrlError(f"{code.named(path)} cannot be imported: {error}") from None
        return self.read[path]


@cache
def _parsed(text: bytes, package: str) -> Source:
    tree = ast.parse(text)
    meaning, nodes = code.meaning(tree), list(ast.walk(tree))
    statements = (node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom))
    imports = [name for node in statements for name in _imported(node, package)]
    constants = [node.value for node in nodes if isinstance(node, ast.Constant)]
    return Source(code.content(text), meaning, imports, list(_strings(constants)))


def _imported(node: ast.Import | ast.ImportFrom, package: str) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
    return [base, *(f"{base}.{alias.name}" for alias in node.names)]


def _strings(value: Any) -> Iterator[str]:
    """The strings within a value that could be paths."""
    if isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)
    elif isinstance(value, str) and 0 < len(value) < 250 and value.isprintable():
        yield value


def _spec(top: str) -> Any:
    return None if top == "__main__" else importlib.util.find_spec(top)


_version = cache(metadata.version)
_distributions = cache(metadata.packages_distributions)


@cache
def _installed(top: str) -> list[str]:
    """The digests that pip recorded of a package's files, which an install from source changes."""
    records = (metadata.distribution(n).read_text("RECORD") for n in _distributions().get(top, []))
    lines = (line for record in records for line in (record or "").splitlines())
    return sorted(
        line for line in lines if line.startswith((f"{top}/", f"{top}.")) and ".pyc," not in line
    )
