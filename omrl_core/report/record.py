"""A small copy of a run's results, from which its whole report can be made again."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from omrl_core.errors import OmrlError
from omrl_core.report import outputs
from omrl_core.report.build import summary
from omrl_core.report.embeddings import pictured
from omrl_core.report.formats import OF_LEARNERS, RUN, SIDE_FILES
from omrl_core.report.results import RUN_RECORD, SCORES, Results, checksum, load
from omrl_core.report.series import check_rows, groups, with_budgets, without
from omrl_core.report.study import Study

FILES = (SCORES, RUN_RECORD, *(layout.file for layout in SIDE_FILES.values()))
# Parameters that scores.csv has a column for, or that change no score.
_SHOWN = {"steps", "dense_critic", "episodes", "collector", "curves"}


def current(folder: Path, label: str | None) -> Results:
    """The results that the report stage left in a folder, if they are all of one run."""
    if not all((folder / name).is_file() for name in (SCORES, RUN_RECORD, outputs.MANIFEST)):
        raise OmrlError(f"There is no run in {folder}/ to record. Run `dvc repro` first.")
    # Git restores scores.csv and DVC the other files, so a checkout can leave some of each run.
    intact = outputs.intact(folder)
    if others := [name for name in FILES if (folder / name).exists() and name not in intact]:
        raise OmrlError(
            f"{folder / others[0]} is edited, or from another run than the files beside it. "
            "Run `dvc repro`, then record again."
        )
    return load([folder / SCORES], [] if label is None else [label])


def write(results: Results, folder: Path) -> None:
    """Keep every score, and of the side files only what a figure shows."""
    sides, study = dict(results.sides), Study(results)
    by_episode = sides["adaptation"].groupby([*RUN, "split", "episode"], dropna=False)
    means = by_episode[list(SIDE_FILES["adaptation"].values)].mean().round(4)
    sides["adaptation"] = means.reset_index().assign(task=None).astype({"task": "Int64"})
    sides["embeddings"] = pictured(sides["embeddings"], study)
    replace(results, sides=sides).save(folder)
    (folder / "table.md").write_text(summary(study), encoding="utf-8", newline="\n")


def joined(old: Results, new: Results) -> Results:
    """A record with further runs. They replace only runs that agree with them in every fact."""
    earlier, later = with_budgets(old.scores), with_budgets(new.scores)
    _check_settings(old, new, earlier, later)

    def both(rows: pd.DataFrame, runs: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
        return pd.concat([rows[~_among(runs, later, RUN)], added])

    sides = {kind: both(side, side, new.sides[kind]) for kind, side in old.sides.items()}
    for kind in OF_LEARNERS:  # two runs may list one training under different algorithms
        same = without(sides[kind].columns, "algo", "context", "episodes", "context_size")
        sides[kind] = sides[kind].drop_duplicates(same)
    records = [record for record in old.records if record not in new.records] + new.records
    scores = both(old.scores, earlier, new.scores)
    check_rows(scores)
    return Results(scores, sides, records)


def _among(rows: pd.DataFrame, others: pd.DataFrame, columns: list[str]) -> np.ndarray:
    code = groups(pd.concat([rows[columns], others[columns]]), columns)
    return np.isin(code[: len(rows)], code[len(rows) :])


def _check_settings(old: Results, new: Results, earlier: pd.DataFrame, later: pd.DataFrame) -> None:
    """Refuse to replace or pool runs whose parameters differ in what no column tells."""
    pooled = without(RUN, "seed", "data_seed", "context_size")
    met, meeting = earlier[_among(earlier, later, pooled)], later[_among(later, earlier, pooled)]
    for algo, rows in meeting.groupby("algo"):
        own = met[met["algo"] == algo]
        if checksum(own[_among(own, rows, RUN)]) == checksum(rows):
            continue  # the same results again
        ours = _settings(new.records[0], str(algo))
        for record in old.records:
            theirs = _settings(record, str(algo))
            if (key := f"algos.{algo}.rule") in ours and key not in theirs:
                continue  # it did not know this algorithm
            if differing := sorted(k for k in ours | theirs if ours.get(k) != theirs.get(k)):
                raise OmrlError(
                    f"The record holds {algo} with another {differing[0]}, which its tables could "
                    "not tell from this run. Keep both with --label, or give another NAME."
                )


def _settings(record: dict[str, Any], algo: str) -> dict[str, Any]:
    """The parameters that bear on an algorithm and are not at their default, by full key."""
    params = record.get("params", {})
    rule = params.get("algos", {}).get(algo) or {}
    parts = {name: params.get(name) for name in ("collect", "train", "evaluate", "sweep")}
    parts[f"algos.{algo}"], learner = rule, rule.get("learner")
    while (key := f"learners.{learner}") not in parts:
        parts[key] = params.get("learners", {}).get(learner) or {}
        learner = parts[key].get("base")
    found = {f"{part}.{k}": v for part, own in parts.items() for k, v in (own or {}).items()}
    found.pop("collect.preset", None)  # the column data_preset
    found["split_seed"] = params.get("split_seed")
    suite = params.get("suites", {}).get(record.get("suite")) or {}
    split = suite.get("split") if params.get("split") in (None, "default") else params["split"]
    found["split"] = None if split == "random" else split
    return {
        key: value
        for key, value in found.items()
        if value not in (None, "default") and key.rpartition(".")[2] not in _SHOWN
    }


def carry_over(old: Path, new: Path) -> None:
    """Copy to a new record whatever else the user kept in the one that it replaces."""
    own = {*FILES, "table.md"}

    def recorded(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if (Path(folder) / name).relative_to(old).as_posix() in own]

    shutil.copytree(old, new, symlinks=True, ignore=recorded, dirs_exist_ok=True)
