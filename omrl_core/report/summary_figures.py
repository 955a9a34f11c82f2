"""Aggregate scores, performance profiles and probabilities of improvement."""

from collections.abc import Iterator

import numpy as np

from omrl_core.report import statistics
from omrl_core.report.canvas import Chart, grid, label_margin, name_axes, short
from omrl_core.report.marks import Curve, Marks
from omrl_core.report.outputs import slug
from omrl_core.report.palette import Palette
from omrl_core.report.study import Study
from omrl_core.report.table_parts import CAPPED
from omrl_core.report.wording import counted


def charts(study: Study, palette: Palette) -> Iterator[Chart]:
    for scope, (widest, *_) in study.scopes.items():
        samples = {name: study.samples(widest.cells, name) for name in widest.series}
        where = f"{scope}, {counted(len(widest.cells))}"
        if len(widest.cells) == 1:
            where = study.title(widest.cells[0])
            yield _aggregates(f"aggregates-{slug(scope)}", where, samples, ["Mean"], palette)
            continue
        names = list(statistics.AGGREGATES)
        yield _aggregates(f"aggregates-{slug(scope)}", where, samples, names, palette)
        yield _profiles(f"profiles-{slug(scope)}", where, samples, palette)
        if len(samples) > 1:
            rivals = [s for s in samples if not study.is_control(s)]
            leader = max(rivals or samples, key=lambda s: statistics.capped_mean(samples[s]).value)
            yield _improvement(f"improvement-{slug(scope)}", where, samples, leader, palette)


def _aggregates(name: str, where: str, samples: dict, shown: list[str], palette: Palette) -> Chart:
    size = (1.45 if len(shown) > 1 else 3.2, 0.15 + 0.21 * len(samples))
    left, marks = label_margin(list(samples)), Marks(palette)
    figure, panels = grid(shown, columns=4, size=size, left=left, gaps=(0.3, 0), right=0.2)
    for panel, statistic in zip(panels, shown, strict=True):
        rows = [(s, statistics.AGGREGATES[statistic](x)) for s, x in samples.items()]
        marks.dots(panel, rows, [short(s) for s in samples if panel is panels[0]])
        panel.set_xlabel("Normalised score")
    caption = marks.caption(CAPPED if len(shown) > 1 else "Mean over test tasks.")
    return Chart(name, f"Aggregate scores: {where}", caption, figure)


def _profiles(name: str, where: str, samples: dict, palette: Palette) -> Chart:
    scores = np.concatenate([x for own in samples.values() for x in own])
    # A weak expert can give one family a score of 4, which would squeeze all the rest.
    low, high = np.clip(scores.min(), -0.5, 0), np.clip(scores.max(), 1, 1.5)
    thresholds = np.linspace(low - 0.02, high + 0.02, 101)
    figure, (panel,) = grid([where], {s: palette.handle(s) for s in samples})
    marks = Marks(palette)
    curves = {s: Curve(thresholds, statistics.profile(x, thresholds)) for s, x in samples.items()}
    marks.lines(panel, curves, 1)
    name_axes(panel, "Normalised score τ", "Share of runs above τ")
    panel.set_ylim(-0.03, 1.03)
    caption = marks.caption("A run is one seed in one family. Higher is better.")
    return Chart(name, f"Performance profiles: {where}", caption, figure)


def _improvement(name: str, where: str, samples: dict, leader: str, palette: Palette) -> Chart:
    others = [other for other in samples if other != leader]
    chances = [(other, statistics.improvement(samples[leader], samples[other])) for other in others]
    size, marks = (3.2, 0.15 + 0.21 * len(others)), Marks(palette)
    figure, (panel,) = grid([f"{short(leader)} against"], size=size, left=label_margin(others))
    panel.axvline(0.5, color="#777777", lw=0.8, ls=":")
    marks.dots(panel, chances, list(map(short, others)), (-0.03, 1.03))
    panel.set(xticks=np.linspace(0, 1, 5), xlabel="Probability of improvement")
    caption = marks.caption(
        f"The chance that a run of {leader}, the method with the highest capped mean, outscores a "
        "run of each other algorithm."
    )
    return Chart(name, f"Probability of improvement: {where}", caption, figure)
