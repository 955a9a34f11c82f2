"""Tables 1, 2 and 5 to 11 of the GCC paper, with the published figures beside ours."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from statistics import fmean

from omrl_core.envs.metaworld_names import GOALS
from omrl_core.report import statistics
from omrl_core.report.papers.published import ML1_AVERAGE, NOTE, Published, published
from omrl_core.report.study import Cell, Study
from omrl_core.report.table import Table, Value
from omrl_core.report.table_parts import (
    CAPPED,
    GIVEN,
    SHARED,
    best_of,
    budgets,
    contexts,
    described,
    means,
    sharing,
)
from omrl_core.report.wording import counted

TABLE_1 = ("gcc", "focal-online", "macaw-online", "focal", "macaw", "borel")
POINTS = "point-robot point-robot-sparse"
EVERY_FAMILY = f"{' '.join(GOALS)} cheetah-vel {POINTS}"
EXAMPLES = f"""
    coffee-push faucet-close faucet-open door-close drawer-close door-lock plate-slide-back
    dial-turn handle-press hammer button-press push-wall hand-insert peg-unplug-side bin-picking
    soccer coffee-pull pick-place-wall pick-out-of-hole handle-pull-side cheetah-vel {POINTS}
"""


@dataclass(frozen=True)
class PaperTable:
    number: int
    title: str
    families: str
    algos: tuple[str, ...]
    guests: bool = False  # whether the user's algorithms join the paper's
    qualities: tuple[str, ...] = ("expert",)
    headings: dict[str, str] = field(default_factory=dict)


def _sweep(prefix: str, values: Sequence[int], default: int, unit: str) -> dict:
    headings = {"gcc" if n == default else f"{prefix}-{n}": unit.format(n) for n in values}
    return {"families": POINTS, "algos": tuple(headings), "headings": headings}


TABLES = (
    PaperTable(2, "example families", EXAMPLES, (*TABLE_1[:3], "borel"), guests=True),
    PaperTable(
        5,
        "selection by uncertainty",
        "plate-slide-back hammer coffee-push push-wall point-robot",
        ("gcc", "uncertainty", "focal-online"),
    ),
    PaperTable(6, "online adaptation", EVERY_FAMILY, TABLE_1[:3], guests=True),
    PaperTable(7, "GCC against BOReL", EVERY_FAMILY, ("gcc", "borel")),
    PaperTable(8, "GCC against offline contexts", EVERY_FAMILY, ("gcc", "focal", "macaw")),
    PaperTable(
        9,
        "length of the initial stage",
        **_sweep("gcc-initial", (5, 10, 15, 19), 10, "{} episodes"),
    ),
    PaperTable(
        10, "number n of latent samples", **_sweep("gcc-candidates", (1, 5, 10, 20), 5, "n = {}")
    ),
    PaperTable(
        11, "data quality", "sweep peg-insert-side", TABLE_1[:3], qualities=("expert", "medium")
    ),
)
# Besides GCC and FOCAL online, which many runs have, these tables need one of their own subjects.
_COMMON = {5: ("gcc", "focal-online"), **dict.fromkeys((7, 8, 9, 10), ("gcc",))}


def tables(study: Study) -> Iterator[Table]:
    """`study` must hold only runs under GCC's protocol."""
    yield from _table_1(study)
    for paper in TABLES:
        yield from _per_family(study, paper)


def _published_mean(cells: Sequence[Cell], algo: str) -> Published | None:
    if len(cells) == len(GOALS):
        return published(ML1_AVERAGE, "expert", algo)
    figures = [published(*cell, algo) for cell in cells]
    return Published(fmean(f.value for f in figures if f)) if all(figures) else None


def _ml1(cells: Sequence[Cell]) -> list[Cell]:
    return [cell for cell in cells if cell.in_metaworld and cell.quality == "expert"]


