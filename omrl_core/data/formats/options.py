"""What a user can say about files that do not say it themselves. Quick to import."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

FORMATS = ("d4rl", "focal", "corro", "borel", "macaw", "minari", "prompt-dt")
TERMINALS = ("auto", "real", "time-limit", "ignore")
Bound = float | Sequence[float]  # for all dimensions of an action, or for each


@dataclass(frozen=True)
class Options:
    """Each field is the option of `omrl dataset import` with the same name."""

    family: str | None = None
    tasks: Path | None = None
    horizon: int | None = None
    terminals: str = "auto"
    ignore_timeouts: bool = False
    action_range: tuple[Bound, Bound] | None = None
    clip_actions: bool = False
    checkpoints: tuple[int, int] | None = None  # the first and the last
    quality: str | None = None  # which of Prompt-DT's files; by default the id's
    allow_missing: bool = False
    expert_return: float | None = None
    random_return: float | None = None
