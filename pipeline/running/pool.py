"""Computing jobs on all cores, with progress."""

import importlib
import math
import multiprocessing
import os
import shutil
import signal
import threading
import traceback
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, wait
from pathlib import Path
from typing import Any

import psutil
from safetensors import SafetensorError
from tqdm import tqdm

from omrl_core.errors import OmrlError

from ..stages.work import Work
from .job import Job, digest
from .store import Store

MAX_SEEDS = 8  # in one batched network

Group = dict[str, Job]  # jobs that run as one, by key


def worker_count() -> int:
    if given := os.environ.get("OMRL_WORKERS"):
        if not given.isdecimal() or int(given) < 1:
            raise OmrlError(f"OMRL_WORKERS: '{given}' is not a whole number of at least 1.")
        return int(given)
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


def grouped(jobs: Mapping[str, Job], workers: int) -> list[Group]:
    """Seeds of one training go together, as far as that leaves no worker idle. Longest first."""
    alike: dict[str, list[str]] = defaultdict(list)
    for key, job in jobs.items():
        alike[key if job.seed is None else digest([job.spec, job.inputs])].append(key)
    share, groups = sum(job.seconds for job in jobs.values()) / workers, []
    for keys in alike.values():
        most = min(MAX_SEEDS, max(1, int(share / jobs[keys[0]].seconds + 1e-6)))
        size = math.ceil(len(keys) / math.ceil(len(keys) / most))
        groups += [
            {key: jobs[key] for key in keys[i : i + size]} for i in range(0, len(keys), size)
        ]
    return sorted(groups, key=_seconds, reverse=True)


def compute(jobs: Mapping[str, Job], store: Store, title: str) -> list[str]:
    """Put the jobs in the store. Returns a line for each that failed."""
    if not jobs:
        return []
    on_gpu = any(job.spec.get("device") == "cuda" for job in jobs.values())
    workers = 1 if on_gpu else worker_count()
    groups, spawn = grouped(jobs, workers), multiprocessing.get_context("spawn")
    fractions = spawn.RawArray("d", len(groups))
    # One thread per job: faster than sharing cores, and results do not depend on their number.
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    pool = ProcessPoolExecutor(min(workers, len(groups)), spawn, _start_worker, (fractions,))
    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed} elapsed, {remaining} left"
    total = sum(map(_seconds, groups))
    try:
        futures = [pool.submit(_work, group, store, slot) for slot, group in enumerate(groups)]
        with tqdm(total=total, desc=title, bar_format=layout, mininterval=2, smoothing=0) as bar:
            pending = set(futures)
            while pending:
                pending = wait(pending, timeout=1).not_done
                done = sum(f * _seconds(group) for f, group in zip(fractions, groups, strict=True))
                bar.update(min(done, total) - bar.n)
        return [failure for future in futures for failure in future.result()]
    except BrokenExecutor:
        return ["a worker died. If memory ran out, set OMRL_WORKERS lower. Run again to resume."]
    finally:
        for child in multiprocessing.active_children():
            child.kill()
        pool.shutdown(cancel_futures=True)


def _seconds(group: Group) -> float:
    return sum(job.seconds for job in group.values())


_fractions: Any = None  # in a worker: how far each group has come, shared with the stage


def _start_worker(fractions: Any) -> None:
    global _fractions
    _fractions = fractions
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the stage ends its workers

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()


def _work(group: Group, store: Store, slot: int) -> list[str]:
    def progress(fraction: float) -> None:
        _fractions[slot] = fraction

    with store.locked(list(group)):
        missing = {key: job for key, job in group.items() if store.files(key) is None}
        failure = _attempt(missing, store, progress) if missing else None
        failures = [failure]
        if failure and len(missing) > 1:  # one seed must not take the others with it
            failures = [_attempt({key: job}, store, progress) for key, job in missing.items()]
    progress(1)
    return [failure for failure in failures if failure]


def _attempt(group: Group, store: Store, progress: Callable[[float], None]) -> str | None:
    job, scratch = next(iter(group.values())), store.scratch(digest(list(group)))
    try:
        shutil.rmtree(scratch / "out", ignore_errors=True)
        outs = {member.seed: scratch / "out" / key for key, member in group.items()}
        for out in outs.values():
            out.mkdir(parents=True)
        inputs = {name: Path(path) for name, path in job.inputs.items()}
        module = importlib.import_module(f"..stages.{job.stage}", __package__)
        module.run(Work(job.spec, inputs, outs, scratch, progress))
        for key, member in group.items():
            store.add(key, outs[member.seed])
    except (OmrlError, OSError, SafetensorError) as error:
        return f"{job.label}: {error}"
    except Exception:  # a bug, here or in an extension: its author needs the traceback
        return f"{job.label}:\n{traceback.format_exc()}"
    shutil.rmtree(scratch)
    return None
