import itertools
import json
import math

import numpy as np
import pytest
from scipy.special import log_softmax, logsumexp
from scipy.stats import norm

from popbench.errors import PopbenchError
from popbench.privacy.budget import Budget, epsilon_for, rho_for
from popbench.privacy.guarantee import Leak, guarantee_of
from popbench.privacy.ledger import Ledger
from popbench.privacy.noise import SecureNoise, SeededNoise
from popbench.privacy.plain_words import best_guess, in_plain_words, most_certainty
from popbench.privacy.public_files import refuse_private


def stated(accounting="zcdp", notes=(), size=1, totals=False, measured=True, noise=None, epsilon=1):
    noise = noise or SecureNoise()
    budget = Budget(epsilon, 1e-9, "person" if size == 1 else "household", size)
    ledger = Ledger(budget, accounting, noise)
    if measured:
        measure = ledger.gaussian if accounting == "zcdp" else ledger.laplace
        measure(np.array([3]), ledger.total, "a count")
    if totals:
        ledger.disclose(np.array([3]), "the population of each state")
    return guarantee_of(ledger, noise, notes)


def test_a_plain_caveat_does_not_stop_publication():
    guarantee = stated(notes=["The data is simulated."])
    assert guarantee.for_publication and not guarantee.not_for_publication_because
    notes = " ".join(guarantee.unprotected)
    assert "one row for each person" in notes and "Refusals are not protected" in notes


@pytest.mark.parametrize(
    ("changed", "reason"),
    [
        ({"notes": ["Bins leak.", Leak("Bins leak.")]}, "Bins leak."),
        ({"measured": False}, "paid for no measurement"),
        ({"noise": SeededNoise(np.random.default_rng(0))}, "noise is seeded"),
        ({"accounting": "none"}, "No differential privacy"),
    ],
)
def test_what_stops_publication_is_named_first(changed, reason):
    guarantee = stated(**changed)
    assert guarantee.for_publication is False
    heading, text = in_plain_words(guarantee)[0]
    assert heading == "Not for publication" and reason in text
    assert len(set(guarantee.unprotected)) == len(guarantee.unprotected)


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("accounting", ["zcdp", "pure"])
def test_the_figure_for_equal_totals_is_the_worst_loss_of_an_exchange(accounting, size):
    """Each person adds −1, 0 or 1 to one sum, which has the sensitivity that was stated."""
    guarantee = stated(accounting, size=size, totals=True)
    sums = [sum(unit) for unit in itertools.product([-1, 0, 1], repeat=size)]
    shift, scale = max(sums) - min(sums), guarantee.ledger[0].scale
    z, totals = np.arange(-2000, 2001), guarantee.exact_totals
    if accounting == "pure":
        assert totals.epsilon == pytest.approx(np.max(np.abs(z - shift) - np.abs(z)) / scale)
    else:
        p, q = (log_softmax(-(((z - m) / scale) ** 2) / 2) for m in (0, shift))
        assert totals.rho == pytest.approx(logsumexp(2 * p - q) / 2)
        assert rho_for(totals.epsilon, 1e-9) == pytest.approx(totals.rho)
    assert ("of the same size" in totals.neighbours) == (size > 1)
    assert "population of each state" in guarantee.statement
    assert f"ε = {totals.epsilon:g}" in guarantee.statement
    stored = json.loads(json.dumps(guarantee.to_json()))
    assert stored["exact_totals"]["disclosed"] == ["the population of each state"]
    assert stored["relation"]["size"] == size and stored["for_publication"]


@pytest.mark.parametrize("delta", [1e-12, 1e-5, 0.01])
@pytest.mark.parametrize("epsilon", [0.01, 1, 50])
def test_the_two_conversions_undo_each_other(epsilon, delta):
    assert epsilon_for(rho_for(epsilon, delta), delta) == pytest.approx(epsilon)


@pytest.mark.parametrize("epsilon", [0.1, 1, 3, 10, 50])
def test_the_best_guess_bounds_gaussian_noise_and_is_met_by_randomised_response(epsilon):
    rho = rho_for(epsilon, 1e-9)
    gaussian = norm.cdf(math.sqrt(2 * rho) / 2)
    assert gaussian <= best_guess(epsilon, 1e-9, rho) < gaussian + 0.1
    assert best_guess(epsilon, 0, epsilon**2 / 2) == pytest.approx(1 / (1 + math.exp(-epsilon)))


def test_plain_words_give_the_figure_that_holds():
    def strength(**changed):
        return dict(in_plain_words(stated(**changed)))["How strong the protection is"]

    assert "at most 55 times" in strength()
    assert "at most 59 times" in strength(totals=True) and "each state" in strength(totals=True)
    assert "at most 74 times" in strength(accounting="pure")
    assert "right every time" in strength(epsilon=100)


def test_the_private_file_is_refused_as_a_public_one_under_any_name(tmp_path):
    private, copy, link, other = (tmp_path / name for name in "abcd")
    private.write_text("cell\nx\n"), copy.write_text("cell\nx\n"), other.write_text("cell\ny\n")
    link.symlink_to(private)
    for path in (private, copy, link):
        with pytest.raises(PopbenchError, match="as the list, which must be public"):
            refuse_private(path, [tmp_path / "absent", private], "the list")
    refuse_private(other, [private], "the list")


@pytest.mark.parametrize("size", [1, 2])
def test_twice_rho_is_the_worst_loss_of_an_exchange_among_counts(size):
    """Each of a unit's people is in one of two cells, or in neither."""
    budget = Budget(1, 1e-9, "person" if size == 1 else "household", size)
    ledger = Ledger(budget, "zcdp", SecureNoise(), only_counts=True)
    sigma = ledger.gaussian(np.array([3, 4]), ledger.total, "two cells").sigma
    ledger.disclose(np.array([7]), "the population")
    people = np.array([[1, 0], [0, 1], [0, 0]])
    units = [sum(unit) for unit in itertools.product(people, repeat=size)]
    z = np.arange(-2000, 2001)

    def divergence(shift):
        p, q = (log_softmax(-(((z - m) / sigma) ** 2) / 2) for m in (0, shift))
        return logsumexp(2 * p - q) / 2

    worst = max(sum(map(divergence, a - b)) for a in units for b in units)
    assert guarantee_of(ledger, SecureNoise(), []).exact_totals.rho == pytest.approx(worst)


def test_a_ledger_of_counts_refuses_a_selection():
    ledger = Ledger(Budget(1), "zcdp", SecureNoise(), only_counts=True)
    with pytest.raises(PopbenchError, match="is a selection"):
        ledger.select(np.zeros(2), ledger.total, "a choice")


@pytest.mark.parametrize("epsilon", [0.5, 1, 3])
def test_the_unlucky_few_are_no_worse_off_than_is_stated(epsilon):
    """Under Gaussian noise the privacy loss is normal, with mean ρ and variance 2ρ."""
    rho = rho_for(epsilon, 1e-9)
    sure = 1 / (1 + math.exp(-norm.isf(0.01, rho, math.sqrt(2 * rho))))
    assert sure <= most_certainty(epsilon, 1e-9, rho) < sure + 0.06
