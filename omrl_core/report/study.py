"""Results arranged for tables and figures: one value per training seed, by family and series."""

import re
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from omrl_core import names
from omrl_core.envs.metaworld_names import GOALS
from omrl_core.report import algorithms, limits, statistics
from omrl_core.report.caveats import caveats
from omrl_core.report.formats import METRICS, RUN, SETS, SIDE_FILES
from omrl_core.report.options import Options
from omrl_core.report.results import Results
from omrl_core.report.series import CELL, groups, tags, with_budgets, with_conditions
from omrl_core.report.statistics import Array, Estimate
from omrl_core.report.wording import span

POOLED = ("ml10", "ml45")  # their tasks come from many families, whose returns do not compare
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


def _runs(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each run and set of tasks, with its means. One that lacks a task has none."""
    scores = with_budgets(scores).sort_values("task")
    code = groups(scores, [*RUN, "split"])
    by_run = scores.groupby(code)
    runs = scores.iloc[np.unique(code, return_index=True)[1]].reset_index(drop=True)
    runs[METRICS] = by_run[METRICS].mean(skipna=False)
    tasks = scores["task"].to_numpy(int)
    runs["tasks"] = [tuple(tasks[rows].tolist()) for _, rows in sorted(by_run.indices.items())]
    runs["seen"] = by_run["seen"].max()
    return runs.sort_values([*RUN, "split"], ignore_index=True)


class Study:
    """The results on one set of tasks: the test set, or else the first that there is."""

    def __init__(self, results: Results, options: Options | None = None):
        self.results, self.options = results, options or Options()
        scores, order = results.scores, self.options.algos
        places = {
            a: order.index(s) for a in set(scores["algo"]) if (s := limits.spelling(a)) in order
        }
        stored = _runs(scores[scores["algo"].isin(places)] if places else scores)
        runs = with_conditions(stored.assign(row=stored.index))
        runs["tag"], self.reasons = tags(runs)
        pairs = list(zip(runs["algo"], runs["tag"], strict=True))
        runs["series"] = pd.array([self.options.name(a) + tag for a, tag in pairs], dtype="str")
        # A series is known by its display name, which is its algorithm's and then its tag.
        self.algo = {self.options.name(algo) + tag: algo for algo, tag in pairs}
        self.tag = {self.options.name(algo) + tag: tag for algo, tag in pairs}
        labels = scores["label"].unique().tolist()  # in the order of their files
        first = dict(zip(runs["series"], map(labels.index, runs["label"]), strict=True))
        self.every_series = sorted(
            self.algo,
            key=lambda s: (
                places.get(self.algo[s]) if places else algorithms.rank(self.algo[s]),
                first[s],
                re.sub(r"\d+", lambda number: number[0].zfill(20), s),
            ),
        )
        pooled = pd.Series(groups(runs, [*CELL, "series", "split"]))
        seeds = max(pooled.value_counts(), default=0)
        limits.check(len(self.algo), len(set(groups(runs, CELL))), seeds, len(scores))
        for metric in METRICS:  # never the mean of just some seeds
            runs[metric] = runs[metric].mask(runs[metric].isna().groupby(pooled).transform("any"))
        self._identities = stored[RUN].iloc[runs["row"]].assign(series=runs["series"].array)
        self._sides: dict[str, pd.DataFrame] = {}
        self.every_run = runs
        self.splits = [split for split in SETS if split in set(runs["split"])] or ["test"]
        self._select(runs, self.splits[0])

    def _select(self, runs: pd.DataFrame, split: str) -> None:
        self.split, self.runs = split, runs[runs["split"] == split]
        self._columns = {str(name): own.to_numpy(object) for name, own in self.runs.items()}
        self._rows: dict[Cell, dict[str, list[int]]] = {}
        columns = zip(*(self._columns[name] for name in (*CELL, "series")), strict=True)
        for row, (family, quality, name) in enumerate(columns):
            self._rows.setdefault(Cell(family, quality), {}).setdefault(name, []).append(row)
        self.cells = sorted(self._rows, key=Cell.rank)
        present = set(self._columns["series"])
        self.series = [name for name in self.every_series if name in present]
        self._estimates: dict[tuple[Cell, str, str], Estimate | None] = {}

    def part(self, runs: pd.DataFrame, split: str) -> "Study":
        """Some of `every_run`, under the same names."""
        part = copy(self)
        for cached in ("by_quality", "scopes", "sets"):
            vars(part).pop(cached, None)
        part._select(runs, split)
        return part

    @cached_property
    def sets(self) -> dict[str, "Study"]:
        """A study of each set of tasks."""
        return {s: self if s == self.split else self.part(self.every_run, s) for s in self.splits}

    @cached_property
    def notes(self) -> list[str]:
        return caveats(self.results, self.every_run, self.reasons)

    def title(self, cell: Cell) -> str:
        return str(cell._replace(family=self.options.name(cell.family)))

    def heading(self, cells: Sequence[Cell], label: str) -> str:
        """The title of a lone family, or else the label of a sheet of several."""
        return self.title(cells[0]) if label == str(cells[0]) else label

    def training_tag(self, series: str) -> str:
        """A series' tag without what is decided after training."""
        parts = self.tag[series].removeprefix(" [").removesuffix("]").split(", ")
        kept = [p for p in parts if p and not re.match("(episodes|context|context_size)=", p)]
        return f" [{', '.join(kept)}]" if kept else ""

    @property
    def as_published(self) -> bool:
        """Whether the test tasks span the family's whole range, as those of the papers do."""
        return self.split == "test" and not any(split.startswith("ood") for split in self.splits)

    def seen(self) -> bool:
        """Whether some tasks of this set are also training tasks."""
        return any(self._columns["seen"])

    def values(self, column: str, cells: Iterable[Cell], series: Iterable[str]) -> list:
        """A column of `runs`, for these families and series."""
        series = list(series)
        rows = [row for cell in cells for name in series for row in self._of(cell).get(name, [])]
        return list(self._columns[column][rows])

    def _of(self, cell: Cell) -> dict[str, list[int]]:
        return self._rows.get(cell, {})

    def sample(self, cell: Cell, series: str, metric: str = "score") -> Array:
        """Each seed's mean over the test tasks. Empty where the result is missing."""
        sample = np.array(self.values(metric, [cell], [series]), float)
        return sample[~np.isnan(sample)]

    def samples(self, cells: Iterable[Cell], series: str, metric: str = "score") -> list[Array]:
        return [self.sample(cell, series, metric) for cell in cells]

    def estimate(self, cell: Cell, series: str, metric: str) -> Estimate | None:
        key = cell, series, metric
        if key not in self._estimates:
            self._estimates[key] = self.average([cell], series, metric)
        return self._estimates[key]

    def average(self, cells: Sequence[Cell], series: str, metric: str = "score") -> Estimate | None:
        """The mean over families, if all have results. Several families' scores are capped."""
        samples = self.samples(cells, series, metric)
        if not all(map(len, samples)):
            return None
        if metric == "success":
            scored = [sum(map(len, self.values("tasks", [cell], [series]))) for cell in cells]
            return statistics.rate(samples, scored)
        return statistics.headline(samples) if metric == "score" else statistics.mean(samples)

    def series_in(self, cell: Cell) -> list[str]:
        return [name for name in self.series if name in self._of(cell)]

    def series_of(self, algos: Iterable[str], guests: bool = False) -> list[str]:
        """The series of these algorithms in their order, then those that are in neither paper."""
        chosen = [name for algo in algos for name in self.series if self.algo[name] == algo]
        others = [name for name in self.series if guests and algorithms.is_guest(self.algo[name])]
        return list(dict.fromkeys(chosen + others))

    def is_control(self, series: str) -> bool:
        return self.algo[series] in algorithms.CONTROLS

    def metric(self, cell: Cell) -> str:
        """What the papers show: success in ML10 and ML45, the score in ML1, or else the return."""
        order = ["score", "return"] if cell.in_metaworld else ["return", "score"]
        order = ["success", "score", "return"] if cell.family in POOLED else order
        return max(order, key=lambda m: sum(len(self.sample(cell, s, m)) for s in self._of(cell)))

    def seeds(self, cells: Iterable[Cell], series: str) -> str:
        return span(len(self._rows[cell][series]) for cell in cells if series in self._of(cell))

    def side(self, kind: str) -> pd.DataFrame:
        """A side file's rows, with their series."""
        if kind not in self._sides:
            rows = self.results.sides[kind].assign(series="")
            if len(rows):
                rows = rows.drop(columns="series").merge(self._identities.drop_duplicates(), on=RUN)
            self._sides[kind] = rows
        rows = self._sides[kind]
        rows = rows[rows["series"].isin(self.series)]
        return rows[rows["split"] == self.split] if SIDE_FILES[kind].of_sets else rows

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
