"""Figures 1 to 4 of the RETRO paper, representation shift, and each family's learning curves."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.patches import Patch

from omrl_core.report.canvas import MOST_PANELS, Chart, Palette, grid, name_axes
from omrl_core.report.curves import BANDS, Curves, draw, step_axis
from omrl_core.report.outputs import slug
from omrl_core.report.retro_tables import EXPERIMENTS, by_learner, selection, training_times
from omrl_core.report.study import Cell, Study

SNAPSHOTS = f"Test return of policy snapshots, mean over test tasks. {BANDS}"
_LABELS = {"return": "Test return", "shift": "Representation shift"}
_HATCHES = ("", "////", "....", "xxxx")


def _first(cells: list[Cell], caption: str) -> tuple[list[Cell], str]:
    if len(cells) > MOST_PANELS:
        caption += f" These are the first {MOST_PANELS} of {len(cells)} families."
    return cells[:MOST_PANELS], caption


class Training:
    """Draws what happens over the training steps."""

    def __init__(self, study: Study, palette: Palette):
        self.study, self.palette = study, palette
        self.returns = Curves(study.side("curves"), "step")

    def charts(self) -> Iterator[Chart]:
        for experiment in EXPERIMENTS:
            cells, series = selection(self.study, experiment)
            subjects = self.study.series_of(experiment.subjects)
            cells = [cell for cell in cells if any(self.returns.has(cell, s) for s in subjects)]
            cells, caption = _first(cells, f"{SNAPSHOTS} {experiment.note}".strip())
            about = experiment.name, experiment.title, caption
            yield from self._chart(about, self.returns, cells, series, "return")
        yield from self._times()
        yield from self._shift()

    def of_families(self, cells: Sequence[Cell], label: str) -> Iterator[Chart]:
        about = f"learning-{slug(label)}", f"Learning curves: {label}", SNAPSHOTS
        yield from self._chart(about, self.returns, cells, self.study.series, "return")

    def _chart(
        self,
        about: tuple[str, str, str],
        curves: Curves,
        cells: Sequence[Cell],
        series: Sequence[str],
        metric: str,
    ) -> Iterator[Chart]:
        found = {c: {s: x for s in series if (x := curves.mean([c], s, metric))} for c in cells}
        found = {cell: own for cell, own in found.items() if own}
        if not found:
            return
        shown = [name for name in series if any(name in own for own in found.values())]
        legend = {name: self.palette.handle(name) for name in shown}
        figure, panels = grid(list(map(str, found)), legend, left=0.7, gaps=(0.78, 0.8))
        for panel, own in zip(panels, found.values(), strict=True):
            for name, curve in own.items():
                draw(panel, curve, self.palette(name))
            step_axis(panel, _LABELS[metric])
        yield Chart(*about, figure)

    def _shift(self) -> Iterator[Chart]:
        rows, learners = by_learner(self.study, "shift")
        curves = Curves(rows, "step", ["shift"])
        cells, caption = _first(
            [cell for cell in self.study.cells if sum(curves.has(cell, s) for s in learners) > 1],
            "The mean distance that one encoder update moves the embeddings of fixed contexts. "
            f"Encoders with different objectives have different scales. {BANDS}",
        )
        about = "retro-representation-shift", "Representation shift over training", caption
        yield from self._chart(about, curves, cells, learners, "shift")

    def _times(self) -> Iterator[Chart]:
        times, learners, note = training_times(self.study)
        with_retro = [c for c, own in times.items() if any(s.startswith("retro") for s in own)]
        cells, caption = _first(with_retro, note)
        if not cells:
            return
        learners = [name for name in learners if any(name in times[cell] for cell in cells)]
        looks: dict[str, dict] = {
            name: {"facecolor": self.palette(name)["color"], "hatch": _HATCHES[place % 4]}
            | {"edgecolor": "white", "linewidth": 0}
            for place, name in enumerate(learners)
        }
        legend = {name: Patch(**look) for name, look in looks.items()}
        figure, panels = grid(list(map(str, cells)), legend, gaps=(0.7, 0.45), bottom=0.12)
        for panel, cell in zip(panels, cells, strict=True):
            for place, name in enumerate(learners):
                panel.bar(place, times[cell].get(name, np.nan), **looks[name])
            panel.set(xticks=[], xlim=(-0.7, len(learners) - 0.3))
            name_axes(panel, "", "Seconds per seed")
        yield Chart("retro-figure-4", "RETRO Figure 4: training time", caption, figure)
