"""A job: the unit of work that is planned, keyed and stored."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple


@dataclass(frozen=True)
class Job:
    stage: str  # the module of `pipeline.stages` that runs it
    label: str
    spec: dict[str, Any]  # every parameter that it reads
    code: str  # a fingerprint of every project module that it imports
    packages: list[str]  # whose versions can change its result
    outputs: dict[str, str]  # from a file or folder that it writes to a workspace path
    inputs: dict[str, str] = field(default_factory=dict)  # from a name to a workspace file
    seed: int | None = None  # on a GPU, trainings that differ only in this run as one network
    seconds: float = 1.0  # estimates, on one core
    bytes: int = 0

    def key(self, digests: Mapping[str, str]) -> str:
        """Identifies the result, given the digest of each workspace file."""
        inputs = {name: digests[path] for name, path in self.inputs.items()}
        versions = {name: _version(name) for name in self.packages}
        return digest([self.stage, self.spec, self.seed, self.code, versions, inputs])

    def place(self, file: str) -> str | None:
        """Where in the workspace one of its files goes."""
        for name, path in self.outputs.items():
            if file == name or file.startswith(f"{name}/"):
                return path + file.removeprefix(name)
        return None


Group = dict[str, Job]  # jobs that run as one, by key


class Started(NamedTuple):
    """For each group: its failures to come, and how far it has got."""

    futures: Sequence[Future[list[str]]]
    fractions: Sequence[float]


def on_gpu(jobs: Mapping[str, Job]) -> bool:
    return any(job.spec.get("device") == "cuda" for job in jobs.values())


_version = cache(version)


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
