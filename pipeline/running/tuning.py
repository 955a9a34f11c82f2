"""Ranking a sweep's settings by their validation results."""

import csv
import json
import math
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any

from omrl_core.errors import OmrlError

from ..stages.work import write_rows

RANKING, WINNER = Path("data/results/sweep.csv"), Path("data/results/sweep.yaml")
Setting = dict[str, Any]  # its `values`, `trials` and `yaml`, and the jobs that follow if it wins
Row = dict[str, Any]


def choose(sweep: dict[str, Any]) -> list[Setting]:
    """Write the ranking, and return each learner's best setting."""
    rows, winners = [], []
    for learner, settings in sweep["learners"].items():
        results = [[_measured(trial) for trial in setting["trials"]] for setting in settings]
        merit = merits(results)
        order = sorted(range(len(settings)), key=lambda index: -merit[index])
        if merit[order[0]] == -math.inf:
            raise OmrlError(f"sweep: every setting of {learner} diverged. Try lower values.")
        for rank, index in enumerate(order, 1):
            values = settings[index]["values"]
            cells = {key: _cell(values[key]) if key in values else None for key in sweep["keys"]}
            rows += [{"rank": rank, "learner": learner, **cells, **row} for row in results[index]]
        winners.append(settings[order[0]])
    write_rows(RANKING, rows)
    WINNER.write_text(_pasteable(winners), encoding="utf-8")
    return winners


def merits(results: list[list[Row]]) -> list[float]:
    """Each setting's mean score, or -inf if any of its runs diverged.

    As in the report's headline, one of several datasets' scores counts only from -1 to 1.
    Returns of different datasets have no common scale, so where scores are lacking, a setting's
    place among the others on each dataset stands in for its score there.
    """
    whole = {i: rows for i, rows in enumerate(results) if None not in (r["return"] for r in rows)}
    scored = all(row["score"] is not None for rows in whole.values() for row in rows)
    means = {i: _means(rows, "score" if scored else "return") for i, rows in whole.items()}
    if scored and any(len(own) > 1 for own in means.values()):
        means = {i: {d: min(max(m, -1), 1) for d, m in own.items()} for i, own in means.items()}
    elif not scored:
        means = {
            i: {data: sum(o[data] < own[data] for o in means.values()) for data in own}
            for i, own in means.items()
        }
    return [fmean(means[i].values()) if i in means else -math.inf for i in range(len(results))]


def _means(rows: list[Row], measure: str) -> dict[tuple[str, str], float]:
    by_dataset = defaultdict(list)
    for row in rows:
        by_dataset[row["family"], row["quality"]].append(row[measure])
    return {dataset: fmean(values) for dataset, values in by_dataset.items()}


def _measured(trial: dict[str, Any]) -> Row:
    """One seed's means over the validation tasks."""
    row = {key: trial[key] for key in ("algo", "family", "quality", "seed")}
    path = Path(trial["results"], "scores.csv")
    tasks = list(csv.DictReader(path.read_text("utf-8").splitlines())) if path.exists() else []
    for measure in ("return", "score"):
        cells = [task[measure] for task in tasks]
        row[measure] = round(fmean(map(float, cells)), 6) if cells and all(cells) else None
    return row


def _cell(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _pasteable(winners: list[Setting]) -> str:
    """The winners' whole entries, under their sections of params.yaml."""
    sections: dict[str, list[str]] = defaultdict(list)
    for winner in winners:
        for section, lines in winner["yaml"].items():
            sections[section] += lines
    return "".join(
        f"{section}:\n" + "".join(f"  {line}\n" for line in lines)
        for section, lines in sections.items()
    )
