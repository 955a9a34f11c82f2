"""A dataset as named sets of tasks, each ready to train or to evaluate on."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from omrl_core.data import references
from omrl_core.data.dataset import Dataset, Meta
from omrl_core.data.splits import Sets, Splitter
from omrl_core.jobs.families import of_tasks
from omrl_core.presets.tags import PRESETS


def preset_of(meta: Meta) -> str | None:
    """The one that collected a dataset, if it says."""
    stated = meta.provenance.get("data_preset")
    return stated if stated in PRESETS else None


def assign(meta: Meta, splitter: Splitter, families: Mapping[str, Any]) -> Sets:
    own = set(of_tasks(meta, families))
    ordered = splitter.how == "ood" and len(own) == 1
    return splitter(meta, own.pop().order(np.array(meta.tasks)) if ordered else None)


def divide(dataset: Dataset, splitter: Splitter, families: Mapping[str, Any]) -> dict[str, Dataset]:
    meta = described(dataset.meta, families)
    if references.cut_short(dataset):
        meta = replace(meta, expert_returns=None)
    whole = replace(dataset, meta=meta)
    return {name: whole.subset(own) for name, own in assign(meta, splitter, families).items()}


def described(meta: Meta, families: Mapping[str, Any]) -> Meta:
    """With each task as its family would show it to a network, padded to one length."""
    pairs = zip(of_tasks(meta, families), meta.tasks or [], strict=False)
    rows = [family.describe(np.array([vector]))[0] for family, vector in pairs]
    width = max(map(len, rows), default=0)
    padded = [np.pad(row, (0, width - len(row))).astype(float).tolist() for row in rows]
    return replace(meta, described=padded or None)
