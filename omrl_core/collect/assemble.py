"""A family's dataset from its collected parts, with the returns that scale its scores."""

from collections.abc import Sequence
from dataclasses import replace

from omrl_core.collect.base import pooled_provenance
from omrl_core.data.dataset import Dataset
from omrl_core.data.splits import Splitter
from omrl_core.envs.metaworld_names import POOLS, UNSEEN

ROLES = ("data", "expert", "random")


def assemble(
    environment: str,
    preset: str,
    benchmark: Splitter | None,
    data: Sequence[Dataset],
    expert: Sequence[Dataset],
    random: Sequence[Dataset],
) -> Dataset:
    """Each role's parts cover the same tasks, in order. It states the `benchmark` split."""
    dataset = Dataset.join(data)
    meta = replace(
        dataset.meta,
        environment=environment,
        expert_returns=[float(value) for part in expert for value in part.task_returns],
        random_returns=[float(value) for part in random for value in part.task_returns],
        provenance=pooled_provenance(data) | {"data_preset": preset},
    )
    if environment in POOLS:
        families = [part.meta.family for part in data for _ in part.meta.task_ids]
        sets = ["test" if family in UNSEEN[environment] else "train" for family in families]
        numbers = list(range(len(families)))
        meta = replace(meta, family=environment, task_ids=numbers, families=families, sets=sets)
    elif benchmark:
        meta = replace(meta, sets=benchmark.sides(meta))
    return replace(dataset, meta=meta)
