"""Which of a selection's jobs the store already holds: `omrl plan` and `omrl store`."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from omrl_core.files import sha256

from ..running import receipts
from ..running.job import FOLDERS, Job
from ..running.local import cores
from ..running.store import Store
from . import estimates
from .params import Params
from .schedule import Schedule

START_SECONDS = 2  # of a stage that has work to do


class Status(NamedTuple):
    job: Job
    key: str | None  # known once the jobs before it are done
    done: bool


def statuses(plan: Schedule, store: Store) -> Iterator[Status]:
    digests: dict[str, str] = {}
    diverged: set[str] = set()  # trials' models that will never be
    for jobs in plan.jobs.values():
        for job in jobs.values():
            if "brought" in job.spec:
                digests |= {path: sha256(Path(path)) for path in job.inputs.values()}
            key = job.key(digests) if digests.keys() >= set(job.inputs.values()) else None
            if entry := store.result(key, job) if key else None:
                digests |= {at: sha for name, sha in entry.files.items() if (at := job.place(name))}
                diverged.update(job.outputs.values() if entry.diverged else ())
            moot = any(str(Path(path).parent) in diverged for path in job.inputs.values())
            yield Status(job, key, entry is not None or moot)


def describe(params: Params, plan: Schedule) -> str:
    runs, top = params.runs(), params.top
    families, algos = ({getattr(run, axis) for run in runs} for axis in ("family", "algo"))
    listed = ", ".join(sorted(families)) if len(families) < 10 else f"{len(families)} families"
    sweeps = (
        f"\nSweep: {len(settings)} settings of {learner}; the best is then retrained and tested."
        for learner, settings in plan.sweep.items()
    )
    data = f" on {params.data_preset} data" * (params.data_preset != top["preset"])
    return (
        f"Suite {top['suite']}, preset {top['preset']}{data}, {params.seed_counts} seed(s), "
        f"device {plan.device}: {', '.join(sorted(algos))} on {listed}.{''.join(sweeps)}"
    )


def show_plan(params: Params, plan: Schedule, every_job: bool = False) -> None:
    found, workers = list(statuses(plan, Store())), cores()
    print(describe(params, plan), *dict.fromkeys(plan.notes), sep="\n")
    print(f"{'stage':12}{'jobs':>6}{'done':>6}{'time left':>12}{'disk':>10}")
    seconds, size = 0.0, 0
    for stage in dict.fromkeys(status.job.stage for status in found):
        own = [status for status in found if status.job.stage == stage]
        left = [status.job for status in own if not status.done]
        costs = [job.seconds for job in left]
        if left and stage == "evaluate":  # a sweep's winner is not known yet, so take the first
            firsts = (settings[0] for settings in plan.sweep.values())
            costs += [job["seconds"] for one in firsts for job in (*one["train"], *one["evaluate"])]
        time = max(sum(costs) / workers, *costs) + START_SECONDS if left else 0
        disk = estimates.COPIES * sum(job.bytes for job in left)
        seconds, size = seconds + time, size + disk
        print(
            f"{stage:12}{len(own):6}{len(own) - len(left):6}{_duration(time):>12}{_bytes(disk):>10}"
        )
        for status in own if every_job else ():
            print(f"  {'done ' if status.done else 'to do'} {status.job.label}")
    print(f"About {_duration(seconds)} on {workers} CPU core(s), and {_bytes(size)} more disk.")


def show_store(plan: Schedule, prune: bool) -> None:
    store = Store()
    found = list(statuses(plan, store))
    needed = {status.key for status in found if status.key}
    needed.update(*map(receipts.read, FOLDERS if plan.sweep else ()))  # a winner's jobs
    spare, every = store.spare(needed), store.keys()
    print(f"{store.root}: {len(every)} jobs, {_bytes(store.size(every))}.")
    print(
        f"{len(spare)} of them, {_bytes(store.size(spare))}, are this workspace's alone and are "
        "not used by the selection in params.yaml."
    )
    if not prune:
        return
    if not all(status.done for status in found):
        # A later job's key is unknown until the jobs before it are done, so it could be spare.
        print("Nothing is removed while the selection has jobs to run. Run `dvc repro` first.")
        return
    store.prune(needed)
    print("Removed them. `dvc gc -w` frees DVC's copies.")


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


def _bytes(size: int) -> str:
    return f"{size / 1e6:.0f} MB" if size < 1e9 else f"{size / 1e9:,.1f} GB"
