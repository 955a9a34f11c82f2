"""The reference returns that put a return on the scale of a score."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

LEAST_GAIN = 0.1  # of the expert over random actions, as a share of the random return's size
LEAST_ERRORS = 3  # the same gain, in standard errors over the tasks


class References(NamedTuple):
    expert: float
    random: float  # NaN if unknown, which only a family that scores return ÷ expert can use


def references(expert: Sequence[float] | None, random: Sequence[float] | None) -> References | None:
    """The means of some tasks' reference returns, or None if they cannot carry a score.

    A score divides by the expert's gain over random actions, so that gain must be clear.
    """
    if not expert:
        return None
    if not random:
        return References(float(np.mean(expert)), np.nan) if np.mean(expert) > 0 else None
    gains = np.subtract(expert, random)
    noise = LEAST_ERRORS * gains.std() / np.sqrt(len(gains))
    if gains.mean() <= max(LEAST_GAIN * abs(np.mean(random)), noise):
        return None
    return References(float(np.mean(expert)), float(np.mean(random)))
