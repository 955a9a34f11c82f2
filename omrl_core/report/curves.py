"""Curves over adaptation episodes or training steps, with intervals over seeds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from omrl_core.report import statistics
from omrl_core.report.canvas import MOST_PANELS, Chart, Palette, grid, name_axes
from omrl_core.report.outputs import slug
from omrl_core.report.statistics import Array, Band
from omrl_core.report.study import Cell, Comparison, Study, counted

BANDS = "Bands are 95% bootstrap intervals over training seeds."
LEVELS = "Dashed levels are algorithms that run only the scored episode."


@dataclass(frozen=True)
class Curve:
    x: Array
    band: Band


class Curves:
    """The curves of one side file, each seed's averaged over the test tasks."""

    def __init__(self, rows: pd.DataFrame, x: str, metrics: Sequence[str] = ("return", "score")):
        key = ["family", "quality", "series"]
        means = rows.groupby([*key, "seed", x])[list(metrics)].mean().reset_index()
        self._columns = {name: means[name].to_numpy(float) for name in ("seed", x, *metrics)}
        self._x = x
        self._rows: dict = means.groupby(key).indices

    def __bool__(self) -> bool:
        return bool(self._rows)

    def has(self, cell: Cell, series: str) -> bool:
        return (*cell, series) in self._rows

    def _sample(self, cell: Cell, series: str, metric: str) -> tuple[Array, Array]:
        """The points that every seed has, and the values there as [seeds, points]."""
        rows = self._rows[(*cell, series)]
        seeds, seed = np.unique(self._columns["seed"][rows], return_inverse=True)
        points, point = np.unique(self._columns[self._x][rows], return_inverse=True)
        values = np.full((len(seeds), len(points)), np.nan)
        values[seed, point] = self._columns[metric][rows]
        complete = ~np.isnan(values).any(0)
        return points[complete], values[:, complete]

    def mean(self, cells: Sequence[Cell], series: str, metric: str) -> Curve | None:
        """The mean curve, if every family has one and over the same points."""
        if not all(self.has(cell, series) for cell in cells):
            return None
        points, samples = zip(*(self._sample(cell, series, metric) for cell in cells), strict=True)
        if not len(points[0]) or not all(np.array_equal(points[0], x) for x in points):
            return None
        return Curve(points[0], statistics.curve(samples))


def draw(panel: Axes, curve: Curve, look: dict) -> None:
    band = curve.band
    panel.plot(curve.x, band.value, markevery=max(1, len(curve.x) // 7), **look)
    if not np.isnan(band.low).all():
        panel.fill_between(curve.x, band.low, band.high, color=look["color"], alpha=0.16, lw=0)


class Adaptation:
    """Draws return against adaptation episode."""

    def __init__(self, study: Study, palette: Palette):
        self.study, self.palette = study, palette
        self.curves = Curves(study.side("adaptation"), "episode")

    def _is_level(self, series: str) -> bool:
        return max(self.study.values("episodes", self.study.cells, [series])) <= 1

    def legend(self, series: Sequence[str]) -> dict[str, Artist]:
        level = {"linestyle": "--", "linewidth": 1.1}
        return {s: self.palette.handle(s, **level if self._is_level(s) else {}) for s in series}

    def panel(self, panel: Axes, shown: Comparison, metric: str) -> None:
        study, cells = self.study, shown.cells
        last = max(2, *study.values("episodes", cells, shown.series))
        for place, name in enumerate(shown.series):
            samples, look = study.samples(cells, name, metric), self.palette(name)
            if not all(map(len, samples)):
                continue
            final = statistics.mean(samples).value
            if self._is_level(name):
                marks = np.linspace(1, last, 13)  # staggered, since levels often coincide
                look |= {"linestyle": "--", "linewidth": 1.1, "markevery": (place % 6, 6)}
                panel.plot(marks, np.full(len(marks), final), **look)
            elif curve := self.curves.mean(cells, name, metric):
                draw(panel, curve, look)
            else:
                panel.plot(max(study.values("episodes", cells, [name])), final, **look)
        panel.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        name_axes(panel, "Adaptation episode", metric.capitalize())

    def chart(self, name: str, title: str, panels: dict[str, tuple[Comparison, str]]) -> Chart:
        used = {series for shown, _ in panels.values() for series in shown.series}
        legend = self.legend([series for series in self.study.series if series in used])
        figure, axes = grid(list(panels), legend)
        for panel, (shown, metric) in zip(axes, panels.values(), strict=True):
            self.panel(panel, shown, metric)
        caption = f"Mean over test tasks; the last episode is the scored one. {BANDS}"
        if any(map(self._is_level, used)):
            caption += f" {LEVELS}"
        if any(np.size(line.get_xdata()) == 1 for panel in axes for line in panel.lines):
            caption += " A lone marker is a final result that has no curve."
        return Chart(name, title, caption, figure)

    def _of(self, cell: Cell) -> dict[str, tuple[Comparison, str]]:
        series = self.study.series_in(cell)
        if not any(self.curves.has(cell, s) and not self._is_level(s) for s in series):
            return {}
        return {str(cell): (Comparison([cell], series), self.study.metric(cell))}

    def overview(self) -> Iterator[Chart]:
        """Each family, or, where there are many, Meta-World's mean and the other families."""
        study, cells, panels = self.study, self.study.cells, {}
        if len(cells) > MOST_PANELS:
            for quality, own in study.by_quality.items():
                ml1 = [cell for cell in own if cell.in_metaworld]
                if len(ml1) > 4 and any(map(self._of, ml1)):
                    for shared in study.comparisons(ml1)[:1]:
                        title = f"Meta-World, {counted(len(shared.cells))} ({quality})"
                        panels[title] = shared, "score"
                    cells = [cell for cell in cells if cell not in ml1]
        for cell in cells:
            panels |= self._of(cell) if len(panels) < MOST_PANELS else {}
        if panels:
            yield self.chart("adaptation", "Return against adaptation episode", panels)

    def of_families(self, cells: Sequence[Cell], label: str) -> Iterator[Chart]:
        panels = {title: panel for cell in cells for title, panel in self._of(cell).items()}
        if panels and len(self.study.cells) > 1:  # a lone family's is the overview
            yield self.chart(f"adaptation-{slug(label)}", f"Adaptation: {label}", panels)


def step_axis(panel: Axes, y: str) -> None:
    panel.xaxis.set_major_formatter(EngFormatter(sep=""))
    name_axes(panel, "Training step", y)
