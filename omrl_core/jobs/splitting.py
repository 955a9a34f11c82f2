"""From a user's settings to a `Splitter`, for the pipeline and the Python API alike."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from omrl_core import names
from omrl_core.collect.orders import usual_test_tasks
from omrl_core.data.dataset import Meta
from omrl_core.data.splits import LISTED, Splitter, share_of
from omrl_core.errors import OmrlError, unknown
from omrl_core.presets.tags import Tags
from omrl_core.resolve import Count, Natural, checked

VALIDATION_SHARE = 0.2  # of the training tasks, where a sweep needs some and none are asked for
MOST_TASKS = 1_000_000


def splitter(
    tags: Tags,
    tasks: int,
    task_seed: int,
    how: Any = "random",
    *,
    test_tasks: int | None = None,
    validation_tasks: int | None = None,
    seed: int | None = None,
    where: str = "",
) -> Splitter:
    """For a dataset of this many tasks. `where` is the section that holds the two counts."""
    how = parse(how)
    pool = tasks - 2 * round(tasks / 4) if how == "ood" else tasks
    if isinstance(how, dict):
        tested, training = 0.0, len(how["train"])
    else:
        count = usual_test_tasks(tags, pool)
        if test_tasks is not None:
            count = checked(Count, test_tasks, f"{where}test_tasks")
        tested, training = share_of(count, pool, f"{where}test_tasks"), pool - count
    held = checked(Natural, validation_tasks or 0, f"{where}validation_tasks")
    validated = share_of(held, training, f"{where}validation_tasks") if held else 0.0
    stated = test_tasks is None and seed is None
    seed = task_seed if seed is None else checked(Natural, seed, "split_seed")
    return Splitter(how, tested, validated, seed, stated)


def benchmark_sets(meta: Meta, tags: Tags | None = None) -> list[str] | None:
    """Each task's side of the default split, or None if no task can be evaluated."""
    if not (meta.environment and meta.tasks and len(meta.tasks) > 1):
        return None
    tags = tags or Tags.of(names.family(meta.environment), meta.quality, "fast", "gcc")
    return splitter(tags, len(meta.tasks), meta.provenance.get("task_seed", 0)).sides(meta)


def with_validation(splitter: Splitter) -> Splitter:
    """For a sweep's trials. The test tasks stay the same."""
    if "validation" in splitter.names():
        return splitter
    return replace(splitter, validation_share=VALIDATION_SHARE)


def without_validation(splitter: Splitter) -> Splitter:
    """For a sweep's winner, which trains on the validation tasks too."""
    how = splitter.how
    if not isinstance(how, str):
        how = {"train": sorted([*how["train"], *how.get("validation", [])]), "test": how["test"]}
    return replace(splitter, how=how, validation_share=0.0)


def sizes(splitter: Splitter, count: int) -> dict[str, int]:
    """How many of `count` tasks each set gets, if they all differ."""
    numbers = np.arange(count)
    if isinstance(splitter.how, str):
        sets = splitter(Meta("the dataset", "", 0, numbers.tolist()), numbers)
    else:
        listed = sorted(number for own in splitter.how.values() for number in own)
        sets = splitter(Meta("the dataset", "", 0, listed))
    return {name: len(own) for name, own in sets.items()}


def parse(how: Any) -> str | dict[str, list[int]]:
    """`random`, `ood`, or sets of task numbers, each a list such as `[0-29, 35]`."""
    if not isinstance(how, dict):
        if (name := str(how).strip().lower()) not in ("random", "ood"):
            raise OmrlError(
                f"split: '{how}' is not known. Give `random`, `ood`, or lists of task numbers "
                "such as {train: [0-29], test: [30-39]}."
            )
        return name
    for key in how:
        if key not in LISTED:
            raise unknown("split", key, LISTED)
    sets = {name: _numbers(how.get(name), f"split.{name}") for name in LISTED}
    for name in ("train", "test"):
        if not sets[name]:
            raise OmrlError(f"split.{name}: it is empty. List task numbers, such as [0, 1, 5-9].")
    return {name: numbers for name, numbers in sets.items() if numbers}


def _numbers(given: Any, where: str) -> list[int]:
    entries = given if isinstance(given, list | tuple | range) else [given] * (given is not None)
    text = re.sub(r"\s*[-–]\s*", "-", ",".join(map(str, entries)))
    numbers: set[int] = set()
    for word in re.findall(r"[^+,\s]+", text):
        span = re.fullmatch(r"([0-9]+)(?:-([0-9]+))?", word)
        if not span or not int(span[1]) <= int(span[2] or span[1]) < MOST_TASKS:
            raise OmrlError(f"{where}: '{word}' is not a task number, or a range such as 5-9.")
        numbers.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    return sorted(numbers)
