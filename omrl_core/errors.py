"""Errors that a user can act on. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable


class OmrlError(Exception):
    """Bad input or a failed job. The message names the cause and the remedy."""


def unknown(what: str, value: object, valid: Iterable[str]) -> OmrlError:
    """The error for a misspelt name, with the nearest valid one."""
    names = sorted(valid)
    nearest = difflib.get_close_matches(str(value), names, n=1, cutoff=0)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else " There is none to choose from."
    listing = f" Valid: {', '.join(names)}." if 1 < len(names) <= 25 else ""
    return OmrlError(f"{what}: '{value}' is not known.{hint}{listing}")


def check_format(path: object, found: object, supported: int) -> None:
    """Refuse a stored file that this release cannot read."""
    if not isinstance(found, int):
        raise OmrlError(f"{path} has no omrl format version; it is damaged or not from omrl.")
    if found > supported:
        raise OmrlError(
            f"{path} has format version {found}, and this omrl reads up to {supported}. "
            "Upgrade omrl."
        )


class Diverged(OmrlError):
    """A loss or an action stopped being finite. A sweep ranks such a setting last."""
