"""split: each set's data, and a list of the tasks to evaluate on."""

import json
from collections import defaultdict
from typing import Any

import numpy as np

from omrl_core.data import minari_io, packed, scoring, tasks
from omrl_core.data.dataset import Dataset, Meta
from omrl_core.data.splits import Splitter
from omrl_core.jobs.dividing import described, divide, preset_of

from .work import Work

# The sets whose mean reference returns put a set on the scale of scores; by default its own.
# Tuning compares validation scores, so those owe nothing to the test tasks.
SCALED_BY = {"validation": ("train", "validation"), "test": ("train", "validation", "test")}
UNSTATED = "unstated"  # in a score file, an empty `data_preset` would mean the run's own


def run(work: Work) -> None:
    spec = work.spec
    dataset = minari_io.read(work.inputs["metadata"].parents[4], spec["id"])
    if not spec["splitter"]:  # nothing can evaluate this dataset
        alone = Dataset(described(dataset.meta, spec["families"]), **dataset.arrays())
        packed.write(alone, work.out / "train.safetensors")
        return
    every = divide(dataset, Splitter(**spec["splitter"]), spec["families"])
    sets = {name: every[name] for name in spec["sets"]}
    for name, part in sets.items():
        packed.write(part, work.out / f"{name}.safetensors")

    metas, train = {name: part.meta for name, part in sets.items()}, sets["train"]
    listing = {
        **{name: meta.task_ids for name, meta in metas.items()},
        "evaluated": {name: _evaluated(name, metas) for name in metas if name != "train"},
        "positions": _positions(list(metas.values())),
        "transitions": round(len(train.rewards) / train.task_count),
        "sparse": dataset.dense_rewards is not None,
        "collector": str(dataset.meta.provenance.get("collector", "")),
        "data_preset": preset_of(dataset.meta) or UNSTATED,
    }
    (work.out / "split.json").write_text(json.dumps(listing))


def _evaluated(name: str, metas: dict[str, Meta]) -> dict[str, Any]:
    """A set's tasks, with each one's references and whether it is also a training task."""
    by_family = defaultdict(list)
    for side in metas.keys() & SCALED_BY.get(name, [name]):
        for number, task in zip(metas[side].task_ids, tasks.of(metas[side]), strict=True):
            by_family[task.family].append((number, task))
    scales = {}
    for family, numbered in by_family.items():
        _, _, expert, random = zip(*(task for _, task in sorted(numbered)), strict=True)
        scales[family] = scoring.references(*(None if None in r else r for r in (expert, random)))
    own, trained = tasks.of(metas[name]), set(map(tasks.identity, tasks.of(metas["train"])))
    return {
        "meta": metas[name].plain(),
        "references": [scales[task.family] for task in own],
        "seen": [int(tasks.identity(task) in trained) for task in own],
    }


def _positions(metas: list[Meta]) -> dict[int, float]:
    """Each task's first principal coordinate, from 0 to 1. Figures colour tasks by it."""
    pairs = (
        zip(m.task_ids, (m.described if m.families else m.tasks) or [], strict=True) for m in metas
    )
    numbers, rows = zip(*sorted(pair for own in pairs for pair in own), strict=True)
    along = np.linalg.svd(rows - np.mean(rows, 0), full_matrices=False).U[:, 0]
    scaled = (along - along.min()) / (np.ptp(along) or 1)
    return dict(zip(numbers, scaled.round(4).tolist(), strict=True))
