"""Sharing jobs out to workers, with progress."""

import math
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import BrokenExecutor, wait
from typing import TYPE_CHECKING

from tqdm import tqdm

from omrl_core.errors import OmrlError

from .job import Group, Job, digest, on_gpu
from .local import Local
from .store import Store

if TYPE_CHECKING:
    from .cluster import Cluster

MAX_SEEDS = 8  # in one batched network


def grouped(jobs: Mapping[str, Job], gpus: int) -> list[Group]:
    """Longest first. On a GPU a training's seeds go together, as far as that leaves none idle.

    On a CPU each runs alone, for BLAS can round a seed differently beside others.
    """
    alike: dict[str, list[str]] = defaultdict(list)
    for key, job in jobs.items():
        batched = job.seed is not None and on_gpu({key: job})
        alike[digest([job.spec, job.inputs]) if batched else key].append(key)
    share, groups = _seconds(jobs) / max(1, gpus), []
    for keys in alike.values():
        most = min(MAX_SEEDS, max(1, int(share / jobs[keys[0]].seconds + 1e-6)))
        size = math.ceil(len(keys) / math.ceil(len(keys) / most))
        groups += [
            {key: jobs[key] for key in keys[i : i + size]} for i in range(0, len(keys), size)
        ]
    return sorted(groups, key=_seconds, reverse=True)


def compute(jobs: Mapping[str, Job], store: Store, title: str, cluster: str) -> list[str]:
    """Put the jobs in the store. Returns a line for each that failed."""
    if not jobs:
        return []
    workers = Local() if cluster == "local" else _connect(cluster)
    gpus = workers.gpus() if on_gpu(jobs) else 0
    if on_gpu(jobs) and not gpus:
        raise OmrlError(f"device: these jobs need a GPU, and '{cluster}' has none. Use device=cpu.")
    groups, total = grouped(jobs, gpus), _seconds(jobs)
    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed} elapsed, {remaining} left"
    try:
        with (
            workers.running(groups, store) as (futures, fractions),
            tqdm(total=total, desc=title, bar_format=layout, mininterval=2, smoothing=0) as bar,
        ):
            pending = set(futures)
            while pending:
                pending = wait(pending, timeout=1).not_done
                done = sum(
                    (fraction if future in pending else 1) * _seconds(group)
                    for group, future, fraction in zip(groups, futures, fractions, strict=True)
                )
                bar.update(min(done, total) - bar.n)
            return [failure for future in futures for failure in future.result()]
    except BrokenExecutor:
        return ["a worker died. If memory ran out, set OMRL_WORKERS lower. Run again to resume."]


def _connect(address: str) -> "Cluster":
    from .cluster import Cluster  # Ray is optional

    return Cluster(address)


def _seconds(group: Mapping[str, Job]) -> float:
    return sum(job.seconds for job in group.values())
