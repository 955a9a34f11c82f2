"""split: the training tasks' data, the test tasks' data, and a list of the test tasks."""

import json

import numpy as np

from omrl_core.data import minari_io, packed
from omrl_core.data.splits import split
from omrl_core.types import Array

from .work import Work


def run(work: Work) -> None:
    dataset = minari_io.read(work.inputs["metadata"].parents[4], work.spec["id"])
    if not work.spec["test_tasks"]:  # nothing can evaluate this dataset
        packed.write(dataset, work.out / "train.safetensors")
        return
    train, test = split(dataset, work.spec["test_tasks"], work.spec["task_seed"])
    packed.write(train, work.out / "train.safetensors")
    packed.write(test, work.out / "test.safetensors")
    meta = dataset.meta
    positions = dict(zip(meta.task_ids, _positions(np.array(meta.tasks)), strict=True))
    listing = {
        "train": train.meta.task_ids,
        "test": test.meta.task_ids,
        "test_tasks": test.meta.tasks,
        "positions": {task: round(float(x), 4) for task, x in positions.items()},
        "expert_return": meta.expert_returns and np.mean(meta.expert_returns),
        "random_return": meta.random_returns and np.mean(meta.random_returns),
        "transitions": round(len(train.rewards) / train.task_count),
        "sparse": dataset.dense_rewards is not None,
    }
    (work.out / "split.json").write_text(json.dumps(listing))


def _positions(tasks: Array) -> Array:
    """Each task's first principal coordinate, from 0 to 1. Figures colour tasks by it."""
    along = np.linalg.svd(tasks - tasks.mean(0), full_matrices=False).U[:, 0]
    return (along - along.min()) / (np.ptp(along) or 1)
