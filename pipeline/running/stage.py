"""Running one stage: compute the jobs that the store lacks, then copy all into the workspace."""

import json
import shutil
from pathlib import Path
from typing import Any

from omrl_core.errors import OmrlError, unknown
from omrl_core.files import sha256

from . import receipts, tuning
from .job import FOLDERS, PLAN, Job
from .sharing import compute
from .store import Entry, Store
from .watch import watch

MOST_LINES = 5  # of notes, and of failures


def run(stage: str) -> None:
    if stage not in FOLDERS:
        raise unknown("stage", stage, [*FOLDERS, "plan", "report"])
    plan = json.loads((PLAN / f"{stage}.json").read_bytes())
    watch()
    folders = [Path(folder) for folder in FOLDERS[stage]]
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
    done = _complete(stage, plan["jobs"])
    if plan["sweep"]:
        winners = tuning.choose(plan["sweep"])
        for part, title in ("train", "retrain the winner"), ("evaluate", "score the winner"):
            done += _complete(title, [job for winner in winners for job in winner[part]])
    for folder in folders:
        if not any(folder.iterdir()):  # DVC does not restore an empty folder
            (folder / "empty").touch()
    receipts.write(stage, done)
    if notes := list(dict.fromkeys(note for _, _, entry in done for note in entry.notes)):
        print(*_first(notes, f"in {receipts.FOLDER / stage}.json"), sep="\n")


def _complete(title: str, planned: list[dict[str, Any]]) -> list[tuple[str, Job, Entry]]:
    store, jobs = Store(), [Job(**job) for job in planned]
    paths = {path for job in jobs for path in job.inputs.values()}
    digests = {path: sha256(Path(path)) for path in paths if Path(path).is_file()}
    keyed = []
    for job in jobs:
        if not (absent := set(job.inputs.values()) - digests.keys()):
            keyed.append((job.key(digests), job))
        elif not job.trial:  # a trial lacks the model whose training diverged
            raise OmrlError(f"{min(absent)} is missing. Run `dvc repro` to rebuild it.")
    store.claim(key for key, _ in keyed)
    for key, job in keyed:
        if damaged := store.damaged(key):
            print(f"{damaged[0]} is damaged, so {job.label} runs again.")
            store.remove(key)

    # Where a trial and a job proper are one and the same, diverging is the latter's failure.
    ordered = sorted(keyed, key=lambda pair: not pair[1].trial)
    missing = {key: job for key, job in ordered if not store.result(key, job)}
    heading = f"{title}: {len(missing)} of {len(dict(keyed))} jobs to run"
    if not missing:
        print(heading)
    elif failures := compute(missing, store, heading):
        listed = "".join(f"\n  {failure}" for failure in _first(failures, "that failed"))
        raise OmrlError(f"{len(failures)} job(s) of {title} failed; the rest are kept.{listed}")

    done = []
    for key, job in keyed:
        if (entry := store.entry(key)) is None:
            raise OmrlError(f"{store.folder(key)} was removed during this run. Run it again.")
        # Copies, because DVC and editors write into files, which a link would pass on to the store.
        for file in entry.files:
            if place := job.place(file):
                Path(place).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(store.folder(key) / file, place)
        done.append((key, job, entry))
    return done


def _first(lines: list[str], others: str) -> list[str]:
    more = len(lines) - MOST_LINES
    return lines if more < 2 else [*lines[:MOST_LINES], f"... and {more} more {others}."]
