"""Stored results: a score file, the side files that lie beside it, and how the run was made."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from omrl_core.errors import OmrlError, check_format
from omrl_core.report import csv_files
from omrl_core.report.formats import KEY, RUN, SIDE_FILES, no_side, read_scores, read_side
from omrl_core.report.limits import MAX_NAME, is_name
from omrl_core.report.series import check_rows, with_budgets, without
from omrl_core.report.version import FORMAT

SCORES = "scores.csv"
RUN_RECORD = "details/run.json"
_SHORT = [*KEY, "data_seed", "episodes"]  # enough to tell the runs of one pipeline run apart


@dataclass(frozen=True)
class Results:
    scores: pd.DataFrame
    sides: dict[str, pd.DataFrame]  # by kind; each has all the columns that identify a run
    records: list[dict[str, Any]] = field(default_factory=list)  # commit, parameters and so on
    warnings: list[str] = field(default_factory=list)
    inputs: list[Path] = field(default_factory=list)

    @classmethod
    def of(cls, scores: pd.DataFrame, sides: dict[str, pd.DataFrame]) -> "Results":
        """Scores, with the rows of each side file that belong to one of their runs."""
        runs = with_budgets(scores)[RUN].drop_duplicates()
        return cls(scores, {kind: _of_runs(kind, side, runs) for kind, side in sides.items()})

    def save(self, folder: Path) -> None:
        """Write files that `load` reads back. Equal results give equal bytes."""
        order = [*without(RUN, "context_size"), "split", "task", "context_size"]
        implied = ["data_preset"] * self.scores["data_preset"].equals(self.scores["preset"])
        csv_files.write(self.scores.sort_values(order).drop(columns=implied), folder / SCORES)
        plain = not with_budgets(self.scores)[RUN].drop_duplicates().duplicated(_SHORT).any()
        for kind, layout in SIDE_FILES.items():
            index, side = (
                [*(_SHORT if plain else without(RUN, *implied)), *layout.index],
                self.sides[kind],
            )
            if len(side) or kind == "adaptation":
                side = side[[*index, *layout.values]].sort_values(index)
                csv_files.write(side, folder / layout.file)
        record = self.records[0] if len(self.records) == 1 else {"sources": self.records}
        content = {"format": FORMAT, "scores_checksum": checksum(self.scores), **record}
        (folder / RUN_RECORD).parent.mkdir(exist_ok=True)
        (folder / RUN_RECORD).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def checksum(scores: pd.DataFrame) -> str:
    """Of the results alone, so that renaming, sorting or saving from a spreadsheet keeps it."""
    values = np.nan_to_num(scores[["seed", "task", "return"]].to_numpy(float)).round(6) + 0.0
    return hashlib.sha256(values[np.lexsort(values.T)].astype("<f8").tobytes()).hexdigest()


def _of_runs(kind: str, side: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """The rows that match exactly one run in the columns that they state."""
    if side.empty:
        return side
    stated = RUN if (side["context"] != "").any() else _SHORT
    if side["episodes"].isna().all():
        stated = without(stated, "episodes")
        if not SIDE_FILES[kind].of_sets:  # it goes with the largest budget
            most = runs.groupby(stated, dropna=False)["episodes"].transform("max")
            runs = runs[runs["episodes"] == most]
    side = side.drop(columns=without(RUN, *stated))
    return side.merge(runs.drop_duplicates(stated, keep=False), on=stated)


def _beside(score_file: Path, name: str) -> Path | None:
    places = (score_file.parent / name, score_file.parent / Path(name).name)
    return next((path for path in places if path.is_file() and not path.samefile(score_file)), None)


def _load_one(path: Path) -> Results:
    scores, sides = read_scores(path), {kind: no_side(kind) for kind in SIDE_FILES}
    warnings, inputs, record = [], [path], {}
    # A file under another name was not written by the run that the record describes.
    if path.name == SCORES and (found := _beside(path, RUN_RECORD)):
        record = _read_record(found)
        inputs.append(found)
    if record.pop("scores_checksum", None) not in (None, checksum(scores)):
        warning = (
            f"{path} holds other scores than the run.json beside it describes, so neither that nor "
            "the side files were used. Keep further rows in a file of their own."
        )
        return Results(scores, sides, [], [warning], inputs)
    for kind, layout in SIDE_FILES.items():
        if found := _beside(path, layout.file):
            inputs.append(found)
            try:
                sides[kind] = read_side(kind, found)
            except csv_files.NoHeaderError:
                warnings.append(f"{found.name} lacks the columns of a side file and was not used.")
    records = record.get("sources", [record]) if record else []
    return replace(Results.of(scores, sides), records=records, warnings=warnings, inputs=inputs)


def _read_record(path: Path) -> dict[str, Any]:
    """What a run.json says. Another program's file of that name says nothing."""
    try:
        record = json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise OmrlError(f"{path} is not valid JSON ({error}). Repair or remove it.") from None
    if not isinstance(record, dict) or "format" not in record:
        return {}
    check_format(path, record.pop("format"), FORMAT)
    return record


def _labelled(results: Results, label: str) -> Results:
    if not is_name(label):
        raise OmrlError(f"{label[:60]!r} is no label. Use 1 to {MAX_NAME} printable characters.")

    def named(rows: pd.DataFrame) -> pd.DataFrame:
        own = [f"{csv_files.text(label)}, {old}".removesuffix(", ") for old in rows["label"]]
        return rows.assign(label=pd.array(own, dtype="str"))

    sides = {kind: named(side) for kind, side in results.sides.items()}
    return replace(results, scores=named(results.scores), sides=sides)


def load(score_files: Iterable[Path], labels: Sequence[str] = ()) -> Results:
    """Read and merge score files, each with its side files and, if any are given, its label."""
    parts = [_load_one(Path(path)) for path in score_files]
    if labels and len(labels) != len(parts):
        raise OmrlError(
            f"--label has {len(labels)} labels for {len(parts)} score files. Give one for each."
        )
    parts = list(map(_labelled, parts, labels)) or parts
    scores = pd.concat([part.scores for part in parts])
    sides = {kind: pd.concat([part.sides[kind] for part in parts]) for kind in SIDE_FILES}
    for column in KEY[:4]:  # `Mine` and `mine` are one name
        typed = sorted(scores[column].unique())
        spellings = {name.casefold(): name for name in typed}
        for frame in (scores, *sides.values()) if len(spellings) < len(typed) else ():
            frame[column] = frame[column].str.casefold().map(spellings).astype("str")
    check_rows(scores)
    return Results(
        scores,
        sides,
        [record for part in parts for record in part.records],
        [warning for part in parts for warning in part.warnings],
        [path for part in parts for path in part.inputs],
    )
