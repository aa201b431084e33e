import math

import numpy as np
import opendp.prelude as dp
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

from popbench.audit.bounds import gaussian_epsilon
from popbench.errors import PopbenchError
from popbench.privacy.budget import Budget, rho_for

epsilons = st.floats(-3, 2).map(lambda power: 10**power)
deltas = st.floats(-18, -2).map(lambda power: 10**power)


@pytest.mark.parametrize(
    ("epsilon", "rho"),
    [
        (0.125, 0.00021964),
        (0.25, 0.00084453),
        (0.5, 0.0032420),
        (1, 0.012392),
        (2, 0.046937),
        (3, 0.10154),
    ],
)
def test_the_budgets_of_the_new_york_study(epsilon, rho):
    assert Budget(epsilon, 1 / 197_512**2).rho == pytest.approx(rho, rel=5e-5)


@given(epsilons, deltas)
def test_rho_gives_back_delta_at_the_best_order(epsilon, delta):
    rho = rho_for(epsilon, delta)

    def log_delta(log_excess):
        a = 1 + math.exp(log_excess)
        return (a - 1) * (a * rho - epsilon) + a * math.log1p(-1 / a) - log_excess

    best = minimize_scalar(log_delta, bounds=(-10, 15), options={"xatol": 1e-9})
    assert best.fun == pytest.approx(math.log(delta), abs=1e-6)


@given(epsilons, deltas)
def test_rho_lies_between_the_simple_bound_and_the_gaussians_own(epsilon, delta):
    rho = rho_for(epsilon, delta)
    assert rho + 2 * math.sqrt(rho * -math.log(delta)) > epsilon
    assert gaussian_epsilon(math.sqrt(2 * rho), delta) < epsilon


@pytest.mark.parametrize(("epsilon", "delta"), [(0.125, 1e-9), (1, 0.01), (3, 1e-11), (20, 1e-6)])
def test_opendp_converts_rho_back_to_the_same_epsilon(epsilon, delta):
    dp.enable_features("contrib")
    sigma = 1 / math.sqrt(2 * rho_for(epsilon, delta))
    gaussian = dp.m.make_gaussian(dp.atom_domain(T=int), dp.absolute_distance(T=int), sigma)
    profile = dp.c.make_zCDP_to_approxDP(gaussian).map(1)
    assert profile.epsilon(delta) == pytest.approx(epsilon, rel=1e-6)


def test_rho_is_positive_and_rises_over_the_whole_range_of_epsilon():
    for delta in (1e-300, 1e-9, 0.5):
        rhos = [rho_for(float(epsilon), delta) for epsilon in np.geomspace(1e-6, 1e9, 16)]
        assert rhos[0] > 0 and (np.diff(rhos) > 0).all()


@pytest.mark.parametrize("epsilon", [0, -1, math.nan, math.inf])
def test_a_meaningless_epsilon_is_refused(epsilon):
    with pytest.raises(PopbenchError, match="ε must be between"):
        Budget(epsilon)


@pytest.mark.parametrize("delta", [0, 1, -0.1, math.nan])
def test_a_meaningless_delta_is_refused(delta):
    with pytest.raises(PopbenchError, match="δ must be above 0"):
        Budget(1, delta)
