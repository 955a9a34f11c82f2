"""A few numbers and two small tables, for experiment trackers such as DVC."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from omrl_core.report import csv_files, statistics
from omrl_core.report.canvas import MOST_PANELS
from omrl_core.report.curves import Curves
from omrl_core.report.study import Cell, Study, counted

MOST_RETURNS = 3


def metrics(study: Study) -> dict[str, Any]:
    """`score.<quality>.<algo>` is a mean over the `families.<quality>` that all of them share."""
    found: dict[str, Any] = {"score": {}, "return": {}, "families": {}}
    for quality, cells in study.by_quality.items():
        for place, shared in enumerate(study.comparisons(cells)):
            group = f"{quality}-subset-{place}" if place else quality
            found["families"][group] = len(shared.cells)
            found["score"][group] = {
                name: round(statistics.mean(study.samples(shared.cells, name)).value, 4)
                for name in shared.series
            }
    # Returns cannot be averaged, so they are given for a lone family and for those with no score.
    unscored = [c for c in study.cells if not any(len(study.sample(c, s)) for s in study.series)]
    for cell in study.cells if len(study.cells) == 1 else unscored[:MOST_RETURNS]:
        estimates = {name: study.estimate(cell, name, "return") for name in study.series_in(cell)}
        group = cell.family if cell.quality == "expert" else "-".join(cell)
        found["return"][group] = {name: round(e.value, 3) for name, e in estimates.items() if e}
    return {name: values for name, values in found.items() if values} or {"families": 0}


def _groups(study: Study) -> list[tuple[str, list[Cell], list[str]]]:
    """Each family with its series; where there are many, Meta-World's mean stands for its own."""
    groups, merged = [], set()
    for quality, cells in study.by_quality.items() if len(study.cells) > MOST_PANELS else ():
        ml1 = [cell for cell in cells if cell.in_metaworld]
        for shared in study.comparisons(ml1) if len(ml1) > 4 else ():
            label = f"Meta-World ({counted(len(shared.cells))}) {quality}"
            groups.append((label, shared.cells, shared.series))
            merged.update(ml1)
    singles = [cell for cell in study.cells if cell not in merged]
    return groups + [(" ".join(cell), [cell], study.series_in(cell)) for cell in singles]


def write(study: Study, adaptation: Curves, folder: Path) -> None:
    (folder / "metrics.json").write_text(json.dumps(metrics(study), indent=2) + "\n", "utf-8")
    finals, curves = [], []
    for label, cells, series in _groups(study):
        for name in series:
            if all(map(len, samples := study.samples(cells, name))):
                finals.append((f"{label} {name}", statistics.mean(samples).value))
            if curve := adaptation.mean(cells, name, "score"):
                points = zip(curve.x, curve.band.value, strict=True)
                curves += [(f"{label} {name}", int(x), score) for x, score in points]
    for file, rows, columns in (
        ("scores.csv", finals, ["series", "score"]),
        ("adaptation.csv", curves, ["series", "episode", "score"]),
    ):
        csv_files.write(pd.DataFrame(rows, columns=columns).round(4), folder / "plots" / file)
