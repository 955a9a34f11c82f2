"""Running a collection's spec."""

from collections.abc import Mapping
from typing import Any

from omrl_core.collect.run import run_collector
from omrl_core.data.dataset import Dataset
from omrl_core.resolve import load


def collect(spec: Mapping[str, Any], **order: Any) -> dict[str, Dataset]:
    """`order` holds the fields of `Order` that do not change the data."""
    own = dict(spec)
    return run_collector(load(own.pop("use"))(own.pop("family")), **own, **order)
