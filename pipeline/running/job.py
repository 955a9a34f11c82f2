"""A job: the unit of work that is planned, keyed and stored."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

PLAN = Path("data/plan")
# The stages that run jobs, and the folders that each fills.
FOLDERS = {
    "collect": ["data/raw"],
    "publish": ["data/minari/omrl"],
    "split": ["data/splits/train", "data/splits/test", "data/splits/tasks"],
    "train": ["data/models", "data/logs"],
    "evaluate": ["data/results", "data/tuned"],
}
# One thread per job: faster than sharing cores, and results do not depend on their number.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Job:
    stage: str  # the module of `pipeline.stages` that runs it
    label: str
    spec: dict[str, Any]  # every parameter that it reads
    code: str  # a fingerprint of the modules that it imports, and of its libraries' versions
    outputs: dict[str, str]  # from a file or folder that it writes to a workspace path
    inputs: dict[str, str] = field(default_factory=dict)  # from a name to a workspace file
    seed: int | None = None
    seconds: float = 1.0  # estimates, on one core
    bytes: int = 0
    modules: list[str] = field(default_factory=list)  # to import once, before the workers start
    watched: list[str] | None = None  # with a user's code: files that it may read unobserved
    batched: bool = False  # on a GPU, jobs that differ only in `seed` run as one network
    trial: bool = False  # of a sweep: diverging is a result, and so is a lack of inputs

    def key(self, digests: Mapping[str, str]) -> str:
        """Identifies the result, given the digest of each workspace file."""
        inputs = {name: digests[path] for name, path in self.inputs.items()}
        return digest([self.stage, self.spec, self.seed, self.code, inputs])

    def place(self, file: str) -> str | None:
        """Where in the workspace one of its files goes."""
        for name, path in self.outputs.items():
            if file == name or file.startswith(f"{name}/"):
                return path + file.removeprefix(name)
        return None


Group = dict[str, Job]  # jobs that run as one, by key


def on_gpu(jobs: Mapping[str, Job]) -> bool:
    return any(job.spec.get("device") == "cuda" for job in jobs.values())


def seconds(jobs: Mapping[str, Job]) -> float:
    return sum(job.seconds for job in jobs.values())


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
