"""Receipts: which job made each file of a stage.

They travel with DVC's outputs, so a clone that has pulled those can refill its job store.
"""

import json
import shutil
import tempfile
from dataclasses import asdict
from pathlib import Path, PurePosixPath
from typing import Any

from .job import FOLDERS, Job
from .store import KEY, Entry, Store, digests

FOLDER = Path("data/receipts")


def write(stage: str, done: list[tuple[str, Job, Entry]]) -> None:
    receipts: dict[str, Any] = {}
    for key, job, entry in done:
        places = {file: place for file in entry.files if (place := job.place(file))}
        files = {file: entry.files[file] for file in places}
        receipts[key] = {"job": job.label, "places": places, **asdict(entry), "files": files}
        receipts[key]["brought"] = job.spec.get("brought")
    FOLDER.mkdir(parents=True, exist_ok=True)
    (FOLDER / f"{stage}.json").write_text(json.dumps(receipts, indent=1, sort_keys=True))


def read(stage: str) -> dict[str, Any]:
    try:
        return json.loads((FOLDER / f"{stage}.json").read_bytes())
    except (FileNotFoundError, ValueError):  # never run, or killed while it wrote
        return {}


def adopt(store: Store) -> None:
    """Add to the store the jobs that it lacks and whose files are here, whole."""
    for stage in FOLDERS:
        for key, receipt in read(stage).items():
            places = receipt["places"]
            if store.entry(key) or not KEY.fullmatch(key) or not _are_here(places, FOLDERS[stage]):
                continue
            entry = Entry(*(receipt[name] for name in ("files", "reads", "notes", "diverged")))
            store.claim([key])
            with store.locked([key]), tempfile.TemporaryDirectory(dir=store.root) as scratch:
                (draft := Path(scratch, key)).mkdir()
                for file, place in places.items():
                    (draft / file).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(place, draft / file)
                if digests(draft) == entry.files:
                    store.add(key, draft, entry)


def _are_here(places: dict[str, str], folders: list[str]) -> bool:
    """A receipt may come from anyone, so it can name only its own stage's files."""
    paths = [PurePosixPath(path) for pair in places.items() for path in pair]
    return not any(path.is_absolute() or ".." in path.parts for path in paths) and all(
        any(map(Path(place).is_relative_to, folders)) and Path(place).is_file()
        for place in places.values()
    )
