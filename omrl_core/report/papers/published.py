"""The figures of the GCC paper's Tables 5 to 11, as printed there.

Meta-World rows are normalised scores and the others are returns.
"""

import csv
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

GCC_PAPER = (
    "Correcting Data Distribution Mismatch in Offline Meta-Reinforcement Learning "
    "with Few-Shot Online Adaptation"
)
NOTE = (
    f"Published: mean ± 95% interval as printed in “{GCC_PAPER}” (anonymous submission). It ran "
    "on its own datasets and on Meta-World v2, so these figures are context, not a control."
)
ML1_AVERAGE = "ml1-average"


@dataclass(frozen=True)
class Published:
    value: float
    half_width: float | None = None


@cache
def _cells() -> dict[tuple[str, str, str], dict[int, Published]]:
    cells: dict[tuple[str, str, str], dict[int, Published]] = {}
    text = files("omrl_core.report.papers").joinpath("published.csv").read_text(encoding="utf-8")
    for row in csv.DictReader(text.splitlines()):
        by_table = cells.setdefault((row["family"], row["quality"], row["algo"]), {})
        by_table[int(row["table"])] = Published(float(row["mean"]), float(row["half_width"]))
    return cells


def published(family: str, quality: str, algo: str, table: int | None = None) -> Published | None:
    """The paper's figure. Where its tables disagree: that of `table`, or else of the earliest."""
    by_table = _cells().get((family, quality, algo))
    if not by_table:
        return None
    return by_table[table if table in by_table else min(by_table)]
