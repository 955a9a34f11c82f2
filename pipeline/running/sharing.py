"""Sharing jobs out to workers, with progress."""

import json
import math
import sys
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from tqdm import tqdm

from omrl_core.errors import OmrlError

from .job import PLAN, Group, Job, digest, on_gpu, seconds
from .local import Local
from .store import Store

if TYPE_CHECKING:
    from .cluster import Cluster

MAX_SEEDS = 8  # in one batched network


def grouped(
    jobs: Mapping[str, Job], gpus: int, unfinished: Iterable[Sequence[str]] = ()
) -> list[Group]:
    """Longest first. On a GPU a training's seeds go together, as far as that leaves none idle.

    On a CPU each runs alone, for BLAS can round a seed differently beside others. A group that is
    `unfinished` stays as it was, because its saved state is that of one network.
    """
    left, groups = dict(jobs), []
    for started in unfinished:
        if left.keys() >= set(started):
            groups.append({key: left.pop(key) for key in started})
    alike: dict[str, list[str]] = defaultdict(list)
    for key, job in left.items():
        together = job.batched and on_gpu({key: job})
        alike[digest([job.spec, job.inputs]) if together else key].append(key)
    share = seconds(jobs) / max(1, gpus)
    for keys in alike.values():
        most = min(MAX_SEEDS, max(1, int(share / jobs[keys[0]].seconds + 1e-6)))
        size = math.ceil(len(keys) / math.ceil(len(keys) / most))
        groups += [
            {key: jobs[key] for key in keys[i : i + size]} for i in range(0, len(keys), size)
        ]
    return sorted(groups, key=seconds, reverse=True)


def compute(jobs: Mapping[str, Job], store: Store, title: str) -> list[str]:
    """Put the jobs in the store. Returns a line for each that failed."""
    where = json.loads((PLAN / "workers.json").read_bytes())  # no stage depends on this file
    workers = Local(where["gpus"]) if where["cluster"] == "local" else _connect(where["cluster"])
    if on_gpu(jobs) and not workers.gpus:
        raise OmrlError(
            f"device: these jobs need a GPU, and '{where['cluster']}' has none. Use device=cpu."
        )
    groups = grouped(jobs, workers.gpus, store.unfinished())
    weights, layout = list(map(seconds, groups)), "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
    tqdm.monitor_interval = 0  # no thread, in a process that forks
    tqdm.set_lock(threading.RLock())  # its own would start a process to track it
    with tqdm(
        total=sum(weights),
        desc=title,
        bar_format=layout + " elapsed, {remaining} left",
        mininterval=1 if sys.stderr.isatty() else 60,  # a log keeps every redrawing
        miniters=0,
        smoothing=0,
    ) as bar:

        def show(fractions: Sequence[float]) -> None:
            done = sum(share * weight for share, weight in zip(fractions, weights, strict=True))
            bar.n = min(done, sum(weights))
            bar.update(0)  # redraws it, if it is time to

        return workers.run(groups, store, show)


def _connect(address: str) -> "Cluster":
    from .cluster import Cluster  # Ray is optional

    return Cluster(address)
