"""What all figures share: each algorithm's look, a grid of panels, and saving."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation

STYLE: dict[Any, Any] = {
    # Ships with matplotlib, matches a paper set in Times, and embeds in a third of DejaVu's time.
    "font.family": "STIXGeneral",
    "font.enable_last_resort": False,  # a second font to embed, for glyphs that are only boxes
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.titley": 1.0,  # a fixed place spares measuring every tick label
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#E6E6E6",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.4,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "text.parse_math": False,  # a $ in a name is a dollar sign
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}
DPI = 150
MOST_PANELS = 12
LETTER = 0.064  # inches; about the widest mean letter at this font size


@dataclass(frozen=True)
class Chart:
    name: str  # of its files
    title: str
    caption: str
    figure: Figure

    def save(self, folder: Path) -> None:
        self.figure.savefig(folder / f"{self.name}.png", dpi=DPI, pil_kwargs={"compress_level": 3})
        self.figure.savefig(folder / f"{self.name}.pdf", metadata={"CreationDate": None})


def short(label: str, letters: int = 48) -> str:
    """A long name without its middle: variants differ at the end."""
    half = letters // 2 - 1
    return label if len(label) <= letters else f"{label[:half]}…{label[-half:]}"


def label_margin(labels: Sequence[str]) -> float:
    """The inches that labels take to the left of a panel."""
    return 0.3 + LETTER * max(len(short(label)) for label in labels)


def _legend_rows(entries: Sequence[float], width: float) -> int:
    """The fewest rows in which entries of these widths fit, filling column after column."""
    for rows in range(1, len(entries)):
        columns = np.array_split(entries, math.ceil(len(entries) / rows))
        if sum(map(max, columns)) <= width:
            return rows
    return len(entries)


def grid(
    titles: Sequence[str],
    legend: Mapping[str, Artist] | None = None,
    *,
    columns: int = 3,
    size: tuple[float, float] | None = None,
    left: float = 0.72,
    gaps: tuple[float, float] = (0.78, 0.8),
    right: float = 0.15,
    bottom: float = 0.5,
) -> tuple[Figure, list[Axes]]:
    """Titled panels above a legend. Lengths are in inches.

    The layout is worked out here because matplotlib's own would double the drawing time.
    """
    if size is None:
        alone = (3.9, 2.1) if len(legend or {}) <= 9 else (6.2, 3.4)
        size = alone if len(titles) == 1 else (2.3, 1.75)
    rows = math.ceil(len(titles) / columns)
    columns = math.ceil(len(titles) / rows)
    width = left + columns * size[0] + (columns - 1) * gaps[0] + right
    labels = [short(label) for label in legend or {}]
    entries = [0.55 + LETTER * len(label) for label in labels]
    spare = max([width, *entries]) - width
    width, left = width + spare, left + spare / 2
    legend_rows = _legend_rows(entries, width)
    bottom += 0.2 * legend_rows + 0.1 * bool(labels)
    wrapped = [textwrap.wrap(title, int(size[0] / LETTER), max_lines=2) for title in titles]
    extra = 0.15 * (max(map(len, wrapped)) > 1)
    step = size[1] + gaps[1] + extra
    height = bottom + rows * step - gaps[1] + 0.3
    figure = Figure(figsize=(width, height))
    panels = []
    for place, lines in enumerate(wrapped):
        row, column = divmod(place, columns)
        x, y = left + column * (size[0] + gaps[0]), bottom + (rows - 1 - row) * step
        panel = figure.add_axes((x / width, y / height, size[0] / width, size[1] / height))
        panel.set_title("\n".join(lines))
        panel.locator_params(nbins=5)
        panels.append(panel)
    if legend:
        across = math.ceil(len(labels) / legend_rows)
        figure.legend(legend.values(), labels, loc="lower center", ncols=across, columnspacing=1.4)
    return figure, panels


def name_axes(panel: Axes, x: str, y: str) -> None:
    panel.set_xlabel(x)
    panel.set_ylabel(y)
    # A fixed place spares measuring every tick label.
    below = panel.transAxes + ScaledTranslation(0, -0.28, panel.figure.dpi_scale_trans)
    panel.xaxis.set_label_coords(0.5, 0, below)
    panel.grid(axis="y")
