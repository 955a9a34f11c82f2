"""The one training loop. A learner is a list of phases, and a phase is an update to repeat."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn

from omrl_core.compute.batch import Metrics
from omrl_core.compute.optim import Adam
from omrl_core.compute.replay import Execution, Kind, Update, replayed
from omrl_core.compute.resume import Resume, detached, section
from omrl_core.compute.streams import Streams
from omrl_core.errors import OmrlError

# A phase runs in this many stretches. Only between them does the loop read values back from the
# device, change learning rates, log, take snapshots and save.
STRETCHES = 50

Report = Callable[[str, int, Metrics], None]  # told the phase, the step and a stretch's means


@dataclass(frozen=True)
class Phase:
    name: str
    steps: int
    update: Update  # given the step's number
    anneal: bool = False  # lower the learning rates to zero along a cosine
    kind: Kind = lambda step: None  # all that `update` makes of the step's number; see `replayed`


@dataclass
class History:
    """Keys are `phase/step/metric` in `log`, and `step/weight` in `snapshots`."""

    log: dict[str, Tensor] = field(default_factory=dict)  # [P]: the mean over a stretch
    snapshots: dict[str, Tensor] = field(default_factory=dict)


def fit(
    learner: nn.Module,
    phases: Sequence[Phase],
    rng: Streams,
    export: Callable[[], nn.Module],
    snapshots: int = 0,
    scratch: Path | None = None,
    progress: Callable[[float], None] = lambda fraction: None,
    execution: Execution = "eager",
    report: Report = lambda phase, step, metrics: None,
) -> History:
    """Run the phases, keeping `snapshots` evenly spaced exports from the one named policy."""
    optimisers = [module for module in learner.modules() if isinstance(module, Adam)]
    resume, history, done, resumed = Resume(scratch), History(), 0, 0
    if saved := resume.load():
        learner.load_state_dict(section(saved, "learner/"))
        history = History(section(saved, "log/"), section(saved, "snapshots/"))
        resumed = int(saved["done"])

    def state() -> dict[str, Tensor]:
        parts = {"learner": learner.state_dict(), **vars(history)}
        named = {f"{name}/{k}": v for name, part in parts.items() for k, v in part.items()}
        return {"done": torch.tensor(done), **named}

    for phase in phases:
        update = replayed(phase.update, phase.kind, range(phase.steps), learner, rng, execution)
        ends = _marks(phase.steps, STRETCHES)
        due = {ends[i - 1] for i in _marks(len(ends), snapshots + 1)[:-1]}
        for start, end in zip([0, *ends], ends, strict=False):
            done += end - start
            if done <= resumed:
                continue
            rng.restart(f"{phase.name} {start}")
            for optimiser in optimisers:
                optimiser.anneal(_cosine(start / phase.steps) if phase.anneal else 1.0)
            means = _stretch(phase.name, update, range(start, end), rng.seeds)
            report(phase.name, end, means)
            for metric, value in means.items():
                history.log[f"{phase.name}/{end}/{metric}"] = value
            if phase.name == "policy" and end in due:
                history.snapshots |= detached(export().state_dict(), f"{end}/")
            resume.offer(state)
            progress(done / sum(phase.steps for phase in phases))
    return history


def _marks(total: int, parts: int) -> list[int]:
    """Where each of at most `parts` even parts of `total` ends."""
    return sorted({math.ceil(total * part / parts) for part in range(1, parts + 1)} - {0})


def _cosine(fraction: float) -> float:
    return (1 + math.cos(math.pi * fraction)) / 2


def _stretch(phase: str, update: Update, steps: range, seeds: Sequence[int]) -> Metrics:
    """Run some steps, and return each metric's mean over them."""
    series: dict[str, dict[int, Tensor]] = defaultdict(dict)
    for step in steps:
        for metric, value in update(step).items():
            series[metric][step] = value
    tables = {metric: torch.stack(list(at.values()), 1).cpu() for metric, at in series.items()}
    faults = [
        (list(series[metric])[index], seeds[member], metric)
        for metric, table in tables.items()
        for member, index in (~table.isfinite()).nonzero().tolist()
    ]
    if faults:
        step, seed, metric = min(faults)
        raise OmrlError(
            f"seed {seed} diverged at step {step} of phase '{phase}': {metric} is not finite. "
            "Lower the learning rate or the reward scale."
        )
    return {metric: table.mean(1) for metric, table in tables.items()}
