"""Curves over adaptation episodes or training steps, with intervals over seeds."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from omrl_core.report import statistics
from omrl_core.report.canvas import MOST_PANELS, Chart, grid, name_axes
from omrl_core.report.formats import SHIFTED
from omrl_core.report.marks import DODGE, Curve, Marks, crowded
from omrl_core.report.outputs import slug
from omrl_core.report.palette import Palette
from omrl_core.report.statistics import Array, Estimate
from omrl_core.report.study import Cell, Comparison, Study
from omrl_core.report.table_parts import CAPPED
from omrl_core.report.wording import counted

SINGLE = "The grey strip holds the algorithms that gather no episodes of their own."
LONE = "A lone marker among the curves is a final result that has no curve."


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
        complete = np.isfinite(values).all(0)
        return points[complete], values[:, complete]

    def mean(self, cells: Sequence[Cell], series: str, metric: str) -> Curve | None:
        """The mean curve, if every family has one and over the same points. Scores are capped."""
        if not all(self.has(cell, series) for cell in cells):
            return None
        points, samples = zip(*(self._sample(cell, series, metric) for cell in cells), strict=True)
        if not len(points[0]) or not all(np.array_equal(points[0], x) for x in points):
            return None
        capped = metric == "score" and len(cells) > 1
        return Curve(points[0], (statistics.capped_curve if capped else statistics.curve)(samples))


class Adaptation:
    """Draws return against adaptation episode."""

    def __init__(self, study: Study, palette: Palette):
        self.study, self.palette = study, palette
        self.curves = Curves(study.side("adaptation"), "episode")

    def _is_single(self, cells: Sequence[Cell], series: str) -> bool:
        episodes = max(self.study.values("episodes", cells, [series]), default=1)
        contexts = self.study.values("context", cells, [series])
        return episodes <= 1 or any(context in SHIFTED for context in contexts)

    def legend(self, series: Sequence[str]) -> dict[str, Artist]:
        styles = {s: "" if self._is_single(self.study.cells, s) else "-" for s in series}
        return {s: self.palette.handle(s, linestyle=style) for s, style in styles.items()}

    def panel(self, panel: Axes, shown: Comparison, metric: str, marks: Marks) -> list[str]:
        """Draw the curves, and to their right the other algorithms. Gives notes for the caption."""
        study, cells = self.study, shown.cells
        finals = {s: e for s in shown.series if (e := study.average(cells, s, metric))}
        single = [name for name in finals if self._is_single(cells, name)]
        last = max([2, *study.values("episodes", cells, set(finals) - set(single))])
        curves = {
            name: curve
            for name in finals
            if name not in single and (curve := self.curves.mean(cells, name, metric))
        }
        points: dict[str, tuple[float, Estimate]] = {
            name: (max(study.values("episodes", cells, [name])), final)
            for name, final in finals.items()
            if name not in single and name not in curves
        }
        notes = [LONE] * bool(points) + [SINGLE] * bool(single) + [CAPPED] * (len(cells) > 1)
        pad = 0.04 * (last - 1)
        bars = curves and crowded(curves, [e for s, e in finals.items() if s not in curves])
        edge = last + max(pad, DODGE * (len(curves) + 1.5) * (last - 1) if bars else 0)
        step = min(1.7 * pad, 0.7 * (last - 1) / max(1, len(single)))
        points |= {s: (edge + step * (i + 0.7), finals[s]) for i, s in enumerate(single)}
        marks.curves(panel, curves, points)
        end = edge + step * (len(single) + 0.4) * bool(single)
        if single:
            panel.axvspan(edge, end, color="#F2F2F2", lw=0, zorder=0)
        ticks = MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]).tick_values(1, last)
        panel.set(xticks=[x for x in ticks if 1 <= x <= last], xlim=(1 - pad, end))
        label = "Capped score" if len(cells) > 1 else metric.capitalize()
        name_axes(panel, "Adaptation episode", label)
        return notes

    def chart(self, name: str, title: str, panels: dict[str, tuple[Comparison, str]]) -> Chart:
        used = {series for shown, _ in panels.values() for series in shown.series}
        legend = self.legend([series for series in self.study.series if series in used])
        figure, axes = grid(list(panels), legend)
        marks, notes = Marks(self.palette), []
        for panel, (shown, metric) in zip(axes, panels.values(), strict=True):
            notes += self.panel(panel, shown, metric, marks)
        opening = "Mean over test tasks; the last episode is the scored one."
        return Chart(name, title, marks.caption(opening, *dict.fromkeys(notes)), figure)

    def _of(self, cell: Cell) -> dict[str, tuple[Comparison, str]]:
        series, metric = self.study.series_in(cell), self.study.metric(cell)
        if not any(self.curves.has(cell, s) and not self._is_single([cell], s) for s in series):
            return {}
        if metric == "success":  # known of the scored episode alone
            metric = "score" if self.study.comparisons([cell]) else "return"
        return {self.study.title(cell): (Comparison([cell], series), metric)}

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
            yield self.chart("adaptation", "Results against adaptation episode", panels)

    def of_families(self, cells: Sequence[Cell], label: str) -> Iterator[Chart]:
        panels = {title: panel for cell in cells for title, panel in self._of(cell).items()}
        if panels and len(self.study.cells) > 1:  # a lone family's is the overview
            title = f"Adaptation: {self.study.heading(cells, label)}"
            yield self.chart(f"adaptation-{slug(label)}", title, panels)
