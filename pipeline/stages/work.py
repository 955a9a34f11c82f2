"""What a stage's `run` is given. It reads nothing else."""

import csv
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

NOTES = "notes.txt"  # shown to the user whenever the job is used
Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Work:
    spec: Mapping[str, Any]
    inputs: Mapping[str, Path]
    outs: Mapping[Any, Path]  # a folder to fill; a training has one per seed
    scratch: Path  # outlives a kill
    progress: Callable[[float], None]
    boards: Mapping[Any, Path]  # each seed's folder for TensorBoard

    @property
    def out(self) -> Path:
        return self.outs[None]


def write_rows(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """A CSV file, if there are any rows."""
    if rows:
        path.parent.mkdir(exist_ok=True)
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
