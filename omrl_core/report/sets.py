"""The sets of tasks side by side: in range, out of distribution and validation."""

from collections.abc import Iterator
from typing import NamedTuple

from omrl_core.report.canvas import MOST_PANELS, Chart, grid, name_axes
from omrl_core.report.marks import Marks
from omrl_core.report.palette import Palette
from omrl_core.report.statistics import Estimate
from omrl_core.report.study import Cell, Study
from omrl_core.report.table import Table, Value
from omrl_core.report.table_parts import CAPPED, GIVEN, SIZE, best_of, described, mean_of
from omrl_core.report.wording import set_name

OOD = (
    "In range: test tasks whose parameter lies among the training tasks'. OOD, or out of "
    "distribution: those beyond that range, near it or far from it."
)


class Block(NamedTuple):
    """A family, or a mean over families."""

    title: str
    cells: list[Cell]
    series: list[str]
    metric: str

    def estimates(self, study: Study) -> list[Estimate | None]:
        return [study.average(self.cells, name, self.metric) for name in self.series]


def _blocks(study: Study) -> list[Block]:
    """Means first. Scores are shown where every set has them, for returns differ between sets."""
    sets = study.sets.values()
    cells = [c for c in study.cells if sum(c in own.cells for own in sets) > 1]

    def series(cell: Cell) -> list[str]:
        return [s for s in study.every_series if any(s in own.series_in(cell) for own in sets)]

    def metric(cell: Cell) -> str:
        scored = all(own.comparisons([cell]) for own in sets if cell in own.cells)
        return "score" if scored and study.metric(cell) != "success" else study.metric(cell)

    blocks = [
        Block(f"{mean_of(c.cells)} ({quality})", c.cells, c.series, "score")
        for quality, own in study.by_quality.items()
        for c in study.comparisons([cell for cell in own if cell in cells])
        if len(c.cells) > 1
    ]
    return blocks + [Block(study.title(c), [c], series(c), metric(c)) for c in cells]


def _about(study: Study, blocks: list[Block]) -> tuple[str, list[str], list[str]]:
    """A title, the names of the sets, and notes."""
    ood = any(split.startswith("ood") for split in study.splits)
    title = "In range and out of distribution" if ood else "Results on each set of tasks"
    notes = [OOD] * ood + [CAPPED] * any(len(block.cells) > 1 for block in blocks)
    return title, [set_name(split, study.splits) for split in study.splits], notes


def tables(study: Study) -> Iterator[Table]:
    blocks = _blocks(study)
    rows: list[list[Value]] = []
    for block in blocks:
        sets = [best_of(study, block.series, block.estimates(own)) for own in study.sets.values()]
        rows += [
            [block.title, block.metric, *described(study, block.cells, name), *values]
            for name, *values in zip(block.series, *sets, strict=True)
        ]
    title, names, notes = _about(study, blocks)
    titles = ["Family", "Metric", "Algorithm", *GIVEN.values(), *names]
    yield Table("sets", title, titles, rows, [*notes, SIZE])


def charts(study: Study, palette: Palette) -> Iterator[Chart]:
    if not (blocks := _blocks(study)[:MOST_PANELS]):
        return
    title, names, notes = _about(study, blocks)
    shown = [name for name in study.every_series if any(name in block.series for block in blocks)]
    legend = {name: palette.handle(name, linestyle="") for name in shown}
    figure, panels = grid([block.title for block in blocks], legend, gaps=(0.78, 0.6), bottom=0.3)
    marks = Marks(palette)
    for panel, block in zip(panels, blocks, strict=True):
        sets = [block.estimates(own) for own in study.sets.values()]
        marks.side_by_side(panel, names, block.series, sets)
        name_axes(panel, "", block.metric.capitalize())
    yield Chart("sets", title, marks.caption("Mean over each set's tasks.", *notes), figure)
