"""Running jobs in this process, wherever it was started, and putting their files in the store."""

import importlib
import shutil
import traceback
from collections.abc import Callable
from pathlib import Path

from safetensors import SafetensorError

from omrl_core.errors import OmrlError

from ..stages.work import Work
from .job import Group, digest
from .store import Store

# One thread per job: faster than sharing cores, and results do not depend on their number.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def work(group: Group, store: Store, progress: Callable[[float], None]) -> list[str]:
    """Returns a line for each job that failed."""
    with store.locked(list(group)):
        missing = {key: job for key, job in group.items() if store.files(key) is None}
        failure = _attempt(missing, store, progress) if missing else None
        failures = [failure]
        if failure and len(missing) > 1:  # one seed must not take the others with it
            failures = [_attempt({key: job}, store, progress) for key, job in missing.items()]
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
