"""Dividing a dataset's tasks into named sets. Equal tasks stay on one side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from omrl_core.data import tasks
from omrl_core.data.dataset import Dataset, Meta
from omrl_core.envs.metaworld_names import UNSEEN
from omrl_core.errors import OmrlError
from omrl_core.types import Array

LISTED = ("train", "validation", "test")  # the sets that a user may list
OOD = ("ood-near", "ood-far")
Sets = dict[str, list[int]]  # each set's positions in the dataset


@dataclass(frozen=True)
class Splitter:
    how: str | Mapping[str, Sequence[int]] = "random"  # `random`, `ood`, or each set's task numbers
    test_share: float = 0.2  # of all tasks, or with `ood` of those in range
    validation_share: float = 0.0  # of the training tasks
    seed: int = 0
    stated: bool = False  # keep to the split that the dataset states, if it does

    def names(self) -> list[str]:
        """The sets that it gives, whatever the dataset."""
        listed = self.how if isinstance(self.how, Mapping) else {"train": 1, "test": 1}
        present = {"validation": self.validation_share, **listed}
        return [name for name in LISTED if present.get(name)] + list(OOD) * (self.how == "ood")

    def __call__(self, meta: Meta, order: Array | None = None) -> Sets:
        """`order` holds each task's `TaskFamily.order`, which `ood` needs."""
        everything = np.arange(len(meta.task_ids))
        identity = everything if tasks.two_repeated(meta) else tasks.identities(meta)
        stated = (self.stated or meta.families) and set(meta.sets or ()) == {"train", "test"}
        if isinstance(self.how, Mapping):
            sets = _listed(self.how, meta, identity)
        elif self.how == "random" and stated:
            sets = {name: np.flatnonzero(np.array(meta.sets) == name) for name in ("train", "test")}
        else:
            sets = _by_range(order, meta) if self.how == "ood" else {"train": everything}
            sets["train"], sets["test"] = self._draw(sets["train"], identity, self.test_share)
        if self.validation_share and "validation" not in sets:
            pool = sets["train"]
            if meta.families:  # whole families, and never one that either pool is tested on
                identity = np.unique(meta.families, return_inverse=True)[1]
                pool = pool[~np.isin(np.array(meta.families)[pool], list(UNSEEN.values()))]
            sets["validation"] = self._draw(pool, identity, self.validation_share)[1]
            sets["train"] = np.setdiff1d(sets["train"], sets["validation"])
        return {name: sorted(sets[name].tolist()) for name in self.names()}

    def sides(self, meta: Meta) -> list[str]:
        """Each task's set."""
        side = {position: name for name, own in self(meta).items() for position in own}
        return [side[position] for position in sorted(side)]

    def _draw(self, pool: Array, identity: Array, share: float) -> tuple[Array, Array]:
        """The tasks that stay, and at least this share drawn at random, each with its equals."""
        shuffled = np.random.default_rng([self.seed, len(pool)]).permutation(pool)
        kinds = list(dict.fromkeys(identity[shuffled].tolist()))
        if len(kinds) < 2:
            raise OmrlError(
                "split: only one distinct task is left to train on, so none can be held out. "
                "Use more tasks, or fewer test and validation tasks."
            )
        taken = np.cumsum(np.bincount(identity[pool])[kinds])
        count = int(np.searchsorted(taken, max(1, round(share * len(pool))))) + 1
        drawn = np.isin(identity[pool], kinds[: min(count, len(kinds) - 1)])
        return pool[~drawn], pool[drawn]


def split(dataset: Dataset, test_tasks: int, seed: int = 0) -> tuple[Dataset, Dataset]:
    """The training tasks' data and the test tasks', drawn at random."""
    share = share_of(test_tasks, dataset.task_count, "test_tasks")
    sets = Splitter(test_share=share, seed=seed)(dataset.meta)
    return dataset.subset(sets["train"]), dataset.subset(sets["test"])


def share_of(count: int, total: int, where: str) -> float:
    if not 0 < count < total:
        raise OmrlError(
            f"{where}: {count} of {total} tasks leaves none to train or to test on. "
            f"The nearest valid value is {min(max(count, 1), total - 1)}."
        )
    return count / total


def _by_range(order: Array | None, meta: Meta) -> dict[str, Array]:
    """The middle half of the distinct values; on each side, the next eighth and the last."""
    if order is None:
        raise OmrlError(
            f"split: {meta.family} has no order among its tasks, which `ood` needs. Use "
            "split=random, list the tasks, or give the family an `order` method."
        )
    values, rank = np.unique(order, return_inverse=True)
    if len(values) < 8:
        raise OmrlError(
            f"split: `ood` needs 8 distinct tasks, and {meta.family} has {len(values)}. "
            "Use more tasks, or split=random."
        )
    from_end = np.minimum(rank, len(values) - 1 - rank)
    band = np.digitize(from_end, [round(len(values) / 8), round(len(values) / 4)])
    return {name: np.flatnonzero(band == i) for i, name in enumerate([*OOD[::-1], "train"])}


def _listed(lists: Mapping[str, Sequence[int]], meta: Meta, identity: Array) -> dict[str, Array]:
    position = {number: index for index, number in enumerate(meta.task_ids)}
    owner: dict[int, tuple[str, int]] = {}
    for name, numbers in lists.items():
        for number in numbers:
            if number not in position:
                raise OmrlError(
                    f"split.{name}: {meta.family} has no task {number}. Its tasks are numbered "
                    f"{min(position)} to {max(position)}."
                )
            side, first = owner.setdefault(identity[position[number]], (name, number))
            if side != name:
                same = "is" if first == number else f"has the parameters of task {first}, which is"
                raise OmrlError(
                    f"split.{name}: task {number} {same} in split.{side} too. Keep it in one set."
                )
    return {name: np.unique([position[n] for n in ns]) for name, ns in lists.items() if ns}
