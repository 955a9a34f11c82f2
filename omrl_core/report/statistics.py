"""Estimates with 95% intervals over training seeds, which hold from two seeds up.

A sample holds one value per seed: its mean over the test tasks. Statistics take one sample per
family and weigh the families equally. They are those of Agarwal et al. (2021), but not with their
percentile bootstrap, whose interval for two seeds is just the seeds' range.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy  # it loads `special` on first use, which a report of one seed never makes
from numpy.typing import NDArray

Array = NDArray[np.float64]
CAP = 1.0  # an expert's score; random actions score 0
DRAWS = 500
_Z = 1.96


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

    def single(self) -> Estimate:
        bounds = () if np.isnan(self.low) else (float(self.low), float(self.high))
        return Estimate(float(self.value), *bounds)


class _Means(NamedTuple):
    """Each family's mean and its sampling distribution, as [families, ...]."""

    value: Array
    error: Array  # standard
    skewness: Array
    freedom: Array  # degrees of

    @classmethod
    def of(cls, samples: Sequence[Array]) -> "_Means":
        def moments(x: Array) -> list[Array]:
            n, centre = len(x), x.sum(0) / len(x)
            deviation = (x - x[0]) - (x - x[0]).sum(0) / n  # exactly 0 where the seeds tie
            return [centre, (deviation**2).sum(0), (deviation**3).sum(0), np.full_like(centre, n)]

        value, squares, cubes, n = np.array([moments(x) for x in samples]).swapaxes(0, 1)
        freedom = np.where(n > 1, n - 1, np.nan)
        error = np.sqrt(squares / freedom / n)
        third = cubes / (n * freedom * np.maximum(n - 2, 1))
        return cls(value, error, third / np.where(error > 0, error, 1) ** 3, freedom)

    def margins(self) -> tuple[Array, Array]:
        """How far the interval of the mean over families reaches down and up.

        Student's t, with a third of Welch's degrees of freedom, which few seeds overestimate. The
        side that the seeds are skewed to gains the first Cornish-Fisher term (Johnson, 1978).
        """
        error = np.sqrt((self.error**2).sum(0))
        share = self.error / np.where(error > 0, error, np.nan)  # seeds that tie give no interval
        welch = 1 / (share**4 / self.freedom).sum(0)
        t = _t(np.maximum(welch / 3, self.freedom.min(0)))
        skew = (self.skewness * share**3).sum(0) * (2 * t**2 + 1) / 6
        error = error / len(self.value)
        return error * (t + np.maximum(-skew, 0)), error * (t + np.maximum(skew, 0))


def _t(freedom: Array) -> Array:
    return freedom if np.isnan(freedom).all() else scipy.special.stdtrit(freedom, 0.975)


def curve(samples: Sequence[Array]) -> Band:
    """The mean over families, at each point of samples shaped [seeds, points]."""
    means = _Means.of(samples)
    value, (down, up) = means.value.mean(0), means.margins()
    return Band(value, value - down, value + up)


def capped_curve(samples: Sequence[Array]) -> Band:
    """As `curve`, with each family's mean held between -CAP and CAP."""
    means = _Means.of(samples)
    t, past = _t(means.freedom), np.abs(means.value) - CAP
    value = means.value.clip(-CAP, CAP).mean(0)
    # A family counts for as much of its interval as lies within the caps.
    error = np.maximum(means.error - np.maximum(past, 0) / t, 1e-9 * means.error)
    down, up = means._replace(error=error).margins()
    # Capping noisy means that lie near a cap pulls their average away from it.
    bias = np.sign(means.value) * np.maximum(means.error - np.abs(past) / 2, 0) / 2
    low = value - down + np.minimum(bias, 0).mean(0)
    high = value + up + np.maximum(bias, 0).mean(0)
    # It need never be wider than if every family were at the end of its own interval.
    below, above = _Means(*(x[None] for x in means)).margins()
    ends = (means.value - np.nan_to_num(below), means.value + np.nan_to_num(above))
    lowest, highest = (end.clip(-CAP, CAP).mean(0) for end in ends)
    return Band(value, np.maximum(low, lowest), np.minimum(high, highest))


def mean(samples: Sequence[Array]) -> Estimate:
    return curve(samples).single()


def capped_mean(samples: Sequence[Array]) -> Estimate:
    return capped_curve(samples).single()


def headline(samples: Sequence[Array]) -> Estimate:
    """The mean score that reports lead with. A lone family outweighs none, so it needs no cap."""
    return capped_mean(samples) if len(samples) > 1 else mean(samples)


