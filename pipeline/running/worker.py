"""Running jobs in this process, wherever it was started, and putting their files in the store."""

import importlib
import json
import shutil
import traceback
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

from safetensors import SafetensorError

from omrl_core.errors import Diverged, OmrlError

from ..stages.work import NOTES, Work
from .job import Group
from .store import MEMBERS, Entry, Store, digests
from .watch import Reads, changed, watch

Progress = Callable[[float], None]


def work(group: Group, store: Store, progress: Progress) -> list[str]:
    """Returns a line for each job that failed."""
    with store.locked(list(group)):
        missing = {key: job for key, job in group.items() if not store.result(key, job)}
        failures = [_attempt(missing, store, progress)] if missing else []
        if any(failures) and len(missing) > 1:  # one seed must not take the others with it
            shutil.rmtree(store.scratch(list(missing)), ignore_errors=True)
            failures = [_attempt({key: job}, store, progress) for key, job in missing.items()]
    return [failure for failure in failures if failure]


def _attempt(group: Group, store: Store, progress: Progress) -> str | None:
    job = next(iter(group.values()))
    try:
        _run(group, store, progress)
    except (OmrlError, OSError, SafetensorError) as error:
        return f"{job.label}: {error}"
    except Exception:  # a bug, here or in an extension: its author needs the traceback
        return f"{job.label}:\n{traceback.format_exc()}"
    return None


def _run(group: Group, store: Store, progress: Progress) -> None:
    job, scratch = next(iter(group.values())), store.scratch(list(group))
    journal = scratch / "reads.json"
    if journal.exists() and changed(json.loads(journal.read_bytes())):
        shutil.rmtree(scratch)  # what was saved there came from files that have since been edited
    shutil.rmtree(scratch / "out", ignore_errors=True)
    outs = {member.seed: scratch / "out" / key for key, member in group.items()}
    for out in outs.values():
        out.mkdir(parents=True)
    if len(group) > 1:
        (scratch / MEMBERS).write_text("\n".join(group))
    inputs = {name: Path(path) for name, path in job.inputs.items()}
    boards = {one.seed: store.board(key, one) for key, one in group.items()}

    watcher, diverged = watch(), None
    noting = watcher.noting(job.watched or [], journal, but=[store.root, *inputs.values()])
    try:
        with nullcontext(Reads()) if job.watched is None else noting as reads:
            try:
                module = importlib.import_module(f"..stages.{job.stage}", __package__)
                module.run(Work(job.spec, inputs, outs, scratch, progress, boards))
            except Diverged as error:
                if not job.trial or len(group) > 1:
                    raise
                diverged = f"{job.label}: {error}"
    finally:
        if watcher.edited:
            raise watcher.edited

    for key, member in group.items():
        out, notes = outs[member.seed], [diverged] if diverged else []
        if (out / NOTES).exists():
            notes += (out / NOTES).read_text(encoding="utf-8").splitlines()
            (out / NOTES).unlink()
        store.add(key, out, Entry({} if diverged else digests(out), reads, notes, bool(diverged)))
    shutil.rmtree(scratch)
