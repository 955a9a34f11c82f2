"""Datasets are held in memory, so one that cannot fit is refused before it is read."""

import psutil

from omrl_core.errors import OmrlError

MAX_WIDTH = 100_000  # numbers in one observation, action or task


def check_memory(source: object, size: int) -> None:
    """Refuse to read `size` bytes from `source` if this machine cannot hold them."""
    memory = psutil.virtual_memory().total
    if size > memory:
        raise OmrlError(
            f"{source} needs {size / 1e9:,.1f} GB of memory, and this machine has "
            f"{memory / 1e9:,.1f} GB. Use fewer tasks or episodes, or a larger machine."
        )
