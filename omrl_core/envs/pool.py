"""One batch of environments for tasks of any families that have the same sizes."""

from collections.abc import Sequence

import numpy as np

from omrl_core.envs.base import BatchEnv, Step, TaskFamily
from omrl_core.errors import OmrlError
from omrl_core.types import Array


def make(families: Sequence[TaskFamily], vectors: Sequence[Sequence[float]]) -> BatchEnv:
    """For tasks that are each a family and a vector."""
    rows = {family: [i for i, f in enumerate(families) if f is family] for family in families}
    if len({family.spec for family in rows}) > 1:
        listed = ", ".join(f"{family.name} has {family.spec}" for family in rows)
        raise OmrlError(f"families of one dataset must have the same sizes, but {listed}.")
    envs = [family.make(np.array([vectors[i] for i in own])) for family, own in rows.items()]
    return envs[0] if len(envs) == 1 else _Pool(envs, list(rows.values()))


class _Pool(BatchEnv):
    def __init__(self, envs: list[BatchEnv], rows: list[list[int]]) -> None:
        self.parts, self.order = list(zip(envs, rows, strict=True)), np.argsort(np.hstack(rows))

    def reset(self, seeds: Array) -> Array:
        return np.concatenate([env.reset(seeds[rows]) for env, rows in self.parts])[self.order]

    def step(self, actions: Array) -> Step:
        """What only some of the families report, such as success, is left out."""
        fields = zip(*(env.step(actions[rows])[:5] for env, rows in self.parts), strict=True)
        joined = (
            None if any(part is None for part in field) else np.concatenate(field)[self.order]
            for field in fields
        )
        return Step(*joined)  # type: ignore[arg-type]

    def render(self, index: int) -> Array:
        return next(env.render(rows.index(index)) for env, rows in self.parts if index in rows)
