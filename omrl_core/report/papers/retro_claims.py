"""RETRO's claims as differences between two algorithms, seed by seed."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from omrl_core.report import statistics
from omrl_core.report.papers.retro_tables import BASELINES
from omrl_core.report.statistics import Estimate
from omrl_core.report.study import Cell, Study
from omrl_core.report.table import Table, Value
from omrl_core.report.training import by_learner
from omrl_core.report.wording import counted

RIVALS = {
    "retro": (*BASELINES, "retro-3", "retro-4", "retro-8", "classifier-half-lr", "blind"),
    "retro-focal": ("focal",),
    "retro-unicorn": ("unicorn",),
}
ALIKE = [
    "preset",
    "task_seed",
    "protocol",
    "collector",
    "data_preset",
    "data_seed",
    "seed",
]  # in two runs that are paired
TITLES = ["Algorithm", "Rival", "Family", "Seeds", "Gain in return", "Gain, % of rival's"]
TITLES += ["Probability of improvement", "Training time saved, %"]
PAIRED = (
    "Runs with one seed share their evaluation's random draws, so gains and savings are paired by "
    "seed. No interval is corrected for the number of rows. The probability of improvement is the "
    "chance that a run of the algorithm beats a run of its rival. A mean weighs families equally. "
    "There is no percentage where the rival's runs lie on both sides of zero."
)


def tables(study: Study) -> Iterator[Table]:
    if any(study.algo[name] in RIVALS for name in study.series):
        gains, blind = Gains(study), dict.fromkeys(("retro", *BASELINES), ("blind",))
        yield gains.table("retro-claims", "RETRO against each rival", RIVALS)
        yield gains.table("retro-over-blind", "Each encoder against blind", blind)
    yield _shifts(study)


class Gains:
    """A pair is a frame with a row per seed, and two series' values as its columns."""

    def __init__(self, study: Study) -> None:
        self.study, costs = study, by_learner(study, "costs")[0]
        self.returns = {cell: _by_seed(cell.select(study.runs), "return") for cell in study.cells}
        self.seconds = {
            cell: _by_seed(own, "seconds")
            for cell in study.cells
            if (own := cell.select(costs))["device"].nunique() == 1
        }

    def table(self, name: str, title: str, rivals: Mapping[str, Sequence[str]]) -> Table:
        rows = [
            [ours, theirs, *row]
            for algo, others in rivals.items()
            for ours in self.study.series_of([algo])
            for theirs in self.study.series_of(others)
            for row in self.rows(ours, theirs)
        ]
        return Table(name, title, TITLES, rows, [PAIRED])

    def rows(self, ours: str, theirs: str) -> Iterator[list[Value]]:
        """One for each family, then their mean."""
        returns, seconds = _pairs(self.returns, ours, theirs), _pairs(self.seconds, ours, theirs)

        def row(label: str, cells: Sequence[Cell], gain: Estimate | None) -> list[Value]:
            own = [returns[cell] for cell in cells]
            chance = statistics.improvement(
                *([p[s].to_numpy() for p in own] for s in (ours, theirs))
            )
            timed = [seconds[cell] for cell in cells if cell in seconds]
            saved = _percent(timed, -1) if len(timed) == len(cells) else None
            return [label, min(map(len, own)), gain, _percent(own, 1), chance, saved]

        for cell, pair in returns.items():
            yield row(self.study.title(cell), [cell], statistics.paired(*pair.to_numpy().T))
        for quality, cells in self.study.by_quality.items():
            if len(shared := [cell for cell in cells if cell in returns]) > 1:
                yield row(f"Mean of {counted(len(shared))} ({quality})", shared, None)


def _by_seed(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    rows = rows.astype({"data_seed": "str"})
    return rows.groupby([*ALIKE, "series"])[column].mean().unstack().astype(float)


def _pairs(by_cell: dict[Cell, pd.DataFrame], *series: str) -> dict[Cell, pd.DataFrame]:
    """Where both series ran, the seeds that both have."""
    pairs = {cell: own.reindex(columns=list(series)).dropna() for cell, own in by_cell.items()}
    return {cell: pair for cell, pair in pairs.items() if len(pair)}


def _percent(pairs: Sequence[pd.DataFrame], sign: int) -> Estimate | None:
    """The difference as a share of the rival's mean, over the seeds that every family has."""
    seeds = (pair.groupby("seed").mean() for pair in pairs)  # families may differ in all else
    by_seed = pd.concat(seeds, axis=1, join="inner").to_numpy()
    ours, theirs = by_seed[:, ::2], by_seed[:, 1::2]
    clear_of_zero = ((theirs > 0).all(0) | (theirs < 0).all(0)).all()
    if not (len(by_seed) and clear_of_zero):
        return None
    share = statistics.relative(ours, theirs)
    ends = sorted(100 * sign * end for end in (share.low, share.high) if end is not None)
    return Estimate(100 * sign * share.value, *ends)


def _shifts(study: Study) -> Table:
    shifts, learners = by_learner(study, "shift")
    runs = shifts.groupby(["family", "quality", "series", "seed"])["shift"].mean()
    means: dict = {
        key: statistics.mean([1000 * own.to_numpy()]) for key, own in runs.groupby(level=[0, 1, 2])
    }
    rows: list[list[Value]] = [
        [study.title(cell), *(means.get((*cell, name)) for name in learners)]
        for cell in study.cells
        if sum((*cell, name) in means for name in learners) > 1
    ]
    note = (
        "The distance, in thousandths, that one encoder update moves the embeddings of fixed "
        "contexts, averaged over training. Each objective has its own scale."
    )
    return Table("retro-mean-shift", "Representation shift", ["Family", *learners], rows, [note])
