"""Estimates with 95% percentile-bootstrap intervals over training seeds.

A sample holds one value per seed: its mean over the test tasks. Statistics across families
resample the seeds within each family (Agarwal et al., 2021) and weigh the families equally.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

Array = NDArray[np.float64]
RESAMPLES = 2000


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None = None  # one seed gives no interval
    high: float | None = None


@dataclass(frozen=True)
class Band:
    """An estimate at each point of a curve. The bounds are NaN where there is no interval."""

    value: Array
    low: Array
    high: Array


@lru_cache(maxsize=256)
def _shares(seeds: int, stream: int) -> Array:
    """Each seed's share of each resample, as [1 + RESAMPLES, seeds]. Row 0 is the sample itself.

    The draws are fixed, so no interval depends on what else is in the report.
    """
    even = np.full(seeds, 1 / seeds)
    counts = np.random.default_rng([seeds, stream]).multinomial(seeds, even, RESAMPLES)
    return np.vstack([even, counts / seeds])


def _means(samples: Sequence[Array]) -> Array:
    """Each family's resampled mean, as [families, 1 + RESAMPLES, ...]."""
    return np.stack([_shares(len(x), family) @ x for family, x in enumerate(samples)])


def _band(draws: Array, samples: Sequence[Array]) -> Band:
    if min(map(len, samples)) < 2:
        return Band(draws[0], *np.full((2, *draws[0].shape), np.nan))
    return Band(draws[0], *np.percentile(draws[1:], [2.5, 97.5], axis=0))


def _estimate(draws: Array, samples: Sequence[Array]) -> Estimate:
    band = _band(draws, samples)
    bounds = () if np.isnan(band.low) else (float(band.low), float(band.high))
    return Estimate(float(band.value), *bounds)


def mean(samples: Sequence[Array]) -> Estimate:
    return _estimate(_means(samples).mean(0), samples)


def median(samples: Sequence[Array]) -> Estimate:
    """The median of the families' means."""
    return _estimate(np.median(_means(samples), axis=0), samples)


def capped_mean(samples: Sequence[Array]) -> Estimate:
    """The mean of the families' means, each capped at 1."""
    return _estimate(np.minimum(_means(samples), 1).mean(0), samples)


def _pooled(samples: Sequence[Array]) -> tuple[Array, Array]:
    """All runs in rising order, and their shares of each resample."""
    values = np.concatenate(samples)
    shares = np.hstack([_shares(len(x), family) for family, x in enumerate(samples)])
    order = np.argsort(values, kind="stable")
    return values[order], shares[:, order] / len(samples)


def interquartile_mean(samples: Sequence[Array]) -> Estimate:
    """The mean of the middle half of all runs, trimmed as `scipy.stats.trim_mean` does."""
    values, shares = _pooled(samples)
    cut = (len(values) // 4) / len(values)
    kept = np.diff(np.clip(shares.cumsum(1), cut, 1 - cut), axis=1, prepend=cut)
    return _estimate(kept @ values / (1 - 2 * cut), samples)


AGGREGATES: dict[str, Callable[[Sequence[Array]], Estimate]] = {
    "Mean": mean,
    "Median": median,
    "Interquartile mean": interquartile_mean,
    "Capped mean": capped_mean,
}


def curve(samples: Sequence[Array]) -> Band:
    """The mean over families at each point of samples shaped [seeds, points]."""
    return _band(_means(samples).mean(0), samples)


def profile(samples: Sequence[Array], thresholds: Array) -> Band:
    """The share of runs that score above each threshold."""
    values, shares = _pooled(samples)
    return _band(shares @ (values[:, None] > thresholds), samples)


def improvement(ours: Sequence[Array], theirs: Sequence[Array]) -> Estimate:
    """The chance that one of our runs beats one of theirs in a random family. Ties count half."""
    draws = np.zeros(1 + RESAMPLES)
    for family, (x, y) in enumerate(zip(ours, theirs, strict=True)):
        wins = (np.sign(x[:, None] - y) + 1) / 2
        independent = _shares(len(y), len(ours) + family)
        draws += np.einsum("ry,ry->r", _shares(len(x), family) @ wins, independent)
    return _estimate(draws / len(ours), [*ours, *theirs])


def paired(differences: Array) -> Estimate:
    """The mean, with Student's interval, which unlike the bootstrap's holds for a few seeds."""
    seeds, centre = len(differences), float(differences.mean())
    if seeds < 2:
        return Estimate(centre)
    half_width = float(stdtrit(seeds - 1, 0.975) * differences.std(ddof=1) / seeds**0.5)
    return Estimate(centre, centre - half_width, centre + half_width)
