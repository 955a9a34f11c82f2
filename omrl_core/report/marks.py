"""Drawing estimates so that each can be seen, with a caption that says what was drawn."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from omrl_core.report.canvas import short
from omrl_core.report.palette import Palette
from omrl_core.report.statistics import Array, Band, Estimate
from omrl_core.report.table import parts

BANDS = "Bands are 95% intervals over training seeds."
BARS = "Bars are 95% intervals over training seeds."
CUT = "Some intervals reach beyond the axis."
WIDE = "Where bands would fill a panel, bars after the curves give the last point's interval."
OFF = "An arrow gives a result that lies far off the scale."
OVERLAID = "Lines that run together take turns, in dashes."
DODGE = 0.016  # of the x axis, between bars that belong to one x


@dataclass(frozen=True)
class Curve:
    x: Array
    band: Band


def stragglers(values: Sequence[Array]) -> set[int]:
    """The few series that lie further below all the rest than those spread."""
    middles = [max(np.median(own), own[-1]) for own in values]
    order = np.argsort(middles, kind="stable").tolist()
    for count in range(min(max(1, len(values) // 3), len(values) - 3), 0, -1):
        rest = np.concatenate([values[i] for i in order[count:]])
        if rest.min() - middles[order[count - 1]] > np.ptp(rest) > 0:
            return set(order[:count])
    return set()


def _band(estimates: Sequence[Estimate]) -> Band:
    return Band(*np.array([[e.value, e.low, e.high] for e in estimates], float).T)


def crowded(curves: Mapping[str, Curve], points: Sequence[Estimate], drop: bool = True) -> bool:
    """Whether the bands of these curves would fill their panel."""
    values = [c.band.value for c in curves.values()] + [np.array([p.value]) for p in points]
    off = stragglers(values) if drop else set()
    height = np.ptp(np.concatenate([v for place, v in enumerate(values) if place not in off]))
    widths = [np.nan_to_num(c.band.high - c.band.low).mean() for c in curves.values()]
    return bool(max(widths, default=0) > 0.85 * height or sum(widths) > 2.8 * height)


def turns(curves: Sequence[Curve], near: float) -> list[list[tuple[int, int]]]:
    """For each segment of each curve: how many earlier curves run along it, and how many in all."""
    found = []
    for place, curve in enumerate(curves):
        others = [np.interp(curve.x, c.x, c.band.value, np.nan, np.nan) for c in curves]
        close = np.abs(np.array(others) - curve.band.value) < near
        along = close[:, 1:] & close[:, :-1]
        found.append(list(zip(along[:place].sum(0).tolist(), along.sum(0).tolist(), strict=True)))
    return found


def _in_turns(panel: Axes, curve: Curve, segments: list[tuple[int, int]], colour: str) -> None:
    """The first of the curves that run together is solid, and each later one has its own dashes."""
    points, start = np.column_stack([curve.x, curve.band.value]), 0
    pieces, styles = [], []
    for (turn, count), own in groupby(segments):
        end = start + len(list(own))
        pieces.append(points[start : end + 1])
        styles.append((2 * (count - turn), (2, 2 * (count - 1))) if turn else "-")
        start = end
    panel.add_collection(LineCollection(pieces, colors=colour, linestyles=styles, zorder=2))


class Marks:
    """Draws the panels of one figure."""

    def __init__(self, palette: Palette):
        self.palette = palette
        self._drawn: set[str] = set()

    def caption(self, *sentences: str) -> str:
        own = [text for text in (BANDS, BARS, WIDE, CUT, OVERLAID, OFF) if text in self._drawn]
        if own[:2] == [BANDS, BARS]:
            own[:2] = [BANDS.replace("Bands", "Bands and bars")]
        return " ".join([*filter(None, sentences), *own])

    def _window(
        self, bands: Sequence[Band], reach: float, drop: bool = True
    ) -> tuple[float, float, set[int]]:
        """The axis follows the means. Intervals widen it by about `reach` of their spread."""
        off = stragglers([band.value for band in bands]) if drop else set()
        kept = [band for place, band in enumerate(bands) if place not in off]
        means = np.concatenate([band.value for band in kept])
        ends = np.concatenate([means, *(x for band in kept for x in (band.low, band.high))])
        low, high = np.nanmin(ends), np.nanmax(ends)
        room, widths = reach * np.ptp(means), np.concatenate([b.high - b.low for b in kept])
        if reach >= 0.5 and np.isfinite(widths).any():  # single estimates show a typical one whole
            room = max(room, 0.55 * np.nanmedian(widths))
        if room:
            if low < means.min() - room or high > means.max() + room:
                self._drawn.add(CUT)
            low, high = max(low, means.min() - room), min(high, means.max() + room)
        if off:  # not so close that noise looks like a result
            least = 0.15 * (high - min(bands[place].value[-1] for place in off))
            low = min(low, high - least)
        pad = 0.06 * (high - low) or 0.05 * abs(high) or 0.05
        return float(low - pad), float(high + pad), off

    def _upright(
        self, panel: Axes, bands: Mapping[str, Band], reach: float, drop: bool = True
    ) -> float:
        """Set the y axis, name what lies below it, and give its height."""
        low, high, off = self._window(list(bands.values()), reach, drop)
        lines = 0
        for place, (name, band) in enumerate(bands.items()):
            if place in off:
                self._drawn.add(OFF)
                text = f"↓ {short(name, 24)}: {parts(Estimate(band.value[-1]))[0]}"
                panel.annotate(
                    text.replace(": -", ": −"),
                    (0, 0),
                    (4, 3 + 9 * lines),
                    xycoords="axes fraction",
                    textcoords="offset points",
                    color=self.palette(name)["color"],
                    fontsize="small",
                )
                lines += 1
        panel.set_ylim(low - 0.09 * lines * (high - low), high)
        return high - low

    def _point(self, panel: Axes, x: float, name: str, estimate: Estimate) -> None:
        look = self.palette(name)
        if estimate.low is not None:
            self._drawn.add(BARS)
            ends = np.array([estimate.low, estimate.high])
            panel.plot([x, x], ends, color=look["color"], lw=1, solid_capstyle="butt")
        panel.plot(x, estimate.value, **look, markersize=4.5)

    def curves(
        self,
        panel: Axes,
        curves: Mapping[str, Curve],
        points: Mapping[str, tuple[float, Estimate]] | None = None,
        returns: bool = True,
    ) -> None:
        """Lines, and single estimates, each at its own x. Only `returns` can fall off the scale."""
        points = points or {}
        bands = {name: curve.band for name, curve in curves.items()}
        bands |= {name: _band([estimate]) for name, (_, estimate) in points.items()}
        if bands:
            wide = crowded(curves, [estimate for _, estimate in points.values()], returns)
            height = self._upright(panel, bands, 0.3 if wide else 0.15, returns)
            self.lines(panel, curves, height, wide)
        for name, (x, estimate) in points.items():
            self._point(panel, x, name, estimate)

    def logarithmic(self, panel: Axes, curves: Mapping[str, Curve]) -> None:
        """Lines of positive values, on an axis of powers of ten."""
        logs = {
            name: Curve(c.x, Band(*(np.log10(x.clip(1e-30)) for x in astuple(c.band))))
            for name, c in curves.items()
        }
        self.curves(panel, logs, returns=False)
        panel.locator_params(axis="y", integer=True)
        panel.yaxis.set_major_formatter(lambda power, _: f"{10**power:.3g}")

    def lines(
        self, panel: Axes, curves: Mapping[str, Curve], height: float, wide: bool = False
    ) -> None:
        """Lines on an axis that spans `height`, with bands or, if those are `wide`, with bars."""
        every = list(curves.values())
        for place, (name, segments) in enumerate(
            zip(curves, turns(every, height / 90), strict=True)
        ):
            (x, band), look = (curves[name].x, curves[name].band), self.palette(name)
            apart = max(1, len(x) // 5, min(len(curves), len(x) // 2))
            look["markevery"] = place * max(1, apart // len(curves)) % apart, apart
            if any(turn for turn, _ in segments):
                self._drawn.add(OVERLAID)
                _in_turns(panel, curves[name], segments, look["color"])
                look["linestyle"] = ""
            panel.plot(x, band.value, **look, zorder=2 + ("linestyle" in look) / 10)
            if wide and not np.isnan(band.low[-1]):
                self._drawn.update((WIDE, BARS))
                after = x[-1] + DODGE * (1.5 + place) * max(np.ptp(c.x) for c in every)
                panel.plot([after] * 2, [band.low[-1], band.high[-1]], color=look["color"], lw=1)
            elif not wide and not np.isnan(band.low).all():
                self._drawn.add(BANDS)
                shade = {"color": look["color"], "alpha": min(0.14, 0.6 / len(curves)), "lw": 0}
                panel.fill_between(x, band.low, band.high, **shade)

    def side_by_side(
        self,
        panel: Axes,
        groups: Sequence[str],
        series: Sequence[str],
        estimates: Sequence[Sequence[Estimate | None]],
    ) -> None:
        """A cluster of markers for each group, from estimates shaped [groups, series]."""
        found: dict[str, list[Estimate]] = {}
        for group, row in enumerate(estimates):
            own = [(name, estimate) for name, estimate in zip(series, row, strict=True) if estimate]
            step = min(0.16, 0.75 / max(1, len(own)))
            for place, (name, estimate) in enumerate(own):
                self._point(panel, group + step * (place - (len(own) - 1) / 2), name, estimate)
                found.setdefault(name, []).append(estimate)
        if found:
            self._upright(panel, {name: _band(own) for name, own in found.items()}, 0.5)
        for edge in range(1, len(groups)):
            panel.axvline(edge - 0.5, color="#E6E6E6", lw=0.5, zorder=0)
        panel.set_xticks(range(len(groups)), groups)
        panel.set_xlim(-0.5, len(groups) - 0.5)
        panel.tick_params(axis="x", length=0)

    def dots(
        self,
        panel: Axes,
        rows: Sequence[tuple[str, Estimate | None]],
        labels: Sequence[str],
        limits: tuple[float, float] | None = None,
    ) -> None:
        """A row for each estimate, in the look of the series that it is paired with."""
        found = [(row, name, estimate) for row, (name, estimate) in enumerate(rows) if estimate]
        (low, high), off = limits or (0.0, 1.0), set[int]()
        if found and not limits:
            low, high, off = self._window([_band([estimate]) for *_, estimate in found], 1)
        for place, (row, name, estimate) in enumerate(found):
            look = self.palette(name)
            if place in off:
                self._drawn.add(OFF)
                text = f"← {parts(estimate)[0]}".replace("-", "−")
                panel.text(low, row, text, color=look["color"], va="center", fontsize="small")
                continue
            if estimate.low is not None:
                self._drawn.add(BARS)
                bar = {"color": look["color"], "lw": 6, "alpha": 0.4, "solid_capstyle": "butt"}
                panel.plot(np.array([estimate.low, estimate.high]), [row, row], **bar)
            panel.plot(estimate.value, row, **look, markersize=5)
        panel.set_yticks(range(len(labels)), labels)
        panel.set(xlim=(low, high), ylim=(len(rows) - 0.4, -0.6))
        panel.tick_params(axis="y", length=0)
        panel.spines["left"].set_visible(False)
        panel.locator_params(axis="x", nbins=4)
        panel.grid(axis="x")
