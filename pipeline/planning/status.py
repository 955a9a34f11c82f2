"""Which of a selection's jobs the store already holds: `omrl plan` and `omrl store`."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from omrl_core.files import sha256

from ..running.job import Job
from ..running.local import cores
from ..running.store import Store
from . import estimates
from .params import read
from .plan import describe, schedule
from .schedule import Schedule


class Status(NamedTuple):
    stage: str
    job: Job
    key: str | None  # known once the jobs before it are done
    done: bool


def statuses(plan: Schedule, store: Store) -> Iterator[Status]:
    digests: dict[str, str] = {}
    for stage, jobs in plan.jobs.items():
        for job in jobs.values():
            if "metadata" in job.inputs and stage == "publish":  # a user's own dataset
                digests |= {path: sha256(Path(path)) for path in job.inputs.values()}
            key = job.key(digests) if digests.keys() >= set(job.inputs.values()) else None
            files = store.files(key) if key else None
            digests |= {at: sha for name, sha in (files or {}).items() if (at := job.place(name))}
            yield Status(stage, job, key, files is not None)


def show_plan(every_job: bool) -> None:
    params = read()
    plan = schedule(params)
    found, workers = list(statuses(plan, Store())), cores()
    print(describe(params), *plan.notes, sep="\n")
    print(f"\n{'stage':32}{'jobs':>6}{'done':>6}{'time left':>12}{'disk':>10}")
    seconds, size = 0.0, 0
    for stage in dict.fromkeys(status.stage for status in found):
        own = [status for status in found if status.stage == stage]
        left = [status.job for status in own if not status.done]
        costs = [job.seconds for job in left]
        time = max(sum(costs) / workers, *costs) + 3 if left else 0  # 3 s to start the workers
        disk = sum(job.bytes for job in left)
        seconds, size = seconds + time, size + disk
        counts = f"{len(own):6}{len(own) - len(left):6}"
        print(f"{stage.replace('/', '@'):32}{counts}{_duration(time):>12}{_bytes(disk):>10}")
        for status in own if every_job else ():
            print(f"  {'done ' if status.done else 'to do'} {status.job.label}")
    print(f"\nAbout {_duration(seconds)} on {workers} CPU core(s), and {_bytes(size)} more disk.")
    estimates.refuse_oversize(plan.jobs)


def show_store(prune: bool) -> None:
    store = Store()
    found = list(statuses(schedule(read()), store))
    spare = sorted(set(store.keys()) - {status.key for status in found})
    size = sum(map(store.size, spare))
    print(f"{store.root}: {len(store.keys())} jobs, {_bytes(store.size())}.")
    print(f"The selection in params.yaml does not use {len(spare)} of them, {_bytes(size)}.")
    if not prune:
        return
    if not all(status.done for status in found):
        # A later job's key is unknown until the jobs before it are done, so it could be spare.
        print("Nothing is removed while the selection has jobs to run. Run `dvc repro` first.")
        return
    for key in spare:
        with store.locked([key]):
            store.remove(key)
    print("Removed them. `dvc gc -w` frees DVC's copies.")


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


def _bytes(size: int) -> str:
    return f"{size / 1e6:.0f} MB" if size < 1e9 else f"{size / 1e9:,.1f} GB"
