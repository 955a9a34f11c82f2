"""Figures 1 to 4 of the RETRO paper, representation shift, and the tables that go with them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.patches import Patch

from omrl_core.report import algorithms, statistics
from omrl_core.report.canvas import Chart, Palette, grid, name_axes
from omrl_core.report.curves import BANDS, MOST_PANELS, Curves, draw, step_axis
from omrl_core.report.outputs import slug
from omrl_core.report.study import Cell, Study, span
from omrl_core.report.summary_tables import BOLD, best_of
from omrl_core.report.table import INTERVALS, Table, Value

SNAPSHOTS = f"Test return of policy snapshots, mean over test tasks. {BANDS}"


@dataclass(frozen=True)
class Experiment:
    """Shown for the families in which one of `subjects` ran."""

    name: str
    title: str
    algos: tuple[str, ...]
    subjects: tuple[str, ...]
    guests: bool = False
    note: str = ""


_BASELINES = ("retro", "classifier", "focal", "unicorn", "csro", "corro")
_SHIFTED = tuple(f"{algo}-shifted" for algo in _BASELINES[:5])
EXPERIMENTS = (
    Experiment(
        "retro-figure-1", "RETRO Figure 1: against its baselines", _BASELINES, ("retro",), True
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
        tuple(algo for pair in zip(_BASELINES, _SHIFTED, strict=False) for algo in pair),
        _SHIFTED,
    ),
)


def _selection(study: Study, experiment: Experiment) -> tuple[list[Cell], list[str]]:
    subjects = set(study.series_of(experiment.subjects))
    cells = [cell for cell in study.cells if subjects.intersection(study.series_in(cell))]
    present = {name for cell in cells for name in study.series_in(cell)}
    return cells, [s for s in study.series_of(experiment.algos, experiment.guests) if s in present]


def _by_learner(study: Study, kind: str) -> tuple[pd.DataFrame, list[str]]:
    """A side file whose series are named for learners, and those names in order."""
    rows = study.side(kind)
    names = rows[["series", "algo", "learner"]].to_numpy()
    renamed = [learner + series.removeprefix(algo) for series, algo, learner in names]
    rows = rows.assign(series=pd.array(renamed, dtype="str"))
    learner = dict(zip(rows["series"], rows["learner"], strict=True))
    return rows, sorted(learner, key=lambda name: (algorithms.rank(learner[name]), name))


def _training_times(study: Study) -> tuple[dict[Cell, dict[str, float]], list[str], str]:
    rows, learners = _by_learner(study, "costs")
    rows = rows.dropna(subset="seconds")
    if rows["device"].nunique() > 1:  # times on different devices are never averaged
        rows = rows.assign(series=rows["series"] + " on " + rows["device"])
        devices = sorted(set(rows["device"]))
        learners = [f"{name} on {device}" for name in learners for device in devices]
    means = rows.groupby(["family", "quality", "series"])["seconds"].mean().to_dict()
    times = {c: {s: means[(*c, s)] for s in learners if (*c, s) in means} for c in study.cells}
    note = (
        f"Wall-clock seconds of training per seed, on {span(rows['device'])}. Algorithms that "
        "share a learner share its training."
    )
    learners = [name for name in learners if name in set(rows["series"])]
    return {cell: own for cell, own in times.items() if own}, learners, note


def tables(study: Study) -> Iterator[Table]:
    for experiment in EXPERIMENTS:
        cells, series = _selection(study, experiment)
        rows: list[list[Value]] = []
        for cell in cells:
            metric = _metric(study, cell)
            values: list[Value] = [study.estimate(cell, name, metric) for name in series]
            rows.append([str(cell), metric, *best_of(study, series, values)])
        title = experiment.title.replace(":", ", final checkpoints:")
        notes = [note for note in (f"{INTERVALS} {BOLD}", experiment.note) if note]
        yield Table(experiment.name, title, ["Family", "Metric", *series], rows, notes)
    times, learners, note = _training_times(study)
    rows = [
        [str(cell), *(statistics.Estimate(own[s]) if s in own else None for s in learners)]
        for cell, own in times.items()
    ]
    yield Table("retro-training-time", "Training time", ["Family", *learners], rows, [note])


def _metric(study: Study, cell: Cell) -> str:
    """RETRO's paper shows returns everywhere."""
    return "return" if any(len(study.sample(cell, s, "return")) for s in study.series) else "score"


