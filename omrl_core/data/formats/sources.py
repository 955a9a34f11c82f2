"""Finding a dataset's files, and noticing the ones that are missing."""

import re
from collections.abc import Sequence
from pathlib import Path

from omrl_core.data.formats.options import Options
from omrl_core.errors import OmrlError

_DIGITS = re.compile(r"([0-9]+)")


def listed(folder: Path, pattern: str) -> list[Path]:
    """A folder's entries whose names match, with 2 before 10. Hidden ones are passed over."""
    entries = folder.iterdir() if folder.is_dir() else ()
    found = (p for p in entries if p.name[0] != "." and re.fullmatch(pattern, p.name, re.I))
    return sorted(found, key=_natural)


def task_paths(path: Path, pattern: str, expected: str) -> list[Path]:
    """The files or folders, one per task, that `path` is or holds, up to three levels down."""
    if not path.exists():
        raise OmrlError(f"{path} does not exist. Give {expected}.")
    folders = [path]
    for _ in range(4):
        groups = [group for folder in folders if (group := listed(folder, pattern))]
        if len(groups) > 1:
            raise OmrlError(
                f"{path} holds several datasets, such as {groups[0][0].parent} and "
                f"{groups[1][0].parent}. Import one of them at a time."
            )
        if groups:
            return groups[0]
        folders = [p for folder in folders for p in listed(folder, "(?!__MACOSX).*") if p.is_dir()]
    if re.fullmatch(pattern, path.name, re.I):
        return [path]
    raise OmrlError(f"{path} holds no data in this format. Check --format, or give {expected}.")


def hdf5_files(path: Path, expected: str) -> list[Path]:
    return [path] if path.is_file() else task_paths(path, r".*\.(hdf5|h5|hdf)", expected)


def check_numbers(
    paths: Sequence[Path], numbers: Sequence[int], what: str, options: Options
) -> None:
    """Refuse a gap in numbers that count from 0."""
    gap = next((i for i, number in enumerate(sorted(set(numbers))) if i != number), None)
    if gap is not None and not options.allow_missing:
        _refuse_gap(paths, numbers, what, gap)


def check_series(paths: Sequence[Path], numbers: Sequence[int], options: Options) -> None:
    """Refuse a gap in numbers that may be mere labels, if they evidently count tasks."""
    span = range(min(numbers), max(numbers) + 1)
    counting = len(set(numbers)) == len(numbers) and span.stop - span.start < 2 * len(numbers)
    if counting and not options.allow_missing and (gaps := set(span) - set(numbers)):
        _refuse_gap(paths, numbers, "task", min(gaps))


def series(paths: Sequence[Path]) -> list[int] | None:
    """Each name's number, if the names differ in one number alone."""
    parts = [_natural(path) for path in paths]
    if len({len(part) for part in parts}) == 1:
        varying = [column for column in zip(*parts, strict=True) if len(set(column)) > 1]
        if len(varying) == 1 and isinstance(varying[0][0], int):
            return list(varying[0])
    return None


def _refuse_gap(paths: Sequence[Path], numbers: Sequence[int], what: str, gap: int) -> None:
    _, following = min((n, path) for n, path in zip(numbers, paths, strict=True) if n > gap)
    raise OmrlError(
        f"{following.parent}: {what} {gap} is missing; it would come before {following.name}. "
        "Restore it, or pass --allow-missing to import the rest."
    )


def _natural(path: Path) -> list:
    return [int(part) if i % 2 else part for i, part in enumerate(_DIGITS.split(path.name))]
