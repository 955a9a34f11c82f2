"""Worker processes on this machine: one per core, and one per GPU."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import psutil

from omrl_core.errors import OmrlError

from .job import Group, Started, on_gpu
from .store import Store
from .worker import ONE_THREAD, work


def cores() -> int:
    if given := os.environ.get("OMRL_WORKERS"):
        if not given.isdecimal() or int(given) < 1:
            raise OmrlError(f"OMRL_WORKERS: '{given}' is not a whole number of at least 1.")
        return int(given)
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


class Local:
    def gpus(self) -> int:
        import torch  # slow, and only a stage with GPU jobs asks

        return torch.cuda.device_count()

    @contextmanager
    def running(self, groups: Sequence[Group], store: Store) -> Iterator[Started]:
        os.environ.update(ONE_THREAD)
        spawn = multiprocessing.get_context("spawn")
        fractions, free_gpus = spawn.RawArray("d", len(groups)), spawn.SimpleQueue()
        pools = {False: ProcessPoolExecutor(cores(), spawn, _start, (fractions, None))}
        if any(map(on_gpu, groups)):
            visible = os.environ.get("CUDA_VISIBLE_DEVICES")
            for index in range(self.gpus()):
                free_gpus.put(visible.split(",")[index] if visible else str(index))
            pools[True] = ProcessPoolExecutor(self.gpus(), spawn, _start, (fractions, free_gpus))
        try:
            futures = [pools[on_gpu(g)].submit(_work, g, store, i) for i, g in enumerate(groups)]
            yield Started(futures, fractions)
        finally:
            for child in multiprocessing.active_children():
                child.kill()
            for pool in pools.values():
                pool.shutdown(cancel_futures=True)


_fractions: Any = None  # in a worker: how far each group has come, shared with the stage


def _start(fractions: Any, free_gpus: Any) -> None:
    global _fractions
    _fractions = fractions
    if free_gpus:  # before CUDA starts, so that `cuda` means this worker's own
        os.environ["CUDA_VISIBLE_DEVICES"] = free_gpus.get()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the stage ends its workers

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()


def _work(group: Group, store: Store, slot: int) -> list[str]:
    return work(group, store, partial(_fractions.__setitem__, slot))
