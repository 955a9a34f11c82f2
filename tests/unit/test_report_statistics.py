from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from omrl_core.report import statistics
from omrl_core.report.statistics import Estimate

SCORES = st.integers(-20, 50).map(lambda n: n / 10)  # coarse, so that ties occur
FAMILIES = st.integers(1, 6).flatmap(
    lambda seeds: st.lists(
        st.lists(SCORES, min_size=seeds, max_size=seeds).map(np.array), min_size=1, max_size=5
    )
)
BY_SCIPY = {
    "Mean": lambda runs: runs.mean((0, -1)),
    "Median": lambda runs: np.median(runs.mean(-1), axis=0),
    "Interquartile mean": lambda runs: stats.trim_mean(np.concatenate(runs, -1), 0.25, axis=-1),
    "Capped mean": lambda runs: runs.mean(-1).clip(max=1).mean(0),
}


@given(FAMILIES)
def test_aggregates_agree_with_numpy_and_scipy(samples):
    for name, statistic in statistics.AGGREGATES.items():
        assert statistic(samples).value == pytest.approx(
            BY_SCIPY[name](np.array(samples)), abs=1e-9
        )


@pytest.mark.parametrize("name", BY_SCIPY)
def test_intervals_agree_with_scipy_resampling_each_family(name):
    samples = list(np.random.default_rng(0).normal([[0.2], [0.6], [0.7], [1], [4]], 0.3, (5, 8)))
    expected = stats.bootstrap(
        samples,
        lambda *runs, axis: BY_SCIPY[name](np.array(runs)),
        method="percentile",
        n_resamples=20_000,
        rng=1,
    ).confidence_interval
    found = statistics.AGGREGATES[name](samples)
    assert (found.low, found.high) == pytest.approx(expected, abs=0.05 * np.ptp(expected))


def test_families_weigh_equally_whatever_their_seeds():
    samples = [np.zeros(6), np.ones(2)]
    assert statistics.mean(samples).value == 0.5
    assert statistics.interquartile_mean(samples).value == pytest.approx(0.5)
    assert statistics.profile(samples, np.array([0.5])).value == pytest.approx([0.5])


def test_the_cap_applies_to_a_family_and_not_to_a_seed():
    samples = [np.array([0.6, 1.2]), np.array([4.0, 4.4])]
    assert statistics.capped_mean(samples).value == pytest.approx((0.9 + 1) / 2)


def test_two_seeds_span_the_interval_and_one_seed_gives_none():
    assert statistics.mean([np.array([1.0, 3.0])]) == Estimate(2, 1, 3)
    for statistic in statistics.AGGREGATES.values():
        assert statistic([np.array([0.5]), np.array([0.1, 0.9])]).low is None


def test_a_profile_counts_runs_strictly_above_each_threshold():
    samples = [np.array([0.0, 0.5]), np.array([0.5, 1.0])]
    band = statistics.profile(samples, np.array([-1, 0, 0.5, 1]))
    assert band.value == pytest.approx([1, 0.75, 0.25, 0])
    assert (band.low[2], band.high[2]) == (0, 0.5)


@given(FAMILIES, FAMILIES)
def test_improvement_is_the_mean_mann_whitney_statistic(ours, theirs):
    ours, theirs = ours[: len(theirs)], theirs[: len(ours)]
    with np.errstate(invalid="ignore", divide="ignore"):
        expected = [
            stats.mannwhitneyu(x, y, method="asymptotic").statistic / (len(x) * len(y))
            for x, y in zip(ours, theirs, strict=True)
        ]
    assert statistics.improvement(ours, theirs).value == pytest.approx(np.mean(expected))


def test_improvement_resamples_the_two_algorithms_independently():
    x, y = np.array([1.0, 3, 5]), np.array([0.0, 2, 4])
    every = [
        np.mean(np.array(a)[:, None] > b)
        for a, b in product(product(x, repeat=3), product(y, repeat=3))
    ]
    found = statistics.improvement([x], [y])
    assert (found.low, found.high) == pytest.approx(np.percentile(every, [2.5, 97.5]), abs=0.12)
    assert found.low < 0.5  # the same draws for both would never fall below a half
