"""Pictures of the task embeddings."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from omrl_core.report.canvas import Chart, grid
from omrl_core.report.outputs import slug
from omrl_core.report.series import RUN
from omrl_core.report.statistics import Array
from omrl_core.report.study import Cell, Study

MOST_PANELS = 12
_MARKS: dict[str, dict] = {
    "train": {"marker": "o", "s": 12, "linewidths": 0},
    "test": {"marker": "^", "s": 26, "linewidths": 0.6, "edgecolors": "black"},
}


def first_seed(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that are pictured. Seeds do not share a latent space, so one stands for all."""
    others = [column for column in RUN if column != "seed"]
    return rows[rows["seed"] == rows.groupby(others, dropna=False)["seed"].transform("min")]


def project(z: Array, fit: Array) -> Array:
    """The coordinates of `z` along the first two principal axes of `fit`."""
    centre = fit.mean(0)
    axes = np.linalg.svd(fit - centre, full_matrices=False)[2][:2]
    axes *= np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(1)])[:, None]
    return np.pad((z - centre) @ axes.T, ((0, 0), (0, 2 - len(axes))))


class Embeddings:
    def __init__(self, study: Study):
        self.study = study
        rows = first_seed(study.side("embeddings")).sort_values(["split", "task"])
        self._columns = {name: rows[name].to_numpy() for name in ("split", "position", "z")}
        self._rows: dict = rows.groupby(["family", "quality", "series"]).indices

    def _encoders(self, cell: Cell) -> list[tuple[list[str], Array, Array, Array]]:
        """Each distinct encoder's algorithms, and its tasks' points, splits and positions."""
        found: dict[tuple[str, ...], tuple[list[str], Array, Array, Array]] = {}
        for name in self.study.series:
            rows = self._rows.get((*cell, name), [])
            split, position, texts = (column[rows] for column in self._columns.values())
            vectors = [text.split() for text in texts]
            if len({len(vector) for vector in vectors}) != 1 or not vectors[0]:
                continue
            z, train = np.array(vectors, float), split == "train"
            if np.isfinite(z).all():
                points = project(z, z[train] if train.any() else z)
                found.setdefault(tuple(texts), ([], points, split, position))[0].append(name)
        return list(found.values())[:MOST_PANELS]

    def of_family(self, cell: Cell) -> Iterator[Chart]:
        if not (encoders := self._encoders(cell)):
            return
        legend = {
            f"{split} task": Line2D([], [], ls="", marker=marks["marker"], ms=5, color="#555555")
            for split, marks in _MARKS.items()
        }
        titles = [", ".join(series) for series, *_ in encoders]
        figure, panels = grid(
            titles,
            legend,
            columns=4,
            size=(1.8, 1.6),
            left=0.1,
            gaps=(0.15, 0.4),
            right=0.1,
            bottom=0.05,
        )
        for panel, (_, points, split, position) in zip(panels, encoders, strict=True):
            for name, marks in _MARKS.items():
                own = split == name
                panel.scatter(
                    *points[own].T, c=np.nan_to_num(position[own]), vmin=0, vmax=1, **marks
                )
            panel.set_aspect("equal", adjustable="datalim")
            panel.margins(0.08)
            panel.xaxis.set_visible(False)
            panel.yaxis.set_visible(False)
            panel.spines[:].set(visible=True, color="#BBBBBB")
        caption = (
            "The first two principal components of each task's embedding, for the first seed. "
            "Colour, from purple to yellow, follows the true task parameters (their first "
            "principal component), so a good encoder keeps like colours together."
        )
        yield Chart(f"embeddings-{slug(str(cell))}", f"Task embeddings in {cell}", caption, figure)
