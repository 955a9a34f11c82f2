"""Figures 1 to 4 of the RETRO paper, and representation shift."""

from collections.abc import Iterator

import numpy as np
from matplotlib.patches import Patch

from omrl_core.report.canvas import MOST_PANELS, Chart, grid, name_axes
from omrl_core.report.curves import Curves
from omrl_core.report.papers.retro_tables import EXPERIMENTS, selection, training_times
from omrl_core.report.study import Cell
from omrl_core.report.training import SNAPSHOTS, Training, by_learner

_HATCHES = ("", "////", "....", "xxxx")


def _first(cells: list[Cell], caption: str) -> tuple[list[Cell], str]:
    if len(cells) > MOST_PANELS:
        caption += f" These are the first {MOST_PANELS} of {len(cells)} families."
    return cells[:MOST_PANELS], caption


def charts(training: Training) -> Iterator[Chart]:
    for experiment in EXPERIMENTS:
        cells, series = selection(training.study, experiment)
        subjects = training.study.series_of(experiment.subjects)
        cells = [cell for cell in cells if any(training.returns.has(cell, s) for s in subjects)]
        cells, caption = _first(cells, f"{SNAPSHOTS} {experiment.note}".strip())
        about = experiment.name, experiment.title, caption
        yield from training.chart(about, training.returns, cells, series, "return")
    yield from _times(training)
    yield from _shift(training)


def _shift(training: Training) -> Iterator[Chart]:
    rows, learners = by_learner(training.study, "shift")
    curves = Curves(rows, "step", ["shift"])
    cells, caption = _first(
        [cell for cell in training.study.cells if sum(curves.has(cell, s) for s in learners) > 1],
        "The mean distance that one encoder update moves the embeddings of fixed contexts. "
        "Encoders with different objectives have different scales.",
    )
    about = "retro-representation-shift", "Representation shift over training", caption
    yield from training.chart(about, curves, cells, learners, "shift")


def _times(training: Training) -> Iterator[Chart]:
    study, costs = training.study, training.study.side("costs")
    retro = costs[costs["learner"].str.startswith("retro")]
    times, learners, note = training_times(study)
    cells, caption = _first([cell for cell in times if len(cell.select(retro))], note)
    if not cells:
        return
    learners = [name for name in learners if any(name in times[cell] for cell in cells)]
    looks: dict[str, dict] = {
        name: {"facecolor": training.palette(name)["color"], "hatch": _HATCHES[place % 4]}
        | {"edgecolor": "white", "linewidth": 0}
        for place, name in enumerate(learners)
    }
    legend = {name: Patch(**look) for name, look in looks.items()}
    figure, panels = grid(list(map(study.title, cells)), legend, gaps=(0.7, 0.45), bottom=0.12)
    for panel, cell in zip(panels, cells, strict=True):
        for place, name in enumerate(learners):
            panel.bar(place, times[cell].get(name, np.nan), **looks[name])
        panel.set(xticks=[], xlim=(-0.7, len(learners) - 0.3))
        name_axes(panel, "", "Seconds per seed")
    yield Chart("retro-figure-4", "RETRO Figure 4: training time", caption, figure)
