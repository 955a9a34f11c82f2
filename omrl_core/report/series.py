"""Which rows may be averaged. A series is an algorithm under one set of conditions."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from omrl_core.errors import OmrlError
from omrl_core.report.formats import DETAILS, KEY, METRICS, RUN

CELL = ["family", "quality"]
SPENT = ["episodes", "context_size"]  # these differ between tasks where episodes or rules end early
CHANCE = 0.2  # where episodes end early, one collection may be this much smaller than another


def without(columns: Iterable[str], *dropped: str) -> list[str]:
    return [column for column in columns if column not in dropped]


def groups(rows: pd.DataFrame, columns: Iterable[str]) -> np.ndarray:
    """A number for each row, which rows that agree in these columns share."""
    code = np.zeros(len(rows), np.int64)
    for column in columns:
        own, values = rows[column].array.factorize(use_na_sentinel=False)
        if len(values) > 1:
            code = pd.factorize(code * len(values) + own)[0]
    return code


def _differs(rows: pd.DataFrame, column: str, within: Iterable[str]) -> bool:
    return bool(len(rows)) and groups(rows, [*within, column]).max() > groups(rows, within).max()


def on_other_data(runs: pd.DataFrame) -> pd.DataFrame:
    """The runs that trained with one preset on the data of another."""
    return runs[(runs["data_preset"] != runs["preset"]) & (runs["data_preset"] != "unstated")]


def with_budgets(scores: pd.DataFrame) -> pd.DataFrame:
    """Where a run spent more in some tasks than in others, each of its rows gives the most.

    The further columns `episodes varies` and `context_size varies` mark those rows.
    """
    for place, column in enumerate(SPENT):
        run = groups(scores, without(RUN, *SPENT[place:]))
        repeated = scores[["split", "task"]].assign(run=run).duplicated()
        spent = scores[column].groupby(run)
        varies = (spent.transform("nunique") > 1) & ~repeated.groupby(run).transform("any")
        most = scores[column].mask(varies, spent.transform("max"))
        scores = scores.assign(**{column: most, f"{column} varies": varies})
    return scores


def with_conditions(runs: pd.DataFrame) -> pd.DataFrame:
    """The runs, with the values by which seeds are pooled in `data_seed`, `transitions` and SPENT.

    Seed k on dataset k is the condition `each`. Such a run may also be one of a fixed dataset's
    seeds, and is then listed for both.
    """
    seed, data = runs["seed"], runs["data_seed"]
    alike = groups(runs, without(RUN, "seed", "data_seed", "transitions", *SPENT))
    fixed = (seed != data).groupby([alike, data.to_numpy(int)]).transform("any")
    own = ~fixed & (data > 0)
    # A lone seed 0 goes with the other algorithms of its family.
    each = own.groupby(alike).transform("any") | (
        ~fixed & own.groupby(groups(runs, CELL)).transform("any")
    )
    each = (each & (seed == data)).astype(bool)
    parts = [runs[fixed | ~each].astype({"data_seed": "str"}), runs[each].assign(data_seed="each")]
    runs = pd.concat(parts, ignore_index=True)
    runs["transitions"] = _pooled_sizes(runs)
    for place, column in enumerate(SPENT):
        pooled = groups(runs, without(RUN, "seed", *SPENT[place:]))
        varies = runs[f"{column} varies"].groupby(pooled).transform("any")
        if column == "context_size":  # what an agent collects differs by chance from seed to seed
            repeated = runs[["split", "seed"]].assign(pooled=pooled).duplicated()
            varies |= runs["context"] != "offline"
            varies &= ~repeated.groupby(pooled).transform("any")
        runs[column] = runs[column].mask(varies, runs[column].groupby(pooled).transform("max"))
    return runs


def _pooled_sizes(runs: pd.DataFrame) -> pd.Series:
    """`transitions`, with the most for seeds whose own datasets differ in size only by chance."""
    pooled, size = groups(runs, without(RUN, "seed", "transitions", *SPENT)), runs["transitions"]
    most = size.groupby(pooled).transform("max")
    chance = (runs["data_seed"] == "each") & (size >= (1 - CHANCE) * most).fillna(False)
    sizes_of_seed = size.where(chance).groupby([pooled, runs["seed"]]).transform("nunique")
    return size.mask(chance & (sizes_of_seed.groupby(pooled).transform("max") == 1), most)


def tags(runs: pd.DataFrame) -> tuple[list[str], set[str]]:
    """What follows the algorithm in each run's series, such as ` [preset=paper]`, and why."""
    # These change what is measured, so they are named even where only two algorithms differ.
    everywhere = [column for column in ("preset", "task_seed") if _differs(runs, column, [])]
    stated = ("protocol", "collector", "data_seed")
    everywhere += [c for c in stated if _differs(runs[runs[c] != ""], c, CELL)]
    if _differs(runs[runs["data_preset"] != "unstated"], "data_preset", [*CELL, "preset"]):
        everywhere.append("data_preset")
    candidates = [column for column in DETAILS if _differs(runs, column, ["algo"])]
    found, reasons = [""] * len(runs), set(everywhere)
    for rows in runs.groupby("algo").indices.values() if everywhere or candidates else ():
        own, columns = runs.iloc[rows], list(everywhere)
        for column in candidates:
            # Budgets rightly differ between families. A context source never does.
            if _differs(own, column, columns if column in ("label", "context") else CELL + columns):
                columns.append(column)
        reasons.update(columns)
        for row, (_, *values) in zip(map(int, rows), own[columns].itertuples(), strict=True):
            found[row] = f" [{', '.join(map(_tag, columns, values))}]" if columns else ""
    return found, reasons - {"label"}


def _tag(column: str, value: object) -> str:
    if value is pd.NA or value == "":
        return "no label" if column == "label" else f"{column}=unstated"
    return str(value) if column == "label" else f"{column}={value}"


def check_rows(scores: pd.DataFrame) -> None:
    """Refuse rows that would count twice, or be left out of a mean unnoticed."""
    task = ["split", "task"]
    # A copy that lacks the optional columns is still a copy.
    bare = (scores["protocol"] == "") & scores["train_steps"].isna() & scores["transitions"].isna()
    stated = [*KEY, "label", "data_seed", "context", "episodes"]
    for columns, suspects in (([*RUN, *task], True), ([*stated, *task], bare.to_numpy())):
        alike = groups(scores, columns)
        twins = alike[pd.Index(alike).duplicated(keep=False) & suspects]
        if len(twins):
            rows = scores[alike == twins[0]]
            which = ", ".join(f"{c} {rows[c].iloc[0]}" for c in ("family", "algo", "seed", "task"))
            raise OmrlError(
                f"Duplicate rows: {rows.index[0]} and {rows.index[1]} both give {which}. Remove "
                "one, give it another seed or algorithm name, or name each file with --label."
            )
    pooled = groups(scores, [*without(RUN, "seed", "context_size"), "split", "task_family"])
    for metric in METRICS:
        gaps = scores[metric].isna() & (scores[metric].groupby(pooled).transform("count") > 0)
        if gaps.any():
            raise OmrlError(
                f"{gaps.idxmax()}: {metric} is empty, but other rows of this family and algorithm "
                "have one. Fill it in, or remove the row."
            )
