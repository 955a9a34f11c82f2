"""The scored episode's result against the number of episodes that a rule was allowed."""

import re
from collections.abc import Iterator

from omrl_core.report.canvas import MOST_PANELS, Chart, grid, name_axes
from omrl_core.report.marks import Marks
from omrl_core.report.palette import Palette
from omrl_core.report.study import Cell, Study


def _stem(study: Study, series: str) -> str:
    """A series' name without its budget."""
    tag = re.sub(r"episodes=\d+, |, episodes=\d+| \[episodes=\d+\]", "", study.tag[series])
    return series.removesuffix(study.tag[series]) + tag


def _budgets(study: Study, cell: Cell) -> dict[str, dict[int, str]]:
    found: dict[str, dict[int, str]] = {}
    for name in study.series_in(cell):
        budget = max(study.values("episodes", [cell], [name]))
        found.setdefault(_stem(study, name), {})[budget] = name
    return found


def charts(study: Study, palette: Palette) -> Iterator[Chart]:
    every = {cell: _budgets(study, cell) for cell in study.cells}
    cells = [c for c, own in every.items() if max(map(len, own.values())) > 1][:MOST_PANELS]
    if not cells:
        return
    for cell in cells:  # an algorithm looks as its largest budget does
        for stem, own in every[cell].items():
            palette.alias(stem, own[max(own)])
    legend = {s: palette.handle(s, linestyle="") for cell in cells for s in every[cell]}
    figure, panels = grid(list(map(study.title, cells)), legend)
    marks = Marks(palette)
    for panel, cell in zip(panels, cells, strict=True):
        stems, metric = every[cell], study.metric(cell)
        sizes = sorted({size for own in stems.values() for size in own})
        estimates = [
            [study.estimate(cell, own[n], metric) if n in own else None for own in stems.values()]
            for n in sizes
        ]
        marks.side_by_side(panel, list(map(str, sizes)), list(stems), estimates)
        name_axes(panel, "Episodes, the scored one included", metric.capitalize())
    caption = marks.caption("The scored episode of each budget, as a mean over test tasks.")
    yield Chart("budgets", "Results against the budget of episodes", caption, figure)
