import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax, logsumexp

from popbench.audit.transcripts import Recorder
from popbench.errors import PopbenchError
from popbench.privacy.budget import Budget
from popbench.privacy.guarantee import guarantee_of
from popbench.privacy.ledger import Ledger, Overdrawn
from popbench.privacy.noise import SecureNoise, SeededNoise

COUNTS = np.array([3, 0, 8])
CALLS = [("zcdp", "gaussian"), ("zcdp", "select"), ("pure", "laplace")]


def open_ledger(accounting, unit_size=1):
    noise = Recorder(SeededNoise(np.random.default_rng(0)))
    budget = Budget(1, 1e-9, "person" if unit_size == 1 else "household", unit_size)
    return Ledger(budget, accounting, noise), noise.draws


def rho_between(log_p, log_q):
    """The largest Rényi divergence over its order, from the definition."""
    orders = (1.01, 1.5, 2, 4, 10)
    return max(logsumexp(a * log_p + (1 - a) * log_q) / (a - 1) / a for a in orders)


@pytest.mark.parametrize(("accounting", "method"), CALLS)
@given(shares=st.lists(st.floats(0.01, 0.7), max_size=8))
def test_spending_stops_at_the_budget_and_a_refusal_draws_nothing(accounting, method, shares):
    ledger, draws = open_ledger(accounting)
    paid = []
    for share in shares:
        if math.fsum([*paid, share]) > 1 + 1e-9:
            with pytest.raises(Overdrawn, match=r"'a table' costs .* is left"):
                getattr(ledger, method)(COUNTS, share * ledger.total, "a table")
        elif math.fsum([*paid, share]) <= 1:
            getattr(ledger, method)(COUNTS, share * ledger.total, "a table")
            paid.append(share)
    assert len(draws) == len(ledger.entries) == len(paid)
    assert ledger.spent == pytest.approx(sum(paid) * ledger.total)


@pytest.mark.parametrize("parts", [3, 7, 49, 300])
def test_equal_parts_use_the_whole_budget_and_no_more(parts):
    ledger, _ = open_ledger("zcdp")
    for _ in range(parts):
        ledger.gaussian(COUNTS, ledger.total / parts, "a part")
    with pytest.raises(Overdrawn):
        ledger.gaussian(COUNTS, ledger.total * 1e-9, "one more")


@pytest.mark.parametrize(("accounting", "method"), CALLS)
@pytest.mark.parametrize(
    ("cost", "sensitivity"),
    [(0, 1), (-1e-3, 1), (math.nan, 1), (1e-3, 0), (1e-3, -1), (1e-3, math.nan), (1e-3, math.inf)],
)
def test_a_free_or_meaningless_measurement_is_refused(accounting, method, cost, sensitivity):
    ledger, draws = open_ledger(accounting)
    with pytest.raises(PopbenchError, match="positive cost and sensitivity"):
        getattr(ledger, method)(COUNTS, cost, "a table", sensitivity)
    assert not draws and ledger.spent == 0


@pytest.mark.parametrize(
    ("accounting", "method"), [("pure", "gaussian"), ("pure", "select"), ("zcdp", "laplace")]
)
def test_epsilon_and_rho_are_never_added_together(accounting, method):
    with pytest.raises(PopbenchError, match="needs a mechanism with accounting"):
        getattr(open_ledger(accounting)[0], method)(COUNTS, 1e-3, "a table")


@pytest.mark.parametrize(("accounting", "method"), [("zcdp", "gaussian"), ("pure", "laplace")])
def test_fractions_are_refused_before_any_charge(accounting, method):
    ledger, _ = open_ledger(accounting)
    with pytest.raises(PopbenchError, match="Only integer counts"):
        getattr(ledger, method)(COUNTS / 2, 1e-3, "shares")
    assert ledger.spent == 0


@pytest.mark.parametrize("unit_size", [1, 4])
@pytest.mark.parametrize(("accounting", "method"), CALLS)
def test_the_charge_is_the_exact_privacy_loss_of_the_noise_drawn(accounting, method, unit_size):
    ledger, draws = open_ledger(accounting, unit_size)
    getattr(ledger, method)(COUNTS, 0.01, "a table", 2)
    scale, shift, z = draws[0].request[2], 2 * unit_size, np.arange(-40_000, 40_001)
    if method == "laplace":
        loss = np.max(np.abs(z - shift) - np.abs(z)) / scale
    elif method == "gaussian":
        loss = rho_between(*(log_softmax(-(((z - m) / scale) ** 2) / 2) for m in (0, shift)))
    else:
        moved = np.array([shift, -shift]) / scale
        loss = rho_between(log_softmax(moved / 2), log_softmax(-moved / 2))
    assert 0.0098 < loss <= 0.01 * (1 + 1e-6)
    assert (ledger.entries[0].scale, ledger.entries[0].sensitivity) == (scale, shift)


@pytest.mark.parametrize(
    ("accounting", "stated"),
    [("pure", (1, 0, 0.5)), ("zcdp", (1, 1e-9, Budget(1).rho)), ("none", (None, None, None))],
)
def test_a_guarantee_states_its_parameters_or_that_it_has_none(accounting, stated):
    ledger, _ = open_ledger(accounting, unit_size=4)
    (ledger.gaussian if accounting == "zcdp" else ledger.laplace)(COUNTS, 1e-3, "a table")
    stored = json.loads(json.dumps(guarantee_of(ledger, SecureNoise(), ["A note."]).to_json()))
    assert (stored["epsilon"], stored["delta"], stored["rho"]) == stated
    assert stored["for_publication"] == (accounting != "none")
    assert ("household of at most 4" in stored["statement"]) == (accounting != "none")
    assert "A note." in stored["unprotected"]
