"""What a reader must know before comparing the figures of a report."""

from collections.abc import Collection

import pandas as pd

from omrl_core.report.results import Results
from omrl_core.report.series import CELL, groups, on_other_data
from omrl_core.report.wording import span

SEEN = "Test tasks are also training tasks in"


def caveats(results: Results, runs: pd.DataFrame, reasons: Collection[str]) -> list[str]:
    """`reasons` are the columns by which series of one algorithm are told apart."""
    notes = [str(note) for record in results.records for note in record.get("notes", [])]
    notes += results.warnings
    if reasons:
        notes.append(
            f"The results differ in {', '.join(sorted(reasons))}. They are kept apart, and square "
            "brackets after a name say which is which."
        )
    notes += [
        f"{algo} used more episodes in some test tasks than in others; tables give the most."
        for algo in sorted(set(runs["algo"][runs["episodes varies"]]))
    ]
    for (preset, data), own in on_other_data(runs).groupby(["preset", "data_preset"]):
        notes.append(
            f"Runs with preset={preset} trained on data of preset={data} in: {span(own['family'])}."
        )
    if named := span(runs["family"][runs["context"] == "shifted-closed-loop"]):
        notes.append(
            f"In {named}, a shifted-closed-loop context comes from a training task's own policy, "
            "run in the test task. A shifted context only repeats a training episode's actions."
        )
    for reward in sorted(set(runs["critic_reward"]) - {""}):
        own = runs[runs["critic_reward"] == reward]
        alongside = runs["series"][runs["family"].isin(own["family"])]
        whose = "" if set(own["series"]) == set(alongside) else f" of {span(own['series'])}"
        notes.append(
            f"In {span(own['family'])} the critic{whose} was trained on {reward} rewards. "
            "Contexts and reported returns are sparse."
        )
    alike = groups(runs, [*CELL, "task_seed", "split"])
    uneven = runs["tasks"].groupby(alike).transform("nunique") > 1
    for column, rows, note in (
        ("family", runs["seen"] > 0, SEEN),
        ("family", uneven, "Not every run was scored on the same test tasks in"),
        ("family", runs["score"].isna(), "Results without a normalised score are in no average"),
        (
            "series",
            runs["score"] > 10,
            "Scores above 10, where the expert's is 1, may not be normalised",
        ),
    ):
        if named := span(runs[column][rows]):
            notes.append(f"{note}: {named}.")
    if "each" in set(runs["data_seed"]):
        notes.append(
            "With data_seed=each, every seed has its own dataset, so intervals cover both."
        )
    if 1 in set(pd.Series(groups(runs, [*CELL, "series", "split"])).value_counts()):
        notes.append("A result from one seed has no interval.")
    return list(dict.fromkeys(notes))
