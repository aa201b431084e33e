import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, binomtest, norm

from popbench.audit.bounds import (
    Claim,
    epsilon_bound,
    gaussian_epsilon,
    highest_chance,
    lowest_chance,
    power_of,
    rho_bound,
)
from popbench.audit.distinguishing import Event


@given(st.integers(1, 3000), st.floats(0, 1))
def test_intervals_are_scipys_exact_ones(runs, share):
    hits = round(runs * share)
    exact = binomtest(hits, runs).proportion_ci(0.9, method="exact")
    ours = lowest_chance(hits, runs, 0.05), highest_chance(hits, runs, 0.05)
    assert ours == pytest.approx(tuple(exact), abs=1e-9)


@pytest.mark.parametrize(("p", "q"), [(0.73, 0.27), (0.1, 0.01), (0.99, 0.6), (0.5, 0.5)])
def test_bounds_seldom_pass_the_truth_summed_over_all_outcomes(p, q):
    runs, counts = 80, np.arange(81)
    chance = np.outer(binom.pmf(counts, runs, p), binom.pmf(counts, runs, q))
    hits, false_hits = np.meshgrid(counts, counts, indexing="ij")
    a = 1 + np.geomspace(1e-4, 100, 500)
    rho = np.max(np.log(p**a * q ** (1 - a) + (1 - p) ** a * (1 - q) ** (1 - a)) / (a - 1) / a)
    too_high = epsilon_bound(hits, false_hits, runs, 0) > math.log(p / q)
    too_high |= rho_bound(hits, false_hits, runs) > rho + 1e-9
    assert 0 < chance[too_high].sum() < 0.025


def test_bounds_reach_the_truth_with_enough_runs():
    # Randomised response at ε = 1 has ρ = ε·tanh(ε/2), reached at order 1.
    runs = 10**10
    hits = runs * math.e / (1 + math.e)
    assert epsilon_bound(hits, runs - hits, runs, 0) == pytest.approx(1, abs=1e-3)
    assert rho_bound(hits, runs - hits, runs) == pytest.approx(math.tanh(0.5), abs=1e-3)
    assert epsilon_bound(runs / 2, runs / 10, runs, 0.1) == pytest.approx(math.log(4), abs=1e-3)


@pytest.mark.parametrize(("shift", "delta"), [(0.3, 0.01), (2, 1e-3), (1, 1e-9)])
def test_gaussian_epsilon_leaves_exactly_delta_uncovered(shift, delta):
    x, step = np.linspace(-15, 15, 300_001, retstep=True)
    uncovered = norm.pdf(x - shift) - math.exp(gaussian_epsilon(shift, delta)) * norm.pdf(x)
    assert uncovered.clip(0).sum() * step == pytest.approx(delta, rel=1e-4)


def test_the_stated_power_is_where_detection_turns():
    claim, runs, rng = Claim(1, 0, 0.5), 500, np.random.default_rng(0)

    def caught(true_epsilon):
        p = 1 / (1 + math.exp(-true_epsilon))
        hits, false_hits = rng.binomial(runs, [[p], [1 - p]], (2, 2000))
        epsilons, rhos = epsilon_bound(hits, false_hits, runs, 0), rho_bound(hits, false_hits, runs)
        return np.mean([claim.broken_by(*bounds) for bounds in zip(epsilons, rhos, strict=True)])

    assert 0.4 < caught(power_of(claim, runs).true_epsilon_caught) < 0.7
    assert caught(1) < 0.025


def test_an_event_counts_right_and_wrong_calls_on_either_side():
    scores = np.array([[-math.inf, 0, 0, 2], [0, 1, 2, math.inf]])
    assert Event(1, 1).count(scores) == (3, 1)
    assert Event(-1, 0).count(scores) == (3, 1)
    assert Event(-1, -math.inf).count(scores) == (1, 0)
