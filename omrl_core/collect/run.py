"""Running a collector that a recipe names."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from omrl_core import names
from omrl_core.collect.base import Order
from omrl_core.data.dataset import Dataset
from omrl_core.envs.base import TaskFamily
from omrl_core.errors import OmrlError
from omrl_core.resolve import load


def run_collector(
    family: TaskFamily,
    collector: Mapping[str, Any],
    tasks: int,
    start: int,
    stop: int,
    task_seed: int,
    **order: Any,
) -> dict[str, Dataset]:
    """Data for the tasks numbered `start` to `stop` - 1, of `tasks` in all."""
    vectors = np.asarray(family.tasks(tasks, task_seed), np.float64)[start:stop]
    request = Order(family, vectors, range(start, stop), task_seed, **order)
    use, options = collector["use"], collector["options"]
    function = load(use)
    made = function(request, **options)
    promised = function.traits.gives
    if not function.traits.trains and "quality" in order:
        promised = [request.quality]
    for quality in promised:
        dataset = made.get(quality) if isinstance(made, dict) else None
        if not isinstance(dataset, Dataset):
            raise OmrlError(
                f"{use} gave no {quality} data. Return {{quality: order.dataset(quality, rounds)}}."
            )
        if (dataset.meta.quality, dataset.meta.task_ids) != (quality, list(request.task_ids)):
            raise OmrlError(
                f"{use}: its {quality} data is of another quality or of other tasks. "
                f'Make it with order.dataset("{quality}", rounds).'
            )
    return {quality: _signed(made[quality], use, options) for quality in promised}


def _signed(dataset: Dataset, use: str, options: Mapping[str, Any]) -> Dataset:
    """Every dataset records its collector, and its options unless it has described itself."""
    if "collector" in dataset.meta.provenance:
        return dataset
    name = names.short(use)
    name = use if name in names.BUILT_IN["collector"] else name  # a user's `sac` is not ours
    plain = json.loads(json.dumps(options, default=str))
    provenance = {**plain, **dataset.meta.provenance, "collector": name}
    return replace(dataset, meta=replace(dataset.meta, provenance=provenance))
