"""Putting a finished report in a folder that may hold the user's own files."""

import hashlib
import json
import re
from collections.abc import Collection
from pathlib import Path

from omrl_core.errors import OmrlError, check_format
from omrl_core.files import sha256

MANIFEST = "details/files.json"
FORMAT = 1


def slug(name: str) -> str:
    """A file name and page anchor. Names that had to lose characters end in a digest."""
    plain = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")
    if len(plain) <= 60 and re.fullmatch(
        r"(Meta-World, )?[a-z0-9]+(-[a-z0-9]+)*( data| \d+| \([a-z]+\))?", name
    ):
        return plain
    return f"{plain[:60]}-{hashlib.sha256(name.encode()).hexdigest()[:6]}".lstrip("-")


def _digests(folder: Path) -> dict[str, str]:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): sha256(path) for path in paths}


def write_manifest(folder: Path) -> None:
    """List the report's files, so that a later report can tell them from the user's."""
    (folder / MANIFEST).unlink(missing_ok=True)
    content = json.dumps({"format": FORMAT, "files": _digests(folder)}, indent=1)
    (folder / MANIFEST).parent.mkdir(exist_ok=True)
    (folder / MANIFEST).write_text(content + "\n", encoding="utf-8")


def intact(out: Path) -> set[str]:
    """The files in `out` that are just as an earlier report wrote them."""
    path = out / MANIFEST
    if not path.is_file():
        return set()
    try:
        manifest = json.loads(path.read_text(encoding="utf-8"))
        check_format(path, manifest.get("format"), FORMAT)
        listed = dict(manifest["files"])
    except (ValueError, KeyError, AttributeError, TypeError):
        raise OmrlError(f"{path} is damaged or not from omrl. Choose another --out.") from None
    inside = (name for name in listed if (out / name).resolve().is_relative_to(out.resolve()))
    return {MANIFEST} | {n for n in inside if (out / n).is_file() and sha256(out / n) == listed[n]}


def install(draft: Path, out: Path, inputs: Collection[Path]) -> None:
    """Move a report into `out`, over an earlier one. Stops first if other files are in the way."""
    kept = {path.resolve() for path in inputs}
    for name, digest in _digests(draft).items():
        if (target := out / name).resolve() in kept:
            if sha256(target) != digest:
                raise OmrlError(
                    f"The report would overwrite its input {target}. Choose another --out."
                )
            (draft / name).unlink()  # it stays the user's, and so out of the manifest
    write_manifest(draft)
    new, earlier = _digests(draft), intact(out)
    for name, digest in new.items():
        target = out / name
        replaceable = name in earlier or (target.is_file() and sha256(target) == digest)
        if (target.exists() and not replaceable) or any(map(Path.is_file, target.parents)):
            raise OmrlError(
                f"The report would overwrite {target}, which omrl did not write or which was "
                "edited since. Move it away, or choose another --out."
            )
    for name in earlier - set(new):
        if (out / name).resolve() not in kept:
            (out / name).unlink()
    for name in new:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(out / name)
