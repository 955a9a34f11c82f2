"""Pictures of the task embeddings."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from omrl_core.report.canvas import MOST_PANELS, Chart, grid
from omrl_core.report.formats import RUN
from omrl_core.report.outputs import slug
from omrl_core.report.series import CELL, groups, without
from omrl_core.report.statistics import Array
from omrl_core.report.study import Cell, Study
from omrl_core.report.wording import set_name

_MARKS: dict[str, dict] = {
    "train": {"marker": "o", "s": 12, "linewidths": 0},
    **{
        split: {"marker": marker, "s": 26, "linewidths": 0.6, "edgecolors": "black"}
        for split, marker in {
            "test": "^",
            "ood-near": "s",
            "ood-far": "D",
            "validation": "v",
        }.items()
    },
}


def pictured(rows: pd.DataFrame, study: Study) -> pd.DataFrame:
    """One seed, for seeds do not share a latent space; and of many families, one algorithm each."""
    if len(study.cells) > MOST_PANELS:
        place = rows["algo"].map([study.algo[name] for name in study.every_series].index)
        rows = rows[place == place.groupby([rows[column] for column in CELL]).transform("min")]
    alike = groups(rows, without(RUN, "seed", "data_seed", "context_size"))
    return rows[rows["seed"] == rows["seed"].groupby(alike).transform("min")]


def project(z: Array, fit: Array) -> Array:
    """The coordinates of `z` along the first two principal axes of `fit`."""
    centre = fit.mean(0)
    axes = np.linalg.svd(fit - centre, full_matrices=False)[2][:2]
    axes *= np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(1)])[:, None]
    return np.pad((z - centre) @ axes.T, ((0, 0), (0, 2 - len(axes))))


def _learner(series: list[str]) -> str:
    """Algorithms that share an encoder, in brief."""
    return ", ".join(series) if len(series) < 3 else f"{series[0]} and {len(series) - 1} more"


class Embeddings:
    def __init__(self, study: Study):
        self.study = study
        rows = pictured(study.side("embeddings"), study).sort_values(["split", "task"])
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
        return list(found.values())

    def of_families(self, cells: Sequence[Cell], label: str) -> Iterator[Chart]:
        """One family's algorithms, or on a sheet of several families, the first of each."""
        most = 2 * MOST_PANELS if len(self.study.cells) <= MOST_PANELS else 1
        found = [(cell, own) for cell in cells for own in self._encoders(cell)[:most]]
        if not found:
            return
        splits = [s for s in _MARKS if any(s in own[2] for _, own in found)]
        legend = {
            f"{'Training' if split == 'train' else set_name(split, splits)} tasks": Line2D(
                [], [], ls="", marker=_MARKS[split]["marker"], ms=5, color="#555555"
            )
            for split in splits
        }
        titles = [
            f"{self.study.title(cell)}: {_learner(series)}" if most == 1 else _learner(series)
            for cell, (series, *_) in found
        ]
        layout: dict = {"left": 0.3, "right": 0.3, "gaps": (0.15, 0.35), "bottom": 0.05}
        figure, panels = grid(titles, legend, columns=4, size=(1.9, 1.5), **layout)
        for panel, (_, (_, points, split, position)) in zip(panels, found, strict=True):
            for name in splits:
                own = split == name
                x, y = points[own].T
                panel.scatter(x, y, c=np.nan_to_num(position[own]), vmin=0, vmax=1, **_MARKS[name])
            panel.set_aspect("equal", adjustable="datalim")
            panel.margins(0.08)
            panel.xaxis.set_visible(False)
            panel.yaxis.set_visible(False)
            panel.spines[:].set(visible=True, color="#BBBBBB")
        caption = (
            "The first two principal components of the training tasks' embeddings, for the first "
            "seed, with the belief that each test task ended on. Colour, from purple to yellow, "
            "follows the true task parameters, so like colours should lie together."
        )
        title = f"Task embeddings: {self.study.heading(cells, label)}"
        yield Chart(f"embeddings-{slug(label)}", title, caption, figure)
