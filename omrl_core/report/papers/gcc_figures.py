"""Figures 3, 5 and 6 of the GCC paper: a point robot's paths while it adapts to one task."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from omrl_core.report.canvas import Chart, grid
from omrl_core.report.curves import Adaptation
from omrl_core.report.marks import Marks
from omrl_core.report.statistics import Array
from omrl_core.report.study import Cell, Comparison

COLOURS = ListedColormap(colormaps["viridis"](np.linspace(0, 0.92, 128)))  # pale yellow vanishes
DATASET = "#C8CDD3"
_GOAL = {
    "marker": "*",
    "markersize": 11,
    "linestyle": "",
    "color": "black",
    "mec": "white",
    "mew": 0.5,
}
_BEST = {"return": "highest return", "uncertainty": "lowest uncertainty"}
_LAYOUT: dict = {"size": (2.3, 1.6), "gaps": (1.2, 0.7), "left": 0.6, "right": 0.8}


@dataclass(frozen=True)
class View:
    """One panel: some episodes of one algorithm, and the column that colours them."""

    episodes: pd.DataFrame
    colour: str

    def title(self) -> str:
        numbers = self.episodes["episode"]
        return f"{self.episodes['series'].iloc[0]}, episodes {numbers.min()}–{numbers.max()}"


def _lines(rows: pd.DataFrame) -> list[Array]:
    pairs = zip(rows["x"], rows["y"], strict=True)
    points = (list(zip(x.split(), y.split(), strict=False)) for x, y in pairs)
    return [np.array(path, float).reshape(-1, 2) for path in points]


def _draw(panel: Axes, view: View, dataset: list[Array], scale: pd.Series) -> None:
    values, lines = view.episodes[view.colour].to_numpy(float), _lines(view.episodes)
    panel.add_collection(LineCollection(dataset, colors=DATASET, linewidths=0.7))
    chosen = values.argmax() if view.colour == "return" else values.argmin()
    panel.plot(*lines[chosen].T, color="black", lw=3.8, solid_capstyle="round", zorder=2)
    order = np.argsort(np.arange(len(lines)) == chosen, kind="stable")
    colours = COLOURS if view.colour == "return" else COLOURS.reversed()  # the best is yellow
    drawn = LineCollection([lines[i] for i in order], cmap=colours, linewidths=1.5, zorder=3)
    drawn.set(array=values[order], clim=(scale.min(), scale.max()))
    panel.add_collection(drawn)
    panel.plot(*view.episodes[["goal_x", "goal_y"]].iloc[0], **_GOAL, zorder=4)  # type: ignore[arg-type]
    panel.set_aspect("equal", adjustable="datalim")
    panel.autoscale_view()
    panel.set_xlabel("x")
    bar = panel.figure.colorbar(
        drawn, cax=panel.inset_axes((1.04, 0, 0.04, 1)), ticks=MaxNLocator(4)
    )
    bar.ax.set_title(view.colour.capitalize(), loc="left", x=-1, fontsize="small")
    bar.outline.set_visible(False)


def charts(adaptation: Adaptation) -> Iterator[Chart]:
    study = adaptation.study
    paths = study.side("paths")
    adapting = paths[(paths["source"] == "adaptation") & paths["return"].notna()]
    adapting = adapting[adapting["algo"].isin(("gcc", "focal-online", "uncertainty"))]
    if adapting.empty:
        return
    cell = min(map(Cell, adapting["family"], adapting["quality"]), key=Cell.rank)
    paths, adapting = cell.select(paths), cell.select(adapting)
    # The choice must not depend on how well anything did.
    for column in ("preset", "data_preset", "task_seed", "seed", "data_seed", "task"):
        adapting = adapting[adapting[column] == adapting[column].min()]
    stored = paths[(paths["source"] == "dataset") & paths["series"].isin(adapting["series"])]
    dataset = _lines(stored.drop_duplicates(["x", "y"]))

    def view(algo: str, late: bool, colour: str = "return") -> list[View]:
        rows = adapting[adapting["algo"] == algo].sort_values("episode")
        rows = rows[rows["series"] == rows["series"].min()]
        rows = rows[((rows["episode"] > rows["episode"].max() / 2) == late) & rows[colour].notna()]
        return [View(rows, colour)] if len(rows) else []

    def chart(number: int, title: str, views: list[View], curves: list[str]) -> Chart:
        legend: dict[str, Artist] = {
            "training data": Line2D([], [], color=DATASET),
            "top-ranked episode": Line2D([], [], color="black", lw=3),
            "goal": Line2D([], [], **_GOAL),  # type: ignore[arg-type]
        }
        titles = [v.title() for v in views] + [f"All test tasks of {study.title(cell)}"] * bool(
            curves
        )
        layout: dict = _LAYOUT | ({"right": 0.15} if curves else {})
        figure, panels = grid(titles, legend | adaptation.legend(curves), **layout)
        for panel, shown in zip(panels, views, strict=False):
            alike = [v.episodes[v.colour] for v in views if v.colour == shown.colour]
            _draw(panel, shown, dataset, pd.concat(alike))
        panels[0].set_ylabel("y")
        caption = (
            f"Paths in test task {adapting['task'].iloc[0]} of {study.title(cell)}, seed "
            f"{adapting['seed'].iloc[0]}, over episodes of the training tasks. The episode with "
            f"the {' or the '.join(dict.fromkeys(_BEST[v.colour] for v in views))} is outlined."
        )
        if curves:
            marks = Marks(adaptation.palette)
            notes = adaptation.panel(panels[-1], Comparison([cell], curves), "return", marks)
            caption = marks.caption(caption, "Right: mean over test tasks.", *notes)
        return Chart(f"gcc-figure-{number}", f"GCC Figure {number}: {title}", caption, figure)

    by_return, by_uncertainty = view("gcc", False), view("uncertainty", False, "uncertainty")
    if by_return:
        series = study.series_of(("gcc", "focal-online", "uncertainty", "focal"), guests=True)
        series = [name for name in series if name in study.series_in(cell)]
        yield chart(
            3, "first episodes against the training data", by_return + by_uncertainty, series
        )
    if by_return and by_uncertainty:
        yield chart(5, "selection by return and by uncertainty", by_return + by_uncertainty, [])
    if late := view("gcc", True) + view("focal-online", True) + view("uncertainty", True):
        yield chart(6, "the second half of adaptation", late, [])
