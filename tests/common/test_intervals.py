import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from popbench.common.intervals import difference, largest, mean, ratio, smallest
from popbench.reporting.findings.crossing import crossing

samples = st.lists(st.integers(1, 500), min_size=2, max_size=8, unique=True)


def runs(values):
    return dict(enumerate(map(float, values)))


def limits(interval):
    return interval.low, interval.high


@given(samples, samples)
def test_means_and_differences_match_scipy(a, b):
    student = stats.ttest_1samp(a, 0).confidence_interval()
    welch = stats.ttest_ind(a, b, equal_var=False).confidence_interval()
    assert limits(mean(runs(a)).interval()) == pytest.approx(tuple(student), abs=1e-6)
    assert limits(difference(runs(a), runs(b)).interval()) == pytest.approx(tuple(welch), abs=1e-6)


def test_a_ratio_is_covered_95_times_in_100():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(1500):
        found = ratio(runs(rng.normal(30, 2, 5)), runs(rng.normal(10, 1, 8))).interval()
        covered += found.low <= 3 <= found.high
    assert 0.93 < covered / 1500 < 0.97


@pytest.mark.parametrize("pick", [smallest, largest])
def test_the_extreme_of_tied_quantities_is_still_covered(pick):
    rng, covered = np.random.default_rng(1), 0
    for _ in range(400):
        found = pick([mean(runs(rng.normal(5, 1, 4))) for _ in range(8)])
        covered += found.low <= 5 <= found.high
    assert covered / 400 > 0.94


def test_one_seed_leaves_only_the_limit_that_it_cannot_move():
    assert all(map(math.isnan, limits(ratio(runs([4]), runs([1, 2])).interval())))
    least = smallest([mean(runs([9])), mean(runs([2, 2, 2]))])
    assert math.isnan(least.low) and (least.value, least.high) == (2, 2)


def test_ratios_of_exact_zeros():
    zero, some = runs([0, 0]), runs([1, 2])
    assert [ratio(*pair).value for pair in [(zero, zero), (some, zero), (zero, some)]] == [
        1,
        math.inf,
        0,
    ]


def by_size(error, sizes=(10, 100, 1000, 10_000)):
    return {size: {0: error(size)} for size in sizes}


@given(st.floats(11, 9_000), st.floats(0.3, 1))
def test_power_laws_cross_where_algebra_says(size, power):
    found = crossing(by_size(lambda n: 7 * (n / size) ** power), by_size(lambda n: 7))
    assert found.size == pytest.approx(size)


def test_a_crossing_outside_the_sizes_tried_is_not_extrapolated():
    assert str(crossing(by_size(lambda n: n), by_size(lambda n: 5))) == "10 or fewer"
    assert str(crossing(by_size(lambda n: n), by_size(lambda n: 1e5))) == "none up to 10,000"
    assert crossing(by_size(lambda n: n, [10]), by_size(lambda n: 5)) is None


def test_the_last_of_several_crossings_counts():
    tables = by_size({10: 0, 100: 20, 1000: 5, 10_000: 20}.get)
    assert crossing(tables, by_size(lambda n: 10)).size == pytest.approx(10**3.5)


def test_a_crossing_carries_the_range_of_its_seeds():
    rival = {size: {0: 200.0, 1: 400.0} for size in (10, 1000)}
    tables = {size: {0: size, 1: size} for size in (10, 1000)}
    assert str(crossing(tables, rival)) == "300 (seeds: 200 – 400)"
