"""Each statistic against numpy or scipy, and how often each interval holds the truth."""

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
    "Capped mean": lambda runs: runs.mean(-1).clip(-1, 1).mean(0),
}


@given(FAMILIES)
def test_aggregates_agree_with_numpy_and_scipy(samples):
    for name, statistic in statistics.AGGREGATES.items():
        assert statistic(samples).value == pytest.approx(
            BY_SCIPY[name](np.array(samples)), abs=1e-9
        )


def test_symmetric_seeds_get_student_s_interval():
    for sample in ([1.0, 3.0], [0.2, 0.5, 0.8], [1.0, 2, 4, 5]):
        found = statistics.mean([np.array(sample)])
        expected = stats.ttest_1samp(sample, 0).confidence_interval()
        assert (found.low, found.high) == pytest.approx(tuple(expected))


def test_one_collapsed_seed_stretches_the_interval_downwards_alone():
    sample = np.array([0.9, 1.0, 0.95, 0.1])
    found, student = statistics.mean([sample]), stats.ttest_1samp(sample, 0).confidence_interval()
    assert found.high == pytest.approx(student.high)
    assert found.low < student.low - 0.2


def test_families_weigh_equally_whatever_their_seeds():
    samples = [np.zeros(6), np.ones(2)]
    assert statistics.mean(samples).value == 0.5
    assert statistics.interquartile_mean(samples).value == pytest.approx(0.5)
    assert statistics.profile(samples, np.array([0.5])).value == pytest.approx([0.5])


def test_the_cap_applies_to_a_family_and_not_to_a_seed():
    samples = [np.array([0.6, 1.2]), np.array([4.0, 4.4])]
    assert statistics.capped_mean(samples).value == pytest.approx((0.9 + 1) / 2)


def test_one_seed_or_seeds_that_tie_give_no_interval():
    assert statistics.mean([np.array([0.1, 0.1, 0.1])]) == Estimate(pytest.approx(0.1))
    for statistic in statistics.AGGREGATES.values():
        assert statistic([np.array([0.5]), np.array([0.1, 0.9])]).low is None


def test_a_profile_counts_runs_strictly_above_each_threshold():
    samples = [np.array([0.0, 0.5]), np.array([0.5, 1.0])]
    band = statistics.profile(samples, np.array([-1, 0, 0.5, 1]))
    assert band.value == pytest.approx([1, 0.75, 0.25, 0])
    assert (band.low[2], band.high[2]) == pytest.approx(
        tuple(stats.binomtest(1, 4).proportion_ci())
    )


@given(FAMILIES, FAMILIES)
def test_improvement_is_the_mean_mann_whitney_statistic(ours, theirs):
    ours, theirs = ours[: len(theirs)], theirs[: len(ours)]
    with np.errstate(invalid="ignore", divide="ignore"):
        expected = [
            stats.mannwhitneyu(x, y, method="asymptotic").statistic / (len(x) * len(y))
            for x, y in zip(ours, theirs, strict=True)
        ]
    assert statistics.improvement(ours, theirs).value == pytest.approx(np.mean(expected))


def test_a_weak_experts_noise_does_not_widen_the_capped_mean():
    steady = np.array([0.48, 0.5, 0.52])
    alone, found = (
        statistics.mean([steady]),
        statistics.capped_mean([steady, np.array([7, 8.0, 9])]),
    )
    assert (found.low, found.high) == pytest.approx(((alone.low + 1) / 2, (alone.high + 1) / 2))


# Each has mean 0. An exponential tail is a long one: its skewness is 2.
NOISES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "skewed": lambda rng, shape: 1 - rng.exponential(size=shape),
}
# Each family's true mean, and the spread of its seeds.
CASES = {
    "one family": ([0.5], [0.1]),
    "one noisy family": ([0.3, 0.5, 0.55, 0.6, 0.7, 0.9], [0.01, 0.01, 0.1, 0.01, 0.01, 0.01]),
    "a weak expert": ([0.5, 0.9, 1, 1, 1.05, 7.5], [0.1] * 5 + [2]),
    "many near the cap": ([1] * 15 + [0.9] * 5, [0.05] * 20),
}
SEEDS = (2, 3, 4, 6, 10)


