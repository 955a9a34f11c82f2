"""Saving unfinished work now and then, so that a killed job goes on where it was."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path

from torch import Tensor

from omrl_core.compute.tensors import detached, load_file, save_file
from omrl_core.files import staged


class Resume:
    """One file of tensors in `folder`; with no folder, nothing is saved."""

    interval = 20.0  # seconds between saves

    def __init__(self, folder: Path | None) -> None:
        self.path = folder and folder / "resume.safetensors"
        self.due = time.monotonic() + self.interval

    def load(self) -> dict[str, Tensor]:
        return load_file(self.path) if self.path and self.path.exists() else {}

    def offer(self, state: Callable[[], Mapping[str, Tensor]]) -> None:
        """Save `state()` if it is time to. Saving never takes over a twentieth of a run."""
        start = time.monotonic()
        if self.path and start >= self.due:
            with staged(self.path) as draft:
                save_file(detached(state()), draft)
            end = time.monotonic()
            self.due = end + max(self.interval, 20 * (end - start) * bool(self.interval))
