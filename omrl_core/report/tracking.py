"""A few numbers and two small tables, for experiment trackers such as DVC."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from omrl_core.report import csv_files
from omrl_core.report.canvas import MOST_PANELS
from omrl_core.report.curves import Curves
from omrl_core.report.study import Cell, Study
from omrl_core.report.wording import counted

MOST_RETURNS = 3


def _key(study: Study, series: str) -> str:
    """A series without its display name, so that experiments compare however they were shown."""
    return study.algo[series] + study.tag[series]


def metrics(study: Study) -> dict[str, Any]:
    """`score.<quality>.<algo>` is a capped mean over the `families.<quality>` that all share."""
    found: dict[str, Any] = {"score": {}, "return": {}, "success": {}, "families": {}}

    def means(own: Study, cells: list[Cell], series: list[str], metric: str) -> dict[str, float]:
        averages = {_key(own, name): own.average(cells, name, metric) for name in series}
        digits = 3 if metric == "return" else 4
        return {name: round(mean.value, digits) for name, mean in averages.items() if mean}

    for split, own in study.sets.items():
        suffix = "" if split == "test" else f"-{split}"
        for quality, cells in own.by_quality.items():
            for place, shared in enumerate(own.comparisons(cells)):
                group = quality + suffix + f"-subset-{place}" * bool(place)
                found["families"][group] = len(shared.cells)
                found["score"][group] = means(own, shared.cells, shared.series, "score")
        # Returns cannot be averaged, so they are given for a lone family and those with no score.
        unscored = [cell for cell in own.cells if not own.comparisons([cell])][:MOST_RETURNS]
        lone = own.cells if len(own.cells) == 1 and own is study else []
        pooled = [cell for cell in own.cells if own.metric(cell) == "success"]
        for metric, cells in (("return", lone or unscored), ("success", pooled)):
            for cell in cells:
                group = (cell.family if cell.quality == "expert" else "-".join(cell)) + suffix
                found[metric][group] = means(own, [cell], own.series_in(cell), metric)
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
            if final := study.average(cells, name):
                finals.append((f"{label} {_key(study, name)}", final.value))
            if curve := adaptation.mean(cells, name, "score"):
                points = zip(curve.x, curve.band.value, strict=True)
                curves += [(f"{label} {_key(study, name)}", int(x), score) for x, score in points]
    for file, rows, columns in (
        ("scores.csv", finals, ["series", "score"]),
        ("adaptation.csv", curves, ["series", "episode", "score"]),
    ):
        csv_files.write(pd.DataFrame(rows, columns=columns).round(4), folder / "plots" / file)
