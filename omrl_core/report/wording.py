"""Small pieces of the text in tables and captions."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

_SETS = {"test": "Test", "ood-near": "OOD near", "ood-far": "OOD far", "validation": "Validation"}


def span(values: Iterable[object]) -> str:
    """Distinct values in brief: `6`, `10–20` or `fast, paper`."""
    present = {value for value in values if value is not pd.NA and value != ""}
    numbers = sorted(int(value) for value in present if isinstance(value, int | np.integer))
    if len(numbers) > 1:
        return f"{numbers[0]:,}–{numbers[-1]:,}"
    return f"{numbers[0]:,}" if numbers else ", ".join(sorted(map(str, present)))


def counted(number: int, one: str = "family", many: str = "families") -> str:
    return f"{number} {one if number == 1 else many}"


def set_name(split: str, splits: Collection[str]) -> str:
    """Beside out-of-distribution sets, the test tasks are those in the training tasks' range."""
    beside_ood = any(other.startswith("ood") for other in splits)
    return "In range" if split == "test" and beside_ood else _SETS[split]
