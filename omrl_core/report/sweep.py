"""A sweep's settings, as the pipeline ranked them on validation tasks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from omrl_core.report import csv_files, statistics
from omrl_core.report.canvas import Chart, grid, label_margin, short
from omrl_core.report.marks import Marks
from omrl_core.report.options import Options
from omrl_core.report.palette import Palette
from omrl_core.report.statistics import Estimate
from omrl_core.report.table import Table, Value

MOST_DRAWN = 40
NOTE = (
    "Each learner's settings in order of rank, on validation tasks alone. The winner was chosen "
    "by these figures, so they flatter it; its result on the test tasks is in the other tables."
)


@dataclass(frozen=True)
class Setting:
    rank: int
    learner: str
    algo: str
    values: Sequence[str]  # of the swept keys; empty where a key does not concern the learner
    metric: str
    mean: Estimate | None  # none if a run diverged


@dataclass(frozen=True)
class Sweep:
    keys: Sequence[str] = ()
    settings: list[Setting] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path, keys: Sequence[str]) -> "Sweep":
        """From a row for each setting, algorithm, family and seed."""
        rows = csv_files.read_own([path], ["learner", "algo", "family", "quality", *keys])
        settings = []
        for learner, own in rows.groupby("learner", sort=False):
            metric = "score" if (own["score"].notna() == own["return"].notna()).all() else "return"
            for (rank, algo, *values), runs in own.groupby(["rank", "algo", *keys]):
                samples = [
                    x.to_numpy(float) for _, x in runs.groupby(["family", "quality"])[metric]
                ]
                average = statistics.headline if metric == "score" else statistics.mean
                mean = average(samples) if np.isfinite(np.concatenate(samples)).all() else None
                texts = tuple(map(str, values))
                settings.append(
                    Setting(int(str(rank)), str(learner), str(algo), texts, metric, mean)
                )
        return cls(keys, settings)

    def stored(self) -> dict[str, Any]:
        """What run.json keeps of it, so that a record can show it again."""
        return {"sweep": asdict(self)} if self.settings else {}

    @classmethod
    def of(cls, records: Sequence[Mapping[str, Any]]) -> "Sweep":
        """That of the last run that had one."""
        found: dict = next((record["sweep"] for record in records[::-1] if "sweep" in record), {})
        settings = [
            Setting(**own | {"mean": own["mean"] and Estimate(**own["mean"])})
            for own in found.get("settings", [])
        ]
        return cls(found.get("keys", ()), settings)

    def save(self, path: Path) -> None:
        rows = [
            [s.rank, s.learner, s.algo, *s.values, s.metric]
            + [getattr(s.mean, part, None) for part in ("value", "low", "high")]
            for s in self.settings
        ]
        columns = ["rank", "learner", "algo", *self.keys, "metric", "mean", "low", "high"]
        frame = pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(columns[-3:], float))
        for key in self.keys:  # a negative number is no formula
            if pd.to_numeric(frame[key], errors="coerce").notna().eq(frame[key] != "").all():
                frame[key] = frame[key].astype(object)
        csv_files.write(frame.round(6), path)

    def headings(self) -> list[str]:
        """The keys by their last words, where those tell them apart."""
        ends = [key.split(".", 2)[-1] for key in self.keys]
        return ends if len(set(ends)) == len(ends) else list(self.keys)

    def table(self, options: Options) -> Table:
        rows: list[list[Value]] = [
            [options.name(s.algo), str(s.rank), *(v or None for v in s.values), s.metric, s.mean]
            for s in self.settings
        ]
        titles = ["Algorithm", "Rank", *self.headings(), "Metric", "Validation mean"]
        notes = [NOTE] + ["A setting without a mean diverged."] * any(r[-1] is None for r in rows)
        return Table("sweep", "Sweep", titles, rows, notes)

    def charts(self, options: Options, palette: Palette) -> Iterator[Chart]:
        by_algo: dict[str, list[Setting]] = {}
        for setting in self.settings:
            by_algo.setdefault(options.name(setting.algo), []).append(setting)
        if not by_algo:
            return

        def label(setting: Setting) -> str:
            pairs = zip(self.headings(), setting.values, strict=True)
            return f"{setting.rank}. " + ", ".join(f"{k}={v}" for k, v in pairs if v)

        labels = {name: list(map(label, own[:MOST_DRAWN])) for name, own in by_algo.items()}
        size = (3.2, 0.15 + 0.21 * max(map(len, labels.values())))
        left = label_margin([text for own in labels.values() for text in own])
        figure, panels = grid(list(by_algo), columns=1, size=size, left=left, right=0.25)
        marks = Marks(palette)
        for panel, (name, own) in zip(panels, by_algo.items(), strict=True):
            marks.dots(
                panel, [(name, s.mean) for s in own[:MOST_DRAWN]], list(map(short, labels[name]))
            )
            panel.set_xlabel(f"Validation {own[0].metric}")
        cut = [f"These are the first {MOST_DRAWN}."] * (
            max(map(len, by_algo.values())) > MOST_DRAWN
        )
        yield Chart("sweep", "Sweep: settings by rank", marks.caption(NOTE, *cut), figure)
