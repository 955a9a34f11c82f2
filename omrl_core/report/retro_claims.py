"""RETRO's claims as differences between two algorithms, seed by seed."""

from collections.abc import Iterator

import pandas as pd

from omrl_core.report import statistics
from omrl_core.report.retro_tables import by_learner
from omrl_core.report.statistics import Estimate
from omrl_core.report.study import Cell, Study
from omrl_core.report.table import Table, Value

RIVALS = {
    "retro": (
        *("classifier", "focal", "unicorn", "csro", "corro"),
        *("retro-3", "retro-4", "retro-8", "classifier-half-lr", "blind"),
    ),
    "retro-focal": ("focal",),
    "retro-unicorn": ("unicorn",),
}
PAIRED = (
    "Runs with one seed share their evaluation's random draws, so gains and savings are paired by "
    "seed, with 95% Student's t intervals. No interval is corrected for the number of rows. "
    "The probability of improvement is the chance that a run of the algorithm beats a run of its "
    "rival, with a 95% bootstrap interval."
)


def tables(study: Study) -> Iterator[Table]:
    costs, _ = by_learner(study, "costs")
    rows: list[list[Value]] = []
    for algo, rivals in RIVALS.items():
        for ours in study.series_of([algo]):
            for theirs in study.series_of(rivals):
                found = (_row(study, costs, cell, ours, theirs) for cell in study.cells)
                rows += filter(None, found)
    titles = ["Algorithm", "Rival", "Family", "Seeds", "Gain in return", "Gain, % of rival's"]
    titles += ["Probability of improvement", "Training time saved, %"]
    yield Table("retro-claims", "RETRO against each rival", titles, rows, [PAIRED])
    yield _shifts(study)


def _pair(rows: pd.DataFrame, column: str, ours: str, theirs: str) -> pd.DataFrame:
    """Two series' values, for the seeds that both have."""
    by_seed = rows.pivot_table(column, "seed", "series")
    return by_seed.reindex(columns=[ours, theirs]).dropna().astype(float)


def _percent(pair: pd.DataFrame, sign: int) -> Estimate | None:
    ours, theirs = pair.to_numpy().T
    if pair.empty or not theirs.mean():
        return None
    return statistics.paired(100 * sign * (ours - theirs) / abs(theirs.mean()))


def _row(study: Study, costs: pd.DataFrame, cell: Cell, ours: str, theirs: str) -> list[Value]:
    returns = _pair(cell.select(study.runs), "return", ours, theirs)
    if returns.empty:
        return []
    x, y = returns.to_numpy().T
    times = cell.select(costs)
    comparable = times["device"].nunique() == 1
    saved = _percent(_pair(times, "seconds", ours, theirs), -1) if comparable else None
    gains = statistics.paired(x - y), _percent(returns, 1), statistics.improvement([x], [y])
    return [ours, theirs, str(cell), len(x), *gains, saved]


def _shifts(study: Study) -> Table:
    shifts, learners = by_learner(study, "shift")
    runs = shifts.groupby(["family", "quality", "series", "seed"])["shift"].mean()
    means: dict = {
        key: statistics.mean([1000 * own.to_numpy()]) for key, own in runs.groupby(level=[0, 1, 2])
    }
    rows: list[list[Value]] = [
        [str(cell), *(means.get((*cell, name)) for name in learners)]
        for cell in study.cells
        if sum((*cell, name) in means for name in learners) > 1
    ]
    note = (
        "The distance, in thousandths, that one encoder update moves the embeddings of fixed "
        "contexts, averaged over training. Each objective has its own scale."
    )
    return Table("retro-mean-shift", "Representation shift", ["Family", *learners], rows, [note])
