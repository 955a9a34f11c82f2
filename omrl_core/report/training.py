"""What happens over the training steps: losses, and the returns of policy snapshots."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from omrl_core.report import algorithms
from omrl_core.report.canvas import MOST_PANELS, Chart, grid, name_axes
from omrl_core.report.curves import Curves
from omrl_core.report.marks import Curve, Marks
from omrl_core.report.outputs import slug
from omrl_core.report.palette import Palette
from omrl_core.report.study import Cell, Study

SNAPSHOTS = "Test return of policy snapshots, mean over test tasks."
_LABELS = {"return": "Test return", "shift": "Representation shift"}


def by_learner(study: Study, kind: str) -> tuple[pd.DataFrame, list[str]]:
    """A side file whose series are named for learners, and those names in order."""
    rows = study.side(kind)
    pairs = list(zip(rows["series"].tolist(), rows["learner"].tolist(), strict=True))
    names = {pair: study.options.name(pair[1]) + study.training_tag(pair[0]) for pair in set(pairs)}
    rows = rows.assign(series=pd.array([names[pair] for pair in pairs], dtype="str"))
    learner = {name: pair[1] for pair, name in names.items()}
    return rows, sorted(learner, key=lambda name: (algorithms.rank(learner[name]), name))


def _step_axis(panel: Axes, y: str) -> None:
    panel.xaxis.set_major_formatter(EngFormatter(sep=""))
    name_axes(panel, "Training step", y)


class Training:
    def __init__(self, study: Study, palette: Palette):
        self.study, self.palette = study, palette
        self.returns = Curves(study.side("curves"), "step")
        self._losses, self._learners = by_learner(study, "losses")

    def of_families(self, cells: Sequence[Cell], label: str) -> Iterator[Chart]:
        about = f"learning-{slug(label)}", f"Learning curves: {self.study.heading(cells, label)}"
        yield from self.chart((*about, SNAPSHOTS), self.returns, cells, self.study.series, "return")
        yield from self._of_losses(cells[0])

    def chart(
        self,
        about: tuple[str, str, str],
        curves: Curves,
        cells: Sequence[Cell],
        series: Sequence[str],
        metric: str,
    ) -> Iterator[Chart]:
        """A panel for each family. `about` holds the chart's name, title and caption."""
        found = {c: {s: x for s in series if (x := curves.mean([c], s, metric))} for c in cells}
        panels = {self.study.title(cell): own for cell, own in found.items() if own}
        if panels:
            yield self._drawn(about, panels, series, _LABELS[metric])

    def _of_losses(self, cell: Cell) -> Iterator[Chart]:
        """A panel for each loss, and a line for each learner that has it."""
        rows = cell.select(self._losses)
        if (losses := rows["metric"].str.contains("loss")).any():
            rows = rows[losses]
        panels: dict[str, dict[str, Curve]] = {}
        for (phase, metric), own in rows.groupby(["phase", "metric"]):
            curves = Curves(own, "step", ["value"])
            lines = {s: x for s in self._learners if (x := curves.mean([cell], s, "value"))}
            title = f"{metric} ({phase})" if rows["phase"].nunique() > 1 else str(metric)
            panels |= {title.replace("_", " "): lines} if lines else {}
        if panels:
            caption = "Each learner's training losses. Learners may define a loss differently."
            if len(panels) > MOST_PANELS:
                caption += f" These are the {MOST_PANELS} of {len(panels)} that most learners have."
            kept = sorted(panels, key=lambda title: -len(panels[title]))[:MOST_PANELS]
            about = f"losses-{slug(str(cell))}", f"Losses: {self.study.title(cell)}", caption
            layout = {"size": (1.9, 1.3), "gaps": (0.6, 0.8), "columns": 4, "left": 0.55}
            yield self._drawn(about, {t: panels[t] for t in kept}, self._learners, "", **layout)

    def _drawn(
        self,
        about: tuple[str, str, str],
        panels: dict[str, dict[str, Curve]],
        series: Sequence[str],
        label: str,
        **layout: object,
    ) -> Chart:
        shown = [name for name in series if any(name in own for own in panels.values())]
        legend = {name: self.palette.handle(name) for name in shown}
        figure, axes = grid(list(panels), legend, **layout)  # type: ignore[arg-type]
        marks = Marks(self.palette)
        for panel, own in zip(axes, panels.values(), strict=True):
            values = np.concatenate([curve.band.value for curve in own.values()])
            # Losses of different scales, or one that diverges, would flatten the others.
            if not label and 0 < 30 * values.min() < values.max():
                marks.logarithmic(panel, own)
            else:
                marks.curves(panel, own, returns=label == _LABELS["return"])
            _step_axis(panel, label)
        return Chart(*about[:2], marks.caption(about[2]), figure)
