"""The job lists of all stages, as they are built up."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from omrl_core.resolve import references

from ..running.job import Job, digest
from . import sources
from .estimates import Cost


class Schedule:
    def __init__(self, learners: Iterable[str], algos: Iterable[str], extensions: Path) -> None:
        self.extensions = extensions
        # Each stage's output folders, in the order that the stages run.
        self.folders = {
            "collect": ["data/raw"],
            "publish": ["data/minari/omrl"],
            "split": ["data/splits/train", "data/splits/test", "data/splits/tasks"],
            **{f"train/{name}": [f"data/models/{name}", f"data/logs/{name}"] for name in learners},
            **{f"evaluate/{name}": [f"data/results/{name}"] for name in algos},
        }
        self.jobs: dict[str, dict[str, Job]] = {name: {} for name in self.folders}
        self.runs: list[dict[str, Any]] = []  # for the report
        self.notes: list[str] = []
        self._code: dict[frozenset[str], str] = {}

    def add(
        self,
        name: str,
        label: str,
        spec: dict[str, Any],
        inputs: Mapping[str, str],
        outputs: Mapping[str, str],
        cost: Cost,
        packages: Iterable[str] = (),
        modules: Iterable[str] = (),
        seed: int | None = None,
    ) -> None:
        """Add a job to a stage. Asking for the same job again adds only its outputs.

        `modules` are those that it loads by name, besides the components in `spec`.
        """
        stage, identity = name.partition("/")[0], digest([spec, inputs, seed])
        if known := self.jobs[name].get(identity):
            self.jobs[name][identity] = replace(known, outputs={**known.outputs, **outputs})
            return
        used = [f"{sources.PIPELINE}.stages.{stage}", *references(spec)]
        code = self.code([*used, *(module.partition(":")[0] for module in modules)])
        libraries = sorted({"numpy", "torch", *packages})
        self.jobs[name][identity] = Job(
            stage, label, spec, code, libraries, dict(outputs), dict(inputs), seed, *cost
        )

    def code(self, modules: Iterable[str]) -> str:
        if (key := frozenset(modules)) not in self._code:
            self._code[key] = sources.fingerprint(key, self.extensions)
        return self._code[key]