class Training:
    """Draws what happens over the training steps."""

    def __init__(self, study: Study, palette: Palette):
        self.study, self.palette = study, palette
        self.returns = Curves(study.side("curves"), "step")

    def _chart(
        self,
        about: tuple[str, str, str],
        curves: Curves,
        cells: Sequence[Cell],
        series: Sequence[str],
        metric: str,
    ) -> Iterator[Chart]:
        found = {
            cell: {s: curve for s in series if (curve := curves.mean([cell], s, metric))}
            for cell in cells
        }
        panels = [(cell, own) for cell, own in found.items() if own]
        if not panels:
            return
        name, title, caption = about
        if len(panels) > MOST_PANELS:
            caption += f" These are the first {MOST_PANELS} of {len(panels)} families."
            panels = panels[:MOST_PANELS]
        legend = {s: self.palette.handle(s) for s in series if any(s in own for _, own in panels)}
        size = (2.3, 1.75) if len(panels) > 1 else (3.9, 2.1)
        figure, axes = grid(
            [str(c) for c, _ in panels], legend, size=size, left=0.7, gaps=(0.75, 0.72)
        )
        for panel, (_, own) in zip(axes, panels, strict=True):
            for label, curve in own.items():
                draw(panel, curve, self.palette(label))
            step_axis(panel, "Test return" if metric == "return" else "Representation shift")
        yield Chart(name, title, caption, figure)

    def charts(self) -> Iterator[Chart]:
        study = self.study
        for experiment in EXPERIMENTS:
            cells, series = _selection(study, experiment)
            subjects = study.series_of(experiment.subjects)
            cells = [cell for cell in cells if any(self.returns.has(cell, s) for s in subjects)]
            about = experiment.name, experiment.title, f"{SNAPSHOTS} {experiment.note}".strip()
            yield from self._chart(about, self.returns, cells, series, "return")
        yield from self._times()
        rows, learners = _by_learner(study, "shift")
        caption = (
            "How far the encoder's updates move the task embeddings, as the learner logs it. "
            f"Encoders with different objectives have different scales. {BANDS}"
        )
        about = "retro-representation-shift", "Representation shift over training", caption
        yield from self._chart(
            about, Curves(rows, "step", ["shift"]), study.cells, learners, "shift"
        )

    def of_family(self, cell: Cell) -> Iterator[Chart]:
        about = f"learning-{slug(str(cell))}", f"Learning curves in {cell}", SNAPSHOTS
        yield from self._chart(about, self.returns, [cell], self.study.series, "return")

    def _times(self) -> Iterator[Chart]:
        times, learners, note = _training_times(self.study)
        cells = [cell for cell, own in times.items() if any(s.startswith("retro") for s in own)]
        if not cells:
            return
        if len(cells) > MOST_PANELS:
            note += f" These are the first {MOST_PANELS} of {len(cells)} families."
            cells = cells[:MOST_PANELS]
        learners = [name for name in learners if any(name in times[cell] for cell in cells)]
        hatches = ("", "////", "....", "xxxx")
        looks = {
            name: {"facecolor": self.palette(name)["color"], "hatch": hatches[place % 4]}
            | {"edgecolor": "white", "linewidth": 0}
            for place, name in enumerate(learners)
        }
        legend = {name: Patch(**look) for name, look in looks.items()}
        size = (2.3, 1.4) if len(cells) > 1 else (3.9, 1.8)
        figure, panels = grid(
            list(map(str, cells)), legend, size=size, gaps=(0.65, 0.42), bottom=0.15
        )
        for panel, cell in zip(panels, cells, strict=True):
            for place, name in enumerate(learners):
                panel.bar(place, times[cell].get(name, np.nan), **looks[name])
            panel.set(xticks=[], xlim=(-0.7, len(learners) - 0.3))
            name_axes(panel, "", "Seconds per seed")
        yield Chart("retro-figure-4", "RETRO Figure 4: training time", note, figure)
