"""The experiments of the RETRO paper, and tables of their final results."""

from collections.abc import Iterator
from dataclasses import dataclass

from omrl_core.report import statistics
from omrl_core.report.study import Cell, Study
from omrl_core.report.table import Table, Value
from omrl_core.report.table_parts import best_of, contexts
from omrl_core.report.training import by_learner
from omrl_core.report.wording import span


@dataclass(frozen=True)
class Experiment:
    """Shown for the families in which one of `subjects` ran."""

    name: str
    title: str
    algos: tuple[str, ...]
    subjects: tuple[str, ...]
    guests: bool = False
    note: str = ""


BASELINES = ("classifier", "focal", "unicorn", "csro", "corro")
_ENCODERS = ("retro", *BASELINES)
_SHIFTED = tuple(f"{algo}-shifted" for algo in _ENCODERS[:5])
EXPERIMENTS = (
    Experiment(
        "retro-figure-1", "RETRO Figure 1: against its baselines", _ENCODERS, ("retro",), True
    ),
    Experiment(
        "retro-figure-2",
        "RETRO Figure 2: added to FOCAL and UNICORN",
        ("focal", "retro-focal", "unicorn", "retro-unicorn"),
        ("retro-focal", "retro-unicorn"),
    ),
    Experiment(
        "retro-figure-3",
        "RETRO Figure 3: encoder update period",
        ("classifier", "retro", "retro-3", "retro-4", "retro-8"),
        ("retro-3", "retro-4", "retro-8"),
        note="The encoder is updated every step in classifier, every second step in retro, and "
        "every n-th step in retro-n.",
    ),
    Experiment(
        "retro-half-rate",
        "RETRO against half the learning rate",
        ("classifier", "retro", "classifier-half-lr"),
        ("classifier-half-lr",),
        note="retro updates the encoder half as often, and classifier-half-lr half as far.",
    ),
    Experiment(
        "retro-shifted-context",
        "Offline against shifted contexts",
        tuple(algo for pair in zip(_ENCODERS, _SHIFTED, strict=False) for algo in pair),
        _SHIFTED,
    ),
)


def selection(study: Study, experiment: Experiment) -> tuple[list[Cell], list[str]]:
    subjects = set(study.series_of(experiment.subjects))
    cells = [cell for cell in study.cells if subjects.intersection(study.series_in(cell))]
    present = {name for cell in cells for name in study.series_in(cell)}
    return cells, [s for s in study.series_of(experiment.algos, experiment.guests) if s in present]


def training_times(study: Study) -> tuple[dict[Cell, dict[str, float]], list[str], str]:
    rows, learners = by_learner(study, "costs")
    rows = rows.dropna(subset="seconds")
    if rows["device"].nunique() > 1:  # times on different devices are never averaged
        rows = rows.assign(series=rows["series"] + " on " + rows["device"])
        devices = sorted(set(rows["device"]))
        learners = [f"{name} on {device}" for name in learners for device in devices]
    means = rows.groupby(["family", "quality", "series"])["seconds"].mean().to_dict()
    times = {c: {s: means[(*c, s)] for s in learners if (*c, s) in means} for c in study.cells}
    note = (
        f"Seconds of training per seed, on {span(rows['device'])}: a CPU's own time, or a GPU's "
        "wall-clock time. Algorithms that share a learner share its training."
    )
    learners = [name for name in learners if name in set(rows["series"])]
    return {cell: own for cell, own in times.items() if own}, learners, note


def tables(study: Study) -> Iterator[Table]:
    for experiment in EXPERIMENTS:
        cells, series = selection(study, experiment)
        rows: list[list[Value]] = []
        for cell in cells:
            metric = _metric(study, cell)
            values: list[Value] = [study.estimate(cell, name, metric) for name in series]
            rows.append([study.title(cell), metric, *best_of(study, series, values)])
        title = experiment.title.replace(":", ", final checkpoints:")
        notes = [contexts(study, cells, series), experiment.note]
        yield Table(experiment.name, title, ["Family", "Metric", *series], rows, notes)
    times, learners, note = training_times(study)
    rows = [
        [study.title(cell), *(statistics.Estimate(own[s]) if s in own else None for s in learners)]
        for cell, own in times.items()
    ]
    yield Table("retro-training-time", "Training time", ["Family", *learners], rows, [note])


def _metric(study: Study, cell: Cell) -> str:
    """RETRO's paper shows returns everywhere."""
    return "return" if any(len(study.sample(cell, s, "return")) for s in study.series) else "score"
