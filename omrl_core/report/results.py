"""Stored results: a score file, the side files that lie beside it, and how the run was made."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from omrl_core.errors import OmrlError, check_format
from omrl_core.report import csv_files
from omrl_core.report.formats import DETAILS, FORMAT, KEY, SIDE_FILES, read_scores, read_side
from omrl_core.report.series import RUN, check_rows, with_budgets

SCORES = "scores.csv"
RUN_RECORD = "details/run.json"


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
        runs = with_budgets(scores)[0][RUN].drop_duplicates()
        return cls(scores, {kind: _of_runs(side, runs) for kind, side in sides.items()})

    def save(self, folder: Path) -> None:
        """Write files that `load` reads back. Equal results give equal bytes."""
        csv_files.write(self.scores.sort_values([*RUN, "task"]), folder / SCORES)
        plain = not with_budgets(self.scores)[0][RUN].drop_duplicates().duplicated(KEY).any()
        for kind, layout in SIDE_FILES.items():
            index = [*(KEY if plain else RUN), *layout.index]
            side = self.sides[kind].sort_values(index)[[*index, *layout.values]]
            if len(side) or kind == "adaptation":
                csv_files.write(side, folder / layout.file)
        record = self.records[0] if len(self.records) == 1 else {"sources": self.records}
        content = json.dumps({"format": FORMAT, **record}, indent=2)
        (folder / RUN_RECORD).parent.mkdir(exist_ok=True)
        (folder / RUN_RECORD).write_text(content + "\n", encoding="utf-8")


def _of_runs(side: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    if (side["context"] != "").any():
        return side.merge(runs, on=RUN)
    return side.drop(columns=DETAILS).merge(runs.drop_duplicates(KEY, keep=False), on=KEY)


def _beside(score_file: Path, name: str) -> list[Path]:
    places = (score_file.parent / name, score_file.parent / Path(name).name)
    return [path for path in places if path.is_file() and not path.samefile(score_file)][:1]


def _load_one(path: Path) -> Results:
    scores, sides, warnings, inputs = read_scores([path]), {}, [], [path]
    for kind, layout in SIDE_FILES.items():
        found = _beside(path, layout.file)
        try:
            sides[kind] = read_side(kind, found)
        except csv_files.NoHeaderError:
            sides[kind] = read_side(kind, [])
            warnings.append(f"{found[0].name} lacks the columns of a side file and was not used.")
        inputs += found
    # A file under another name was not written by the run that the record describes.
    found = _beside(path, RUN_RECORD) if path.name == SCORES else []
    records = read_records(found[0]) if found else []
    results = Results.of(scores, sides)
    return replace(results, records=records, warnings=warnings, inputs=inputs + found)


def read_records(path: Path) -> list[dict[str, Any]]:
    """The runs that a run.json describes. Another program's file of that name describes none."""
    try:
        record = json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise OmrlError(f"{path} is not valid JSON ({error}). Repair or remove it.") from None
    if not isinstance(record, dict) or "format" not in record:
        return []
    check_format(path, record.pop("format"), FORMAT)
    return record.get("sources", [record])


def load(score_files: Iterable[Path]) -> Results:
    """Read and merge score files, each with its side files."""
    parts = [_load_one(Path(path)) for path in score_files]
    scores = pd.concat([part.scores for part in parts])
    sides = {kind: pd.concat([part.sides[kind] for part in parts]) for kind in SIDE_FILES}
    for column in KEY[:4]:  # `Mine` and `mine` are one name
        spellings = {name.casefold(): name for name in sorted(scores[column].unique())}
        for frame in (scores, *sides.values()):
            frame[column] = frame[column].str.casefold().map(spellings).astype("str")
    check_rows(scores)
    return Results(
        scores,
        sides,
        [record for part in parts for record in part.records],
        [warning for part in parts for warning in part.warnings],
        [path for part in parts for path in part.inputs],
    )
