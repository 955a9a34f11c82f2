"""Aggregate scores, performance profiles and probabilities of improvement."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes

from omrl_core.report import statistics
from omrl_core.report.canvas import LETTER, Chart, Palette, grid, name_axes, short
from omrl_core.report.curves import Curve, draw
from omrl_core.report.outputs import slug
from omrl_core.report.statistics import Estimate
from omrl_core.report.study import Study, counted

STRATIFIED = "95% stratified bootstrap intervals"


def charts(study: Study, palette: Palette) -> Iterator[Chart]:
    for scope, (widest, *_) in study.scopes.items():
        samples = {name: study.samples(widest.cells, name) for name in widest.series}
        where = f"{scope}, {counted(len(widest.cells))}"
        if len(widest.cells) == 1:
            where = str(widest.cells[0])
            yield _aggregates(f"aggregates-{slug(scope)}", where, samples, ["Mean"], palette)
            continue
        names = list(statistics.AGGREGATES)
        yield _aggregates(f"aggregates-{slug(scope)}", where, samples, names, palette)
        yield _profiles(f"profiles-{slug(scope)}", where, samples, palette)
        if len(samples) > 1:
            rivals = [s for s in samples if not study.is_control(s)]
            leader = max(rivals or samples, key=lambda s: statistics.mean(samples[s]).value)
            yield _improvement(f"improvement-{slug(scope)}", where, samples, leader, palette)


def _dots(panel: Axes, estimates: dict[str, Estimate], palette: Palette, named: bool) -> None:
    for row, (name, estimate) in enumerate(estimates.items()):
        look = palette(name)
        if estimate.low is not None:
            ends = np.array([estimate.low, estimate.high])
            panel.plot(
                ends, [row, row], color=look["color"], lw=7, alpha=0.45, solid_capstyle="butt"
            )
        panel.plot(estimate.value, row, **look, markersize=5)
    panel.set_yticks(range(len(estimates) * named), [short(name) for name in estimates if named])
    panel.set_ylim(len(estimates) - 0.4, -0.6)
    panel.tick_params(axis="y", length=0)
    panel.spines["left"].set_visible(False)
    panel.locator_params(axis="x", nbins=4)
    panel.margins(x=0.08)
    panel.grid(axis="x")


def _margin(names: Sequence[str]) -> float:
    return 0.3 + LETTER * max(len(short(name)) for name in names)


def _aggregates(name: str, where: str, samples: dict, shown: list[str], palette: Palette) -> Chart:
    size = (1.45 if len(shown) > 1 else 3.2, 0.15 + 0.21 * len(samples))
    left = _margin(list(samples))
    figure, panels = grid(shown, columns=4, size=size, left=left, gaps=(0.3, 0), right=0.2)
    for panel, statistic in zip(panels, shown, strict=True):
        estimates = {s: statistics.AGGREGATES[statistic](x) for s, x in samples.items()}
        _dots(panel, estimates, palette, named=panel is panels[0])
        panel.set_xlabel("Normalised score")
    return Chart(name, f"Aggregate scores: {where}", f"Bars are {STRATIFIED}.", figure)


def _profiles(name: str, where: str, samples: dict, palette: Palette) -> Chart:
    scores = np.concatenate([x for own in samples.values() for x in own])
    # A weak expert can give one family a score of 4, which would squeeze all the rest.
    low, high = np.clip(scores.min(), -0.5, 0), np.clip(scores.max(), 1, 1.5)
    thresholds = np.linspace(low - 0.02, high + 0.02, 101)
    figure, (panel,) = grid([where], {s: palette.handle(s) for s in samples})
    for series, own in samples.items():
        draw(panel, Curve(thresholds, statistics.profile(own, thresholds)), palette(series))
    name_axes(panel, "Normalised score τ", "Share of runs above τ")
    panel.set_ylim(-0.03, 1.03)
    caption = f"A run is one seed in one family. Higher is better. Bands are {STRATIFIED}."
    return Chart(name, f"Performance profiles: {where}", caption, figure)


def _improvement(name: str, where: str, samples: dict, leader: str, palette: Palette) -> Chart:
    chances = {
        other: statistics.improvement(samples[leader], own)
        for other, own in samples.items()
        if other != leader
    }
    size = (3.2, 0.15 + 0.21 * len(chances))
    figure, (panel,) = grid([f"{short(leader)} against"], size=size, left=_margin(list(chances)))
    panel.axvline(0.5, color="#777777", lw=0.8, ls=":")
    _dots(panel, chances, palette, named=True)
    panel.set(xlim=(-0.03, 1.03), xticks=np.linspace(0, 1, 5), xlabel="Probability of improvement")
    caption = (
        f"The chance that a run of {leader}, the method with the highest mean, outscores a run of "
        f"each other algorithm. Bars are {STRATIFIED}."
    )
    return Chart(name, f"Probability of improvement: {where}", caption, figure)
