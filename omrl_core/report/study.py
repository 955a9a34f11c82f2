"""Results arranged for tables and figures: one value per training seed, by family and series."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from omrl_core import names
from omrl_core.envs.metaworld_names import GOALS
from omrl_core.report import algorithms, statistics
from omrl_core.report.formats import METRICS
from omrl_core.report.results import Results
from omrl_core.report.series import CELL, RUN, labelled, with_budgets
from omrl_core.report.statistics import Array, Estimate

_FAMILIES = {family: place for place, family in enumerate(names.BUILT_IN["family"])}
_QUALITIES = {quality: place for place, quality in enumerate(names.QUALITIES)}


class Cell(NamedTuple):
    """One dataset: a row of most tables."""

    family: str
    quality: str

    def __str__(self) -> str:
        return self.family if self.quality == "expert" else f"{self.family} ({self.quality})"

    @property
    def in_metaworld(self) -> bool:
        return self.family in GOALS

    def select(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows[(rows["family"] == self.family) & (rows["quality"] == self.quality)]

    def rank(self) -> tuple[int, str, int, str]:
        family, quality = self
        return _FAMILIES.get(family, 999), family, _QUALITIES.get(quality, 999), quality


@dataclass(frozen=True)
class Comparison:
    """Series that all have results in each of some families, so that their averages compare."""

    cells: list[Cell]
    series: list[str]


def span(values: Iterable[object]) -> str:
    """Distinct values in brief: `6`, `10–20` or `fast, paper`."""
    present = {value for value in values if value is not pd.NA and value != ""}
    numbers = sorted(int(value) for value in present if isinstance(value, int | np.integer))
    if len(numbers) > 1:
        return f"{numbers[0]:,}–{numbers[-1]:,}"
    return f"{numbers[0]:,}" if numbers else ", ".join(sorted(map(str, present)))


def counted(number: int, one: str = "family", many: str = "families") -> str:
    return f"{number} {one if number == 1 else many}"


class Study:
    def __init__(self, results: Results):
        self.results = results
        scores, budget_notes = with_budgets(results.scores)
        by_run = scores.sort_values([*RUN, "task"]).groupby(RUN, dropna=False)
        runs = by_run[METRICS].mean().assign(tasks=by_run["task"].agg(tuple)).reset_index()
        self.runs, series_notes = labelled(runs)
        self.algo: dict[str, str] = dict(zip(self.runs["series"], self.runs["algo"], strict=True))
        self.series = sorted(self.algo, key=lambda name: (algorithms.rank(self.algo[name]), name))
        self._columns = {str(name): self.runs[name].to_numpy(object) for name in self.runs}
        self._rows: dict[Cell, dict[str, list[int]]] = {}
        for row, (family, quality, name) in enumerate(self.runs[[*CELL, "series"]].to_numpy()):
            self._rows.setdefault(Cell(family, quality), {}).setdefault(name, []).append(row)
        self.cells = sorted(self._rows, key=Cell.rank)
        recorded = [str(note) for record in results.records for note in record.get("notes", [])]
        notes = [*recorded, *results.warnings, *series_notes, *budget_notes, *self._caveats()]
        self.notes = list(dict.fromkeys(notes))
        self._estimates: dict[tuple[Cell, str, str], Estimate | None] = {}

    def values(self, column: str, cells: Iterable[Cell], series: Iterable[str]) -> list:
        """A column of `runs`, for these families and series."""
        series = list(series)
        rows = [row for cell in cells for name in series for row in self._rows[cell].get(name, [])]
        return list(self._columns[column][rows])

    def sample(self, cell: Cell, series: str, metric: str = "score") -> Array:
        """Each seed's mean over the test tasks. Empty where the result is missing."""
        sample = np.array(self.values(metric, [cell], [series]), float)
        return sample[~np.isnan(sample)]

    def samples(self, cells: Iterable[Cell], series: str, metric: str = "score") -> list[Array]:
        return [self.sample(cell, series, metric) for cell in cells]

    def estimate(self, cell: Cell, series: str, metric: str) -> Estimate | None:
        key = cell, series, metric
        if key not in self._estimates:
            sample = self.sample(*key)
            self._estimates[key] = statistics.mean([sample]) if len(sample) else None
        return self._estimates[key]

    def series_in(self, cell: Cell) -> list[str]:
        return [name for name in self.series if name in self._rows[cell]]

    def series_of(self, algos: Iterable[str], guests: bool = False) -> list[str]:
        """The series of these algorithms in their order, then those that are in neither paper."""
        chosen = [name for algo in algos for name in self.series if self.algo[name] == algo]
        others = [name for name in self.series if guests and algorithms.is_guest(self.algo[name])]
        return list(dict.fromkeys(chosen + others))

    def is_control(self, series: str) -> bool:
        return self.algo[series] in algorithms.CONTROLS

    def metric(self, cell: Cell) -> str:
        """What the papers show for a family: the score in Meta-World and the return elsewhere."""
        order = ("score", "return") if cell.in_metaworld else ("return", "score")
        return max(order, key=lambda m: sum(len(self.sample(cell, s, m)) for s in self._rows[cell]))

    def seeds(self, cells: Iterable[Cell], series: str) -> str:
        return span(len(self._rows[cell][series]) for cell in cells if series in self._rows[cell])

    def side(self, kind: str) -> pd.DataFrame:
        """A side file's rows, with their series."""
        return self.results.sides[kind].merge(self.runs[[*RUN, "series"]], on=RUN)

    def comparisons(
        self, cells: Sequence[Cell], series: Sequence[str] | None = None, metric: str = "score"
    ) -> list[Comparison]:
        """The widest comparison on shared families, then narrower ones until no series is left.

        An algorithm that ran in few families so does not shrink the others' average.
        """
        covered = {
            name: frozenset(cell for cell in cells if len(self.sample(cell, name, metric)))
            for name in (self.series if series is None else series)
        }
        covered = {name: own for name, own in covered.items() if own}
        sets = list(dict.fromkeys(covered.values()))
        common = frozenset(cells).intersection(*sets)
        candidates = [
            Comparison(
                [cell for cell in cells if cell in shared],
                [name for name, own in covered.items() if shared <= own],
            )
            for shared in dict.fromkeys([common, *sets, *(a & b for a, b in combinations(sets, 2))])
            if shared
        ]
        candidates.sort(key=lambda c: (-len(c.cells) * (len(c.series) - 1), -len(c.cells)))
        chosen, left = [], set(covered)
        for candidate in candidates:
            if left.intersection(candidate.series):
                chosen.append(candidate)
                left.difference_update(candidate.series)
        return chosen

    @cached_property
    def by_quality(self) -> dict[str, list[Cell]]:
        """Averages never mix data qualities."""
        ordered = sorted(self.cells, key=lambda cell: cell.rank()[2:])
        qualities = dict.fromkeys(cell.quality for cell in ordered)
        return {q: [cell for cell in self.cells if cell.quality == q] for q in qualities}

    @cached_property
    def scopes(self) -> dict[str, list[Comparison]]:
        """What is averaged, by name: each quality's families, and its Meta-World families alone."""
        scopes = {}
        for quality, cells in self.by_quality.items():
            scopes[f"{quality} data"] = self.comparisons(cells)
            ml1 = [cell for cell in cells if cell.in_metaworld]
            if 1 < len(ml1) < len(cells):
                scopes[f"Meta-World, {quality} data"] = self.comparisons(ml1)
        return {name: comparisons for name, comparisons in scopes.items() if comparisons}

    def _caveats(self) -> list[str]:
        notes = []
        for reward, runs in self.runs[self.runs["critic_reward"] != ""].groupby("critic_reward"):
            alongside = self.runs["series"][self.runs["family"].isin(runs["family"])]
            whose = "" if set(runs["series"]) == set(alongside) else f" of {span(runs['series'])}"
            notes.append(
                f"In {span(runs['family'])} the critic{whose} was trained on {reward} rewards. "
                "Contexts and reported returns are sparse."
            )
        tasks = self.runs.groupby([*CELL, "task_seed"])["tasks"].nunique()
        if uneven := span(tasks[tasks > 1].index.get_level_values("family")):
            notes.append(f"Not every run was scored on the same test tasks in: {uneven}.")
        if unscored := span(self.runs["family"][self.runs["score"].isna()]):
            notes.append(f"Results without a normalised score are in no average: {unscored}.")
        if huge := span(self.runs["series"][self.runs["score"] > 10]):
            notes.append(
                f"Scores above 10, where the expert's is 1, may not be normalised: {huge}."
            )
        seeds = {len(rows) for by_series in self._rows.values() for rows in by_series.values()}
        if 1 in seeds:
            notes.append("A result from one seed has no interval.")
        if seeds & {2, 3, 4}:
            notes.append("With fewer than five seeds, a bootstrap interval is too narrow.")
        return notes
