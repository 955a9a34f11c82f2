"""What a report refuses. A plan checks the same before anything is trained."""

import unicodedata
from collections.abc import Iterable

from omrl_core.errors import OmrlError
from omrl_core.names import canonical

MAX_SERIES = 200
MAX_CELLS = 500
MAX_SEEDS = 1000
MAX_ROWS = 1_000_000
MAX_NAME = 200


def check(series: int, cells: int, seeds: int, rows: int) -> None:
    """`series` counts an algorithm once for each budget, and `rows` each task of each run."""
    for what, count, limit in (
        ("algorithms and variants", series, MAX_SERIES),
        ("pairs of family and quality", cells, MAX_CELLS),
        ("seeds of one algorithm", seeds, MAX_SEEDS),
        ("rows", rows, MAX_ROWS),
    ):
        if count > limit:
            raise OmrlError(
                f"The scores hold {count:,} {what}; a report takes {limit:,}. Select fewer."
            )


def is_name(name: str) -> bool:
    return 0 < len(name.strip()) <= MAX_NAME and name.isprintable()


def spelling(name: str) -> str:
    """What the ways of typing one name have in common."""
    return canonical(" ".join(unicodedata.normalize("NFKC", name).rstrip(".").split())).casefold()


def check_names(names: Iterable[str]) -> None:
    """Refuse names of one kind, such as the algorithms', that a score file could not tell apart."""
    seen: dict[str, str] = {}
    for name in names:
        if not is_name(name):
            raise OmrlError(
                f"{name[:60]!r} cannot stand in a report. Use 1 to {MAX_NAME} printable characters."
            )
        if (other := seen.setdefault(spelling(name), name)) != name:
            raise OmrlError(f"'{other}' and '{name}' would be one name in a report. Rename one.")
