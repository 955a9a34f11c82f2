"""Workers on this machine: one per core, and one per GPU.

The stage imports torch once, and forks for each job. Nothing that one job does to its process, be
it a user's patch or a crash, reaches another.
"""

import gc
import importlib
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any

import psutil

from omrl_core.errors import OmrlError

from .job import Group, on_gpu
from .store import Store
from .worker import work

DIED = "its worker died. If memory ran out, set OMRL_WORKERS lower. Run again to resume."


def _count(variable: str) -> int | None:
    if (given := os.environ.get(variable)) and (not given.isdecimal() or int(given) < 1):
        raise OmrlError(f"{variable}: '{given}' is not a whole number of at least 1.")
    return int(given) if given else None


def cores() -> int:
    if given := _count("OMRL_WORKERS"):
        return given
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


class Local:
    def __init__(self, gpus: Sequence[str]) -> None:
        """`gpus` are values of CUDA_VISIBLE_DEVICES."""
        self._gpus, self.gpus = list(gpus) * (_count("OMRL_GPU_WORKERS") or 1), len(gpus)

    def run(
        self, groups: Sequence[Group], store: Store, show: Callable[[Sequence[float]], None]
    ) -> list[str]:
        """Returns a line for each job that failed. `show` is told how far each group has come."""
        for module in sorted({m for group in groups for j in group.values() for m in j.modules}):
            importlib.import_module(module)
        gc.freeze()  # or a worker's collector would copy every page of them
        fractions = multiprocessing.RawArray("d", len(groups))
        free: dict[bool, list[str | None]] = {False: [None] * cores(), True: [*self._gpus]}
        waiting = {gpu: deque(i for i, g in enumerate(groups) if on_gpu(g) == gpu) for gpu in free}
        running: dict[Any, tuple[Any, int, str | None]] = {}
        failures = []
        try:
            while running or any(waiting.values()):
                for gpu, queue in waiting.items():
                    while queue and free[gpu]:
                        index, slot, pipe = queue.popleft(), free[gpu].pop(), Pipe(False)
                        arguments = groups[index], store, slot, fractions, index, pipe[1]
                        process = _context(gpu).Process(target=_work, args=arguments)
                        process.start()
                        pipe[1].close()
                        running[pipe[0]] = process, index, slot
                for answer in wait(list(running), timeout=1):
                    process, index, slot = running.pop(answer)
                    failures += _answer(answer, groups[index])
                    process.join()
                    free[slot is not None].append(slot)
                    fractions[index] = 1
                show(fractions)
        finally:
            for process, _, _ in running.values():
                process.kill()
                process.join()
        return failures


def _context(gpu: bool) -> Any:
    """CUDA cannot survive a fork, and some import may have woken it. So GPU jobs fork from a server
    that has imported torch alone."""
    if sys.platform != "linux":
        return multiprocessing.get_context("spawn")
    multiprocessing.set_forkserver_preload(["torch"])
    return multiprocessing.get_context("forkserver" if gpu else "fork")


def _answer(pipe: Any, group: Group) -> list[str]:
    with pipe:
        try:
            return pipe.recv()
        except EOFError:
            return [f"{job.label}: {DIED}" for job in group.values()]


def _work(
    group: Group, store: Store, gpu: str | None, fractions: Any, index: int, answer: Connection
) -> None:
    if gpu is not None:  # before CUDA starts, so that `cuda` means this worker's own
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the stage ends its workers
    gc.set_threshold(700)  # Python's own

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
    answer.send(work(group, store, partial(fractions.__setitem__, index)))
