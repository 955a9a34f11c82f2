"""Fingerprints of code: a module, and every project module that it imports."""

import ast
import importlib.util
from collections.abc import Iterable
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path

from omrl_core.errors import OmrlError

from ..running.job import digest

PIPELINE = __name__.partition(".")[0]


def closure(modules: Iterable[str], extensions: Path) -> dict[str, Path]:
    """Imports inside functions count too, so this errs towards rerunning."""
    found: dict[str, Path] = {}
    waiting = [(module, True) for module in modules]
    while waiting:
        module, named = waiting.pop()
        if module in found or not (path := _source(module, extensions, named)):
            continue
        found[module] = path
        package = module if path.name == "__init__.py" else module.rpartition(".")[0]
        imported = [module.rpartition(".")[0], *_imports(path, package)]
        waiting += [(name, False) for name in imported if name]
    return found


def fingerprint(modules: Iterable[str], extensions: Path) -> str:
    """Comments, docstrings and layout do not change it."""
    return digest(sorted(_meaning(path) for path in closure(modules, extensions).values()))


@cache
def _source(module: str, extensions: Path, named: bool) -> Path | None:
    """The file of one of our modules or the user's; None for a library's."""
    top = module.partition(".")[0]
    ours = top in ("omrl_core", PIPELINE)
    if not (ours or named or Path(top).is_dir() or Path(f"{top}.py").is_file()):
        return None
    spec = importlib.util.find_spec(top)
    for part in module.split(".")[1:]:  # without importing anything
        places = spec and spec.submodule_search_locations
        spec = PathFinder.find_spec(part, list(places)) if places else None
    if not (spec and spec.origin and spec.origin.endswith(".py")):
        return None
    path = Path(spec.origin)
    if not (ours or path.resolve().is_relative_to(extensions.resolve())):
        raise OmrlError(
            f"{path} is outside the folder '{extensions}', so DVC would not notice edits to it. "
            f"Move it there, or set `extensions` in params.yaml to where it is."
        )
    return path


@cache
def _imports(path: Path, package: str) -> list[str]:
    found = []
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            found += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            found += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return found


@cache
def _meaning(path: Path) -> str:
    tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(
            node
        ):
            node.body[0] = ast.Pass()
    return digest(ast.unparse(tree))
