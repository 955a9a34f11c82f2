"""Drawing estimates so that each can be seen, with a caption that says what was drawn."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass

import numpy as np
from matplotlib.axes import Axes

from omrl_core.report.canvas import short
from omrl_core.report.palette import Palette
from omrl_core.report.statistics import Array, Band, Estimate
from omrl_core.report.table import parts

BANDS = "Bands are 95% intervals over training seeds."
BARS = "Bars are 95% intervals over training seeds."
CUT = "Some intervals reach beyond the axis."
WIDE = "Bands are left out where they would fill a panel; the tables give every final interval."
OFF = "An arrow gives a result that lies far off the scale."
OVERLAID = "A line is dashed where it would hide another."
_DASHES = ("-", (0, (3, 3)), (0, (1, 2.2)), (2, (1, 5)), (4, (1, 8)))


@dataclass(frozen=True)
class Curve:
    x: Array
    band: Band


def stragglers(values: Sequence[Array]) -> set[int]:
    """The few series that lie further below all the rest than those spread."""
    middles = [float(np.median(own)) for own in values]
    order = np.argsort(middles, kind="stable").tolist()
    for count in range(min(max(1, len(values) // 3), len(values) - 3), 0, -1):
        rest = np.concatenate([values[i] for i in order[count:]])
        if rest.min() - middles[order[count - 1]] > np.ptp(rest) > 0:
            return set(order[:count])
    return set()


def _band(estimates: Sequence[Estimate]) -> Band:
    return Band(*np.array([[e.value, e.low, e.high] for e in estimates], float).T)


def _overlap(a: Curve, b: Curve, near: float) -> bool:
    """Whether two curves run together for a good part of the shorter."""
    _, i, j = np.intersect1d(a.x, b.x, return_indices=True)
    close = np.abs(a.band.value[i] - b.band.value[j]) < near
    return (close[1:] & close[:-1]).sum() >= max(1, (min(len(a.x), len(b.x)) - 1) / 4)


class Marks:
    """Draws the panels of one figure."""

    def __init__(self, palette: Palette):
        self.palette = palette
        self._drawn: set[str] = set()

    def caption(self, *sentences: str) -> str:
        own = [text for text in (BANDS, BARS, CUT, WIDE, OVERLAID, OFF) if text in self._drawn]
        return " ".join([*filter(None, sentences), *own])

    def _window(
        self, bands: Sequence[Band], reach: float, drop: bool = True
    ) -> tuple[float, float, set[int]]:
        """The axis follows the means. Intervals widen it by at most `reach` of their spread."""
        off = stragglers([band.value for band in bands]) if drop else set()
        kept = [band for place, band in enumerate(bands) if place not in off]
        means = np.concatenate([band.value for band in kept])
        ends = np.concatenate([means, *(x for band in kept for x in (band.low, band.high))])
        low, high = np.nanmin(ends), np.nanmax(ends)
        if room := reach * np.ptp(means):
            if low < means.min() - room or high > means.max() + room:
                self._drawn.add(CUT)
            low, high = max(low, means.min() - room), min(high, means.max() + room)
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
            self.lines(panel, curves, self._upright(panel, bands, 0.15, returns))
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

    def lines(self, panel: Axes, curves: Mapping[str, Curve], height: float) -> None:
        """Lines with their bands, on an axis that spans `height`."""
        layers: dict[str, int] = {}
        widths = [np.nan_to_num(c.band.high - c.band.low).mean() for c in curves.values()]
        if wide := max(widths, default=0) > 0.6 * height or sum(widths) > 2 * height:
            self._drawn.add(WIDE)
        # The longest first, so that a curve that is the start of another lies on top of it.
        for place, name in enumerate(sorted(curves, key=lambda name: -len(curves[name].x))):
            curve, look = curves[name], self.palette(name)
            under = [layers[s] for s in layers if _overlap(curve, curves[s], height / 70)]
            layers[name] = layer = max(under, default=-1) + 1
            every = max(1, len(curve.x) // 5, min(layer + 1, len(curve.x) // 2))
            look |= {"markevery": (place % every, every), "ls": _DASHES[layer % len(_DASHES)]}
            panel.plot(curve.x, curve.band.value, **look)
            if layer:
                self._drawn.add(OVERLAID)
            if not wide and not np.isnan(curve.band.low).all():
                self._drawn.add(BANDS)
                shade = {"color": look["color"], "alpha": min(0.14, 0.45 / len(curves)), "lw": 0}
                panel.fill_between(curve.x, curve.band.low, curve.band.high, **shade)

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
