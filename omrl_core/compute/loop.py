"""The one training loop. A learner is a list of phases, and a phase is an update to repeat."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from omrl_core.compute.batch import Metrics
from omrl_core.compute.optim import Adam
from omrl_core.compute.replay import Execution, Kind, Update, replayed
from omrl_core.compute.resume import Resume
from omrl_core.compute.seeding import seeded
from omrl_core.compute.state import capture, evaluating, restore
from omrl_core.compute.streams import Streams
from omrl_core.compute.tensors import detached, section
from omrl_core.errors import Diverged, OmrlError

# A phase runs in this many stretches. Only between them does the loop read values back from the
# device, change learning rates, log, take snapshots and save. Each reseeds every generator from
# its first step, so resuming needs no generator's state.
STRETCHES = 50

Report = Callable[[str, int, Metrics], None]  # told the phase, the step and a stretch's means


@dataclass(frozen=True)
class Phase:
    name: str
    steps: int
    update: Update  # given the step's number
    anneal: bool = False  # lower the learning rates to zero along a cosine
    kind: Kind = lambda step: None  # all that `update` makes of the step's number; see `replayed`
    beside: bool = False  # take turns with the phase before, so that they advance together


@dataclass
class History:
    """Keys are `phase/step/metric` in `log`, and `step/weight` in `snapshots`."""

    log: dict[str, Tensor] = field(default_factory=dict)  # [P]: the mean over a stretch
    snapshots: dict[str, Tensor] = field(default_factory=dict)

    def rows(self, phases: Sequence[Phase], member: int) -> list[dict[str, Any]]:
        """One member's log, phase by phase."""
        order, rows = [phase.name for phase in phases], list[dict[str, Any]]()
        for key, values in self.log.items():
            phase, step, metric = key.split("/", 2)
            value = float(values[member])
            rows.append({"phase": phase, "step": int(step), "metric": metric, "value": value})
        return sorted(rows, key=lambda row: (order.index(row["phase"]), row["step"], row["metric"]))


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
    if len({phase.name for phase in phases if "/" not in phase.name}) < len(phases):
        raise OmrlError("a learner's phases need different names, without a slash.")
    optimisers = [module for module in learner.modules() if isinstance(module, Adam)]
    resume, history, done, resumed = Resume(scratch), History(), 0, 0
    if saved := resume.load():
        restore(learner, section(saved, "learner/"))
        history = History(section(saved, "log/"), section(saved, "snapshots/"))
        resumed = int(saved["done"])

    def state() -> dict[str, Tensor]:
        parts = {"learner": capture(learner), **vars(history)}
        named = {f"{name}/{k}": v for name, part in parts.items() for k, v in part.items()}
        return {"done": torch.tensor(done), **named}

    updates = {
        p.name: replayed(_logged(p, rng), p.kind, range(p.steps), learner, rng, execution)
        for p in phases
    }
    for phase, start, end in _stretches(phases):
        done += end - start
        if done <= resumed:
            continue
        rng.restart(f"{phase.name} {start}")
        for optimiser in optimisers:
            optimiser.anneal(_cosine(start / phase.steps) if phase.anneal else 1.0)
        with seeded(rng.seeds[0], f"{phase.name} {start}", rng.device):
            means = _run(phase.name, updates[phase.name], range(start, end), rng.seeds)
            if phase.name == "policy" and end in _snapshot_steps(phase.steps, snapshots):
                with evaluating(learner):
                    history.snapshots |= detached(export().state_dict(), f"{end}/")
        if end == phase.steps:
            del updates[phase.name]  # and its recordings' memory
        history.log |= {f"{phase.name}/{end}/{metric}": mean for metric, mean in means.items()}
        report(phase.name, end, means)
        resume.offer(state)
        progress(done / sum(phase.steps for phase in phases))
    return history


def _stretches(phases: Sequence[Phase]) -> list[tuple[Phase, int, int]]:
    """Each stretch's phase, first step and end, in the order that they run."""
    placed, stage = [], 0
    for phase in phases:
        stage += not phase.beside
        for start, end in pairwise([0, *_marks(phase.steps, STRETCHES)]):
            placed.append(((stage, start / phase.steps, not phase.beside), (phase, start, end)))
    return [stretch for _, stretch in sorted(placed, key=itemgetter(0))]


def _snapshot_steps(steps: int, snapshots: int) -> set[int]:
    ends = _marks(steps, STRETCHES)
    return {ends[i - 1] for i in _marks(len(ends), snapshots + 1)[:-1]}


def _logged(phase: Phase, rng: Streams) -> Update:
    """The phase's update, with each number that it returns as a detached tensor [P]."""

    def update(step: int) -> Metrics:
        metrics = phase.update(step)
        if isinstance(metrics, Mapping):
            values = {k: torch.as_tensor(v, device=rng.device) for k, v in metrics.items()}
            if all(value.numel() == rng.members for value in values.values()):
                return {k: v.detach().flatten().float().clone() for k, v in values.items()}
        raise OmrlError(
            f"an update of phase '{phase.name}' must return a dict with one number per seed under "
            "each name, such as {'loss': loss}."
        )

    return update


def _marks(total: int, parts: int) -> list[int]:
    """Where each of at most `parts` even parts of `total` ends."""
    return sorted({math.ceil(total * part / parts) for part in range(1, parts + 1)} - {0})


def _cosine(fraction: float) -> float:
    return (1 + math.cos(math.pi * fraction)) / 2


def _run(phase: str, update: Update, steps: range, seeds: Sequence[int]) -> Metrics:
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
        raise Diverged(
            f"seed {seed} diverged at step {step} of phase '{phase}': {metric} is not finite. "
            "Lower the learning rate or the reward scale."
        )
    return {metric: table.mean(1) for metric, table in tables.items()}