def _simulated(statistic: Callable[[Array], Array], samples: Sequence[Array]) -> Estimate:
    """An interval for a statistic of shifts shaped [draws, families], which move each family.

    Each family moves as far as its own t interval allows. The draws are fixed, so no interval
    depends on what else is in the report.
    """
    means = _Means.of(samples)
    scale = np.maximum(*_Means(*(x[None] for x in means)).margins()) / _Z
    shifts = np.random.default_rng(0).normal(size=(1 + DRAWS, len(samples))) * np.nan_to_num(scale)
    shifts[0] = 0
    if np.isnan(means.freedom).any() or not shifts.any():
        return Estimate(float(statistic(shifts[:1])[0]))
    value, *moved = statistic(shifts).tolist()
    margin = float(np.quantile(np.abs(np.subtract(moved, value)), 0.95))
    return Estimate(value, value - margin, value + margin)


def median(samples: Sequence[Array]) -> Estimate:
    """The median of the families' means."""
    means = np.array([x.mean() for x in samples])
    return _simulated(lambda shifts: np.median(means + shifts, axis=1), samples)


def interquartile_mean(samples: Sequence[Array]) -> Estimate:
    """The mean of the middle half of all runs, trimmed as `scipy.stats.trim_mean` does."""
    sizes = np.array([len(x) for x in samples])
    runs, family = np.concatenate(samples), np.repeat(np.arange(len(samples)), sizes)
    shares, cut = 1 / (len(samples) * sizes[family]), (len(runs) // 4) / len(runs)

    def trimmed(shifts: Array) -> Array:
        values = runs + shifts[:, family]
        order = np.argsort(values, axis=1)
        kept = np.diff(shares[order].cumsum(1).clip(cut, 1 - cut), axis=1, prepend=cut)
        return (kept * np.take_along_axis(values, order, 1)).sum(1) / (1 - 2 * cut)

    return _simulated(trimmed, samples)


AGGREGATES: dict[str, Callable[[Sequence[Array]], Estimate]] = {
    "Capped mean": capped_mean,
    "Interquartile mean": interquartile_mean,
    "Median": median,
    "Mean": mean,
}


def _proportion(value: Array, trials: Sequence[int]) -> Band:
    """Clopper and Pearson's interval for a mean of shares, each of so many trials."""
    if min(trials) < 2:
        return Band(value, value * np.nan, value * np.nan)
    n = len(trials) ** 2 / sum(1 / count for count in trials)
    hits, misses = np.maximum(n * value, 1e-9), np.maximum(n * (1 - value), 1e-9)
    low = scipy.special.betaincinv(hits, misses + 1, 0.025)
    high = scipy.special.betaincinv(hits + 1, misses, 0.975)
    return Band(value, low.round(12), high.round(12))


def profile(samples: Sequence[Array], thresholds: Array) -> Band:
    """The share of runs that score above each threshold."""
    shares = [(x[:, None] > thresholds).mean(0) for x in samples]
    return _proportion(np.mean(shares, axis=0), [len(x) for x in samples])


def improvement(ours: Sequence[Array], theirs: Sequence[Array]) -> Estimate:
    """The chance that one of our runs beats one of theirs in a random family. Ties count half.

    It varies no more than a share of as many trials as the smaller sample has seeds.
    """
    pairs = list(zip(ours, map(np.sort, theirs), strict=True))
    wins = [(y.searchsorted(x) + y.searchsorted(x, "right")).mean() / 2 / len(y) for x, y in pairs]
    return _proportion(np.array(np.mean(wins)), [min(len(x), len(y)) for x, y in pairs]).single()


def rate(samples: Sequence[Array], episodes: Sequence[int]) -> Estimate:
    """A mean success rate. Seeds often tie, so the number of scored episodes bounds it as well."""
    band = curve(samples)
    if min(map(len, samples)) < 2:
        return band.single()
    counted = _proportion(band.value, episodes)
    low, high = np.fmin(band.low, counted.low), np.fmax(band.high, counted.high)
    return Band(band.value, low.clip(0, 1), high.clip(0, 1)).single()


def paired(ours: Array, theirs: Array) -> Estimate:
    """The mean difference between runs that share a seed."""
    return mean([ours - theirs])


def relative(ours: Array, theirs: Array) -> Estimate:
    """The paired difference as a share of the rival's mean, for samples shaped [seeds, families].

    The rival's mean is uncertain too, so each seed counts by its pull on the ratio.
    """
    base = theirs.mean(0)
    share = (ours - theirs).mean(0) / np.abs(base)
    pull = (ours - theirs) / np.abs(base) - share * (theirs / base - 1)
    return mean([pull.mean(1)])