def draw(case, noise, seeds, trials, stream=0):
    """[families, seeds, trials]"""
    means, spreads = np.array(CASES[case])[:, :, None, None]
    rng = np.random.default_rng([seeds, stream])
    return means + spreads * NOISES[noise](rng, (len(means), seeds, trials))


def coverage(estimates, truth):
    """An estimate that has no interval counts as a miss."""
    return np.mean(
        [e.low is not None and e.low - 1e-9 <= truth <= e.high + 1e-9 for e in estimates]
    )


def covered(band, truth):
    return np.mean((band.low - 1e-9 <= truth) & (truth <= band.high + 1e-9))


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("case", CASES)
def test_means_and_curves_cover_the_truth(case, noise):
    means = np.array(CASES[case][0])
    for seeds in SEEDS:  # each point of a curve is one trial
        samples = list(draw(case, noise, seeds, 5000))
        assert covered(statistics.curve(samples), means.mean()) >= 0.9
        assert covered(statistics.capped_curve(samples), means.clip(max=1).mean()) >= 0.9


def test_the_interval_of_a_mean_is_no_wider_than_it_must_be():
    for seeds in SEEDS:
        samples = list(draw("one family", "normal", seeds, 5000))
        assert covered(statistics.curve(samples), 0.5) <= 0.97


@pytest.mark.slow
@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("case", list(CASES)[1:3])
def test_statistics_across_families_cover_the_truth(case, noise):
    ours, theirs = (draw(case, noise, 20_000, 1, stream)[..., 0] for stream in (1, 2))
    theirs, thresholds = theirs - 0.03, np.array([0.52, 0.95])
    chance, shares = np.mean(ours > theirs), (ours[..., None] > thresholds).mean((0, 1))
    gain = np.mean(0.03 / theirs.mean(1))
    for seeds in (2, 4):
        trials = draw(case, noise, seeds, 300).transpose(2, 0, 1)
        rivals = draw(case, noise, seeds, 300, 3).transpose(2, 0, 1) - 0.03
        pairs = list(zip(trials, rivals, strict=True))
        middle = stats.trim_mean(ours.ravel(), (trials[0].size // 4) / trials[0].size)
        profiles = [statistics.profile(x, thresholds) for x in trials]
        found = {
            "median": coverage(map(statistics.median, trials), np.median(CASES[case][0])),
            "IQM": coverage(map(statistics.interquartile_mean, trials), middle),
            "improvement": coverage([statistics.improvement(x, y) for x, y in pairs], chance),
            "gain": coverage([statistics.paired(x[2], y[2]) for x, y in pairs], 0.03),
            "relative gain": coverage([statistics.relative(x.T, y.T) for x, y in pairs], gain),
            "profile": np.mean([covered(band, shares) for band in profiles]),
        }
        assert min(found.values()) >= 0.9, (seeds, found)


@pytest.mark.parametrize("truth", [0.03, 0.5, 0.95])
def test_success_rates_cover_the_truth_though_seeds_tie(truth):
    for seeds in (2, 4):
        trials = np.random.default_rng(seeds).binomial(10, truth, (300, seeds)) / 10
        assert coverage([statistics.rate([x], [10 * seeds]) for x in trials], truth) >= 0.9


@pytest.mark.parametrize("chance", [0.1, 0.3])
def test_collapses_are_covered_once_a_sample_shows_both_outcomes(chance):
    """Seeds that all did well cannot tell that some collapse; nothing else escapes."""
    for seeds in (*SEEDS, 25):
        rng = np.random.default_rng(seeds)
        collapsed = rng.random((seeds, 5000)) < chance
        runs = np.where(collapsed, 0, 0.9) + rng.normal(0, 0.03, collapsed.shape)
        truth, shown = 0.9 * (1 - chance), collapsed.any(0) & ~collapsed.all(0)
        assert covered(statistics.curve([runs[:, shown]]), truth) >= 0.95
        assert covered(statistics.curve([runs]), truth) >= 0.9 or (1 - chance) ** seeds > 0.08


def test_the_chance_of_improvement_is_covered_even_where_seeds_collapse():
    for seeds in (2, 4):
        rng = np.random.default_rng(seeds)
        ours, theirs = (rng.random((300, seeds)) > 0.15) * 0.9, rng.normal(0.5, 0.01, (300, seeds))
        found = [statistics.improvement([x], [y]) for x, y in zip(ours, theirs, strict=True)]
        assert coverage(found, 0.85) >= 0.9
