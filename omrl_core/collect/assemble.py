"""A family's dataset from its collected parts, with the returns that scale its scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from omrl_core.data.dataset import Dataset, Meta

ROLES = ("data", "expert", "random")


def assemble(
    environment: str,
    data: Sequence[Dataset],
    expert: Sequence[Dataset],
    random: Sequence[Dataset],
) -> Dataset:
    """Each role's parts cover the same tasks, in order."""
    dataset = Dataset.join(data)
    meta = replace(
        dataset.meta,
        environment=environment,
        expert_returns=[float(value) for part in expert for value in part.task_returns],
        random_returns=[float(value) for part in random for value in part.task_returns],
    )
    return replace(dataset, meta=meta)


def poor_experts(meta: Meta) -> str | None:
    """Names the tasks whose expert is no better than random, or not halfway to the median one."""
    expert, random = np.array(meta.expert_returns), np.array(meta.random_returns)
    poor = np.flatnonzero((expert <= random) | (expert < (random.mean() + np.median(expert)) / 2))
    if not len(poor):
        return None
    listed = ", ".join(f"{meta.task_ids[i]} ({expert[i]:.4g})" for i in poor)
    return (
        f"the expert is poor on {len(poor)} of {len(expert)} tasks. Its median return is "
        f"{np.median(expert):.4g} and random gives {random.mean():.4g}. Task (return): {listed}."
    )