def _table_1(study: Study) -> Iterator[Table]:
    cells = _ml1(study.cells)
    if not study.comparisons(cells, study.series_of(TABLE_1)):
        return
    comparisons = study.comparisons(cells, study.series_of(TABLE_1, guests=True))
    comparisons.sort(key=lambda c: -len(c.cells))
    series = [name for name in study.series if any(name in c.series for c in comparisons)]
    algos = [study.algo[name] for name in series]
    absent = [algo for algo in TABLE_1 if algo not in algos]
    columns: dict[str, list[Value]] = {}
    for place, c in enumerate(comparisons):
        # An algorithm that ran in fewer families adds columns, and no second row for the others.
        where = f" ({counted(len(c.cells))}{'*' * (place - 1)})" if place else ""
        columns[f"Capped mean{where}"] = means(study, c, series, "score", statistics.capped_mean)
        columns[f"Mean score{where}"] = means(study, c, series, "score", statistics.mean)
        heading = "Published" if len(c.cells) == len(GOALS) or place else "Published, same families"
        columns[heading + where] = [_published_mean(c.cells, algo) for algo in algos + absent]
    if "Published" not in columns:
        columns["Published, all 50"] = [published(ML1_AVERAGE, "expert", a) for a in algos + absent]
    labels = [described(study, cells, name) for name in series]
    labels += [[study.options.name(algo), *[None] * len(GIVEN)] for algo in absent]
    values = zip_longest(*columns.values())
    rows: list[list[Value]] = [[*label, *own] for label, own in zip(labels, values, strict=True)]
    notes = [
        f"{CAPPED} The mean score, like the paper's, is not capped.",
        *[SHARED] * (len(comparisons) > 1),
        *sharing(study, cells, comparisons),
        *budgets(study, comparisons),
        NOTE,
    ]
    title = f"GCC Table 1: mean score over {counted(len(comparisons[0].cells))} of Meta-World ML1"
    yield Table("gcc-table-1", title, ["Algorithm", *GIVEN.values(), *columns], rows, notes)


def _per_family(study: Study, paper: PaperTable) -> Iterator[Table]:
    wanted = [Cell(family, q) for family in paper.families.split() for q in paper.qualities]
    present = [cell for cell in wanted if cell in study.cells]
    metric = {cell: "score" if cell.in_metaworld else "return" for cell in present}

    def filled(cell: Cell, name: str) -> bool:
        return study.estimate(cell, name, metric[cell]) is not None

    subjects = study.series_of(a for a in paper.algos if a not in _COMMON.get(paper.number, ()))
    if not any(filled(c, s) for c in present if c.quality == paper.qualities[-1] for s in subjects):
        return
    series = study.series_of(paper.algos, paper.guests)
    series = [name for name in series if any(filled(cell, name) for cell in present)]
    cells = [cell for cell in present if any(filled(cell, name) for name in series)]

    rows: list[list[Value]] = [
        [
            study.title(cell),
            metric[cell],
            *best_of(study, series, [study.estimate(cell, s, metric[cell]) for s in series]),
            *(published(*cell, algo, paper.number) for algo in paper.algos),
        ]
        for cell in cells
    ]
    ml1 = _ml1(cells) if paper.families == EVERY_FAMILY else []
    comparisons = study.comparisons(ml1, series) if len(ml1) > 1 else []
    footer: list[list[Value]] = [
        [
            f"Mean of {counted(len(c.cells))}",
            "score",
            *means(study, c, series, "score", statistics.mean),
            *(_published_mean(c.cells, algo) for algo in paper.algos),
        ]
        for c in comparisons
    ]

    def heading(algo: str) -> str:
        return paper.headings.get(algo, study.options.name(algo))

    titles = ["Family", "Metric"]
    titles += [heading(study.algo[name]) + study.tag[name] for name in series]
    titles += [f"{heading(algo)} (published)" for algo in paper.algos]
    notes = [contexts(study, cells, series)]
    if len(cells) < len(wanted):
        notes.append(f"There are results for {len(cells)} of the paper's {len(wanted)} rows.")
    if absent := [algo for algo in paper.algos if algo not in map(study.algo.get, series)]:
        notes.append(f"Published figures alone: {', '.join(map(heading, absent))}.")
    if footer:
        notes += [
            f"Means are over Meta-World, and not capped. {SHARED}",
            *sharing(study, ml1, comparisons),
        ]
    notes += [*budgets(study, comparisons), NOTE]
    name, title = f"gcc-table-{paper.number}", f"GCC Table {paper.number}: {paper.title}"
    yield Table(name, title, titles, rows, notes, footer)
