"""A small copy of a run's results, from which its whole report can be made again."""

import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd

from omrl_core.report.build import summary
from omrl_core.report.embeddings import pictured
from omrl_core.report.formats import DETAILS, KEY, SIDE_FILES
from omrl_core.report.results import RUN_RECORD, SCORES, Results
from omrl_core.report.series import RUN
from omrl_core.report.study import Study


def write(results: Results, folder: Path) -> None:
    """Keep every score, and of the side files only what a figure shows."""
    sides, study = dict(results.sides), Study(results)
    by_episode = sides["adaptation"].groupby([*RUN, "episode"], dropna=False)
    means = by_episode[list(SIDE_FILES["adaptation"].values)].mean().round(4)
    sides["adaptation"] = means.reset_index().assign(task=None).astype({"task": "Int64"})
    sides["embeddings"] = pictured(sides["embeddings"], study)
    replace(results, sides=sides).save(folder)
    (folder / "table.md").write_text(summary(study), encoding="utf-8", newline="\n")


def joined(old: Results, new: Results) -> Results:
    """A record with further runs, which replace any of its own that they repeat."""
    repeated = pd.MultiIndex.from_frame(new.scores[KEY])

    def both(earlier: pd.DataFrame, later: pd.DataFrame) -> pd.DataFrame:
        return pd.concat([earlier[~pd.MultiIndex.from_frame(earlier[KEY]).isin(repeated)], later])

    sides = {kind: both(old.sides[kind], side) for kind, side in new.sides.items()}
    for kind in ("costs", "shift"):  # two runs may list one training under different algorithms
        same = sides[kind].columns.difference(["algo", *DETAILS]).tolist()
        sides[kind] = sides[kind].drop_duplicates(same)
    records = [record for record in old.records if record not in new.records] + new.records
    return Results(both(old.scores, new.scores), sides, records)


def carry_over(old: Path, new: Path) -> None:
    """Copy to a new record whatever else the user kept in the one that it replaces."""
    own = {SCORES, RUN_RECORD, "table.md", *(layout.file for layout in SIDE_FILES.values())}

    def recorded(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if (Path(folder) / name).relative_to(old).as_posix() in own]

    shutil.copytree(old, new, symlinks=True, ignore=recorded, dirs_exist_ok=True)
