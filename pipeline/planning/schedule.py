"""The job lists of all stages, as they are built up."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from omrl_core.resolve import references

from ..running.job import FOLDERS, Job, digest
from .estimates import Cost
from .sources import PIPELINE, Sources, is_ours


class Schedule:
    def __init__(self, extensions: Path, device: str) -> None:
        self.sources, self.device = Sources(extensions), device
        self.jobs: dict[str, dict[str, Job]] = {stage: {} for stage in FOLDERS}
        self.sweep: dict[str, list[dict[str, Any]]] = {}  # each learner's settings
        self.runs: list[dict[str, Any]] = []  # for the report
        self.notes: list[str] = []
        self._code: dict[str, str] = {}

    def job(
        self,
        stage: str,
        label: str,
        spec: dict[str, Any],
        inputs: Mapping[str, str],
        outputs: Mapping[str, str],
        cost: Cost,
        packages: Iterable[str] = (),
        modules: Iterable[str] = (),
    ) -> Job:
        """`modules` are those that it loads by name, besides the components in `spec`."""
        named = sorted({f"{PIPELINE}.stages.{stage}", *references(spec), *modules})
        packages, ours = sorted(packages), [module for module in named if is_ours(module)]
        if (key := digest([named, packages])) not in self._code:
            self._code[key] = self.sources.fingerprint(named, packages)
        watched = None if ours == named else self.sources.watched(named, spec)
        return Job(
            *(stage, label, spec, self._code[key], dict(outputs), dict(inputs), None, *cost),
            modules=ours,
            watched=watched,
        )

    def add(self, job: Job) -> None:
        """Asking for the same collection again adds only the qualities that are wanted of it."""
        places = None if job.stage == "collect" else job.outputs
        jobs, identity = self.jobs[job.stage], digest([job.spec, job.inputs, job.seed, places])
        known = jobs.get(identity, job)
        jobs[identity] = replace(known, outputs={**known.outputs, **job.outputs})
