"""What counts as a change to a file of code, and whose code a file is."""

import ast
import hashlib
import os
import site
import sysconfig
from functools import cache
from pathlib import Path

import omrl_core

OURS = Path(omrl_core.__file__).parent, Path(__file__).parents[1]


def meaning(tree: ast.Module) -> str:
    """A digest that comments, docstrings and layout do not change. It removes the docstrings."""
    waiting: list[ast.stmt | ast.Module] = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            if ast.get_docstring(node, clean=False):
                node.body[0] = ast.Pass()
            waiting += node.body
    return content(ast.unparse(tree).encode())


def content(source: bytes) -> str:
    return hashlib.sha256(source).hexdigest()


def is_users(path: Path | str) -> bool:
    """Whether a file belongs neither to omrl, nor to Python and its packages, nor to the system."""
    return not os.path.abspath(path).startswith(_foreign())  # noqa: PTH100


def named(path: Path | str) -> str:
    """A path as every clone of the workspace would write it."""
    full = Path(os.path.abspath(path))  # noqa: PTH100
    return str(full.relative_to(Path.cwd()) if full.is_relative_to(Path.cwd()) else full)


@cache
def _foreign() -> tuple[str, ...]:
    python = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib")]
    python += [*site.getsitepackages(), site.getusersitepackages()]
    folders = [*OURS, *map(Path, [*python, "/proc", "/sys", "/dev", "/etc"])]
    return tuple({f"{path}{os.sep}" for one in folders for path in (one, one.resolve())})
