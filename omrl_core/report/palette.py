"""Each series' colour and marker, which it keeps in every figure of a report."""

import zlib
from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
from matplotlib.colors import to_hex, to_rgb
from matplotlib.lines import Line2D

from omrl_core.report.algorithms import COLOURS, CONTROLS, SPARE_COLOURS
from omrl_core.report.statistics import Array

APART = 0.12  # in Oklab, where about 0.02 can just be seen
_MARKERS = "osD^vPX<>"
# From linear RGB to Oklab (Ottosson, 2020), either side of a cube root.
_CONES = np.array([[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]])
_LAB = np.array([[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]])
# Full colour vision, and Viénot, Brettel and Mollon's (1999) protanope and deuteranope.
_EYES = np.array(
    [
        np.eye(3),
        [[0.112, 0.888, 0], [0.112, 0.888, 0], [0.004, -0.004, 1]],
        [[0.293, 0.707, 0], [0.293, 0.707, 0], [-0.022, 0.022, 1]],
    ]
)
_WEIGHTS = np.array([1, 3.5, 3.5])[:, None, None]  # markers help the colour-blind with the rest
_THIN = np.array([0.7, 1, 1])  # in a thin line, lightness is the hardest to judge


def _seen(colours: list[str]) -> Array:
    """Oklab coordinates, as [eyes, colours, 3]."""
    linear = np.array([to_rgb(colour) for colour in colours]) ** 2.2
    return np.cbrt((linear @ _EYES.swapaxes(1, 2)).clip(0) @ _CONES.T) @ _LAB.T


def distances(colours: list[str], taken: list[str]) -> Array:
    """How far each colour is from the nearest one that is taken."""
    gaps = np.linalg.norm(_THIN * (_seen(colours)[:, :, None] - _seen(taken)[:, None]), axis=-1)
    return (_WEIGHTS * gaps).min((0, 2))


def _further() -> list[str]:
    """Colours that show on white and do not glare."""
    levels = np.linspace(0, 1, 9).tolist()
    every = [to_hex(rgb) for rgb in product(levels, levels, levels)]
    light, a, b = _seen(every)[0].T
    fit = (light > 0.33) & (light < 0.78) & (np.hypot(a, b) < 0.2) & (np.hypot(a, b) > 0.05)
    return [colour for colour, fits in zip(every, fit, strict=True) if fits]


class Palette:
    """An algorithm has its usual colour, unless another in the report is too near that."""

    def __init__(self, algo_of_series: Mapping[str, str]):
        self._looks: dict[str, dict[str, Any]] = {}
        self._taken = ["#FFFFFF"]
        self._further: list[str] = []
        # Of an algorithm's series, the last has the largest budget, and the first choice.
        last = {algo: name for name, algo in algo_of_series.items()}
        order = sorted(last.values(), key=lambda name: algo_of_series[name] not in CONTROLS)
        for name in order:
            usual = COLOURS.get(algo_of_series[name])
            if usual and distances([usual], self._taken)[0] >= APART:
                self._give(name, usual, algo_of_series[name])
        for name in (*order, *algo_of_series):
            self(name)

    def _give(self, series: str, colour: str, algo: str) -> None:
        place = list(COLOURS).index(algo) if algo in COLOURS else zlib.crc32(algo.encode())
        used = [look["marker"] for look in self._looks.values()]
        turn = (_MARKERS * 2)[place % len(_MARKERS) :][: len(_MARKERS)]
        self._looks[series] = {"color": colour, "marker": min(turn, key=used.count)}
        self._taken.append(colour)

    def __call__(self, series: str) -> dict[str, Any]:
        if series not in self._looks:
            spare = [COLOURS.get(series, SPARE_COLOURS[0]), *SPARE_COLOURS]
            free = (distances(spare, self._taken) >= APART).nonzero()[0]
            if not len(free):
                spare = self._further = self._further or _further()
                free = distances(spare, self._taken).argmax(0, keepdims=True)
            self._give(series, spare[free[0]], series)
        return dict(self._looks[series])

    def alias(self, name: str, series: str) -> None:
        """Let a name that is no series look like one."""
        self._looks.setdefault(name, self(series))

    def handle(self, series: str, **changes: Any) -> Line2D:
        return Line2D([], [], **(self(series) | changes))
