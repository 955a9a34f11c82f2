"""The global generators that stock layers, dropout and users' code draw from."""

import hashlib
import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

CPU = torch.device("cpu")


def derive(seed: int, label: str) -> int:
    """A seed of its own for each use of `seed`."""
    return int.from_bytes(hashlib.sha256(f"{seed} {label}".encode()).digest()[:7])


@contextmanager
def seeded(seed: int = 0, label: str = "", device: torch.device = CPU) -> Iterator[None]:
    """Torch's, NumPy's and Python's generators depend on `seed` and `label` alone meanwhile.

    Afterwards they are as they were.
    """
    gpus = [device] * (device.type == "cuda")
    before, value = (random.getstate(), np.random.get_state()), derive(seed, f"global {label}")
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(value)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(value)
        random.seed(value)
        np.random.seed(value % 2**32)
        try:
            yield
        finally:
            random.setstate(before[0])
            np.random.set_state(before[1])
