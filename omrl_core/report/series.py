"""Which rows may be averaged. A series is an algorithm under one set of conditions."""

import pandas as pd

from omrl_core.errors import OmrlError
from omrl_core.report.formats import DETAILS, KEY, METRICS

CELL = ["family", "quality"]
RUN = [*KEY, *DETAILS]
MAX_SERIES = 200
MAX_CELLS = 500
MAX_SEEDS = 200


def with_budgets(scores: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Where a rule stops early in some tasks, `episodes` becomes the most that it used."""
    run = [column for column in RUN if column != "episodes"]
    by_run = scores.groupby(run, dropna=False)
    one_row_a_task = by_run["task"].transform("nunique") == by_run["task"].transform("size")
    marked = scores.assign(varies=one_row_a_task & (by_run["episodes"].transform("nunique") > 1))
    by_cell = marked.groupby([column for column in run if column != "seed"], dropna=False)
    varies = by_cell["varies"].transform("any")
    notes = [
        f"{algo} used more episodes in some test tasks than in others; tables give the most."
        for algo in sorted(set(scores["algo"][varies]))
    ]
    episodes = scores["episodes"].mask(varies, by_cell["episodes"].transform("max"))
    return scores.assign(episodes=episodes), notes


def labelled(runs: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The runs with a `series` column, such as `gcc` or `gcc [preset=paper]`, and the reasons."""
    # These change what is measured, so they are named even where only two algorithms differ.
    everywhere = [column for column in ("preset", "task_seed") if runs[column].nunique() > 1]
    if (runs[runs["protocol"] != ""].groupby(CELL)["protocol"].nunique() > 1).any():
        everywhere.append("protocol")
    series, reasons = {}, set(everywhere)
    for algo, own in runs.groupby("algo"):
        columns = list(everywhere)
        for column in DETAILS:
            # Budgets rightly differ between families. A context source never does.
            within = columns if column == "context" else CELL + columns
            if own.groupby(["algo", *within], dropna=False)[column].nunique(dropna=False).max() > 1:
                columns.append(column)
        reasons.update(columns)
        for row, *values in own[columns].itertuples():
            series[row] = f"{algo} [{', '.join(map(_tag, columns, values))}]" if columns else algo
    runs = runs.assign(series=pd.Series(series, runs.index, dtype="str"))
    _check_sizes(runs)
    note = (
        f"The results differ in {', '.join(sorted(reasons))}. They are kept apart, and square "
        "brackets after a name say which is which."
    )
    return runs, [note] if reasons else []


def _tag(column: str, value: object) -> str:
    return f"{column}={'unstated' if value is pd.NA or value == '' else value}"


def _check_sizes(runs: pd.DataFrame) -> None:
    for what, count, limit in (
        ("algorithms and variants", runs["series"].nunique(), MAX_SERIES),
        ("pairs of family and quality", len(runs.groupby(CELL)), MAX_CELLS),
        (
            "seeds of one algorithm",
            max(runs.groupby([*CELL, "series"]).size(), default=0),
            MAX_SEEDS,
        ),
    ):
        if count > limit:
            raise OmrlError(f"The scores hold {count} {what}; a report takes {limit}. Split them.")


def check_rows(scores: pd.DataFrame) -> None:
    """Refuse rows that would count twice, or be left out of a mean unnoticed."""
    identity = [*RUN, "task"]
    # A copy that lacks the optional columns is still a copy.
    bare = (scores["protocol"] == "") & scores["train_steps"].isna() & scores["transitions"].isna()
    for columns, suspects in ((identity, True), ([*KEY, *DETAILS[:2], "task"], bare)):
        groups = scores.groupby(columns, dropna=False).ngroup()
        twins = groups[groups.duplicated(keep=False) & suspects]
        if len(twins):
            rows = scores[groups == twins.iloc[0]]
            which = ", ".join(f"{c} {rows[c].iloc[0]}" for c in ("family", "algo", "seed", "task"))
            raise OmrlError(
                f"Duplicate rows: {rows.index[0]} and {rows.index[1]} both give {which}. "
                "Remove one, or give it another seed or algorithm name."
            )
    cells = scores.groupby([column for column in RUN if column != "seed"], dropna=False)
    for metric in METRICS:
        gaps = scores[metric].isna() & (cells[metric].transform("count") > 0)
        if gaps.any():
            raise OmrlError(
                f"{gaps.idxmax()}: {metric} is empty, but other rows of this family and algorithm "
                "have one. Fill it in, or remove the row."
            )
