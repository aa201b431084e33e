"""Weighted counts, and weighted releases from mechanisms that know nothing of weights."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import pytest

import popbench
from builders import make_population, make_schema, weighted
from popbench.data.schema import Weighting
from popbench.mechanisms.baselines import Independent, Sample
from popbench.mechanisms.mst import MST
from popbench.mechanisms.weighting.means import measure_means
from popbench.privacy.noise import SeededNoise

PLAIN = make_population(make_schema(fanouts=(2, 2)), 5000)
QUERIES = ((), ((0, (1,)),), ((0, (0,)), (1, (0, 2))))


class Leaves(popbench.Mechanism):
    """A plug-in that reads its budget from the budget itself, not from the ledger's total."""

    def run(self, population, workload, ledger, rng):
        hierarchy = population.schema.hierarchy
        exact = popbench.count(population, workload)[:, -hierarchy.n_leaves :]
        if self.accounting == "pure":
            noisy = ledger.laplace(exact, ledger.budget.epsilon, "leaves", len(workload))
        else:
            noisy = ledger.gaussian(exact, ledger.budget.rho, "leaves", len(workload) ** 0.5)
        return popbench.NoisyTables(workload, hierarchy.aggregate(noisy.counts))


class PureLeaves(Leaves):
    accounting: ClassVar = "pure"


def by_hand(population):
    found = np.zeros((len(QUERIES), 4))
    for codes, leaf, weight in zip(
        population.codes.T, population.region, population.weight, strict=True
    ):
        found[:, leaf] += [weight * all(codes[f] in own for f, own in q) for q in QUERIES]
    return population.schema.hierarchy.aggregate(found)


def release(mechanism, population, epsilon=100, **options):
    workload, rng = popbench.Workload(population.schema, QUERIES), np.random.default_rng(0)
    budget = popbench.Budget(epsilon)
    made = popbench.make_release(mechanism, population, workload, budget, rng, **options)
    return made, made.answer(workload)


@pytest.mark.parametrize("people", [0, 64, 301])
def test_true_counts_use_the_real_weights(people):
    population = weighted(PLAIN.take(np.arange(people)), scale=0.3)
    counts = popbench.count(population, popbench.Workload(population.schema, QUERIES))
    assert counts.dtype.kind == "i" and np.abs(counts - by_hand(population)).max() < 1
    assert np.array_equal(population.marginal([3]), counts[0, -4:])


@pytest.mark.parametrize("mechanism", [MST(), Leaves(), PureLeaves(), Sample(percent=100)])
@pytest.mark.parametrize("scale", [0.25, 40])
def test_releases_estimate_weighted_counts_in_whole_numbers(mechanism, scale):
    population = weighted(PLAIN, scale)
    made, answers = release(mechanism, population)
    assert answers.dtype.kind == "i"
    assert answers[:, 0] == pytest.approx(by_hand(population)[:, 0], rel=0.02)
    assert abs(answers[0, 0] - population.weight.sum()) < 1 + 3 * scale * 9
    assert any("not how the weights were made" in note for note in made.guarantee.unprotected)
    if made.guarantee.holds:
        assert made.guarantee.epsilon == 100
        assert made.guarantee.spent == pytest.approx(made.guarantee.budget)
    if made.records is not None:
        assert made.records.weight.min() >= 1 and np.array_equal(by_hand(made.records), answers)


def test_one_way_totals_are_weighted_even_if_the_mechanism_relates_nothing_to_the_band():
    population = weighted(PLAIN)
    answers, truth = release(Independent(), population)[1], by_hand(population)
    unweighted = truth[0, 0] * PLAIN.codes[0].mean()
    assert answers[1, 0] == pytest.approx(truth[1, 0], rel=0.01) != unweighted


def test_rows_of_weight_zero_count_for_nobody():
    population = weighted(PLAIN)
    zeroed = replace(population, weight=population.weight * (population.region > 0))
    without = population.take(np.flatnonzero(population.region > 0))
    assert np.array_equal(release(MST(), zeroed)[1], release(MST(), without)[1])


@pytest.mark.parametrize("accounting", ["zcdp", "pure"])
def test_no_weight_moves_the_means_by_more_than_is_paid_for(accounting):
    heard = []

    class Listener(SeededNoise):
        def gaussian(self, counts, sigma):
            heard.append(counts)
            return counts

        laplace = gaussian

    population = weighted(PLAIN.take(np.arange(6)))
    population = replace(population, weight=np.array([0, 10, 17.3, 30, 89.9, 90]))
    for left_out in range(6, -1, -1):
        ledger = popbench.Ledger(popbench.Budget(1), accounting, Listener(None))
        measure_means(population.take(np.flatnonzero(np.arange(6) != left_out)), ledger, 0.001)
    moved = [np.abs(heard[0] - counts).sum() for counts in heard[1:]]
    assert moved == [ledger.entries[0].sensitivity] * 5 + [0]


def test_people_invented_in_an_empty_band_are_not_magnified():
    class Inflating(popbench.Mechanism):
        def run(self, population, workload, ledger, rng):
            made = population.take(np.arange(-500, len(population)))
            made.codes[-1, :500] = 2
            return popbench.SyntheticRecords(made)

    population = weighted(PLAIN)
    schema = replace(population.schema, weight=Weighting("w", (10, 30, 90, 9999)))
    answers = release(Inflating(), replace(population, schema=schema))[1]
    assert answers[0, 0] == pytest.approx(population.weight.sum(), rel=0.01)


def test_a_prior_gets_the_band_too():
    class FromPrior(popbench.Mechanism):
        def run(self, population, workload, ledger, rng):
            assert population.prior.schema.features == population.schema.features
            return popbench.SyntheticRecords(replace(population.prior, schema=population.schema))

    population = weighted(PLAIN)
    for prior, is_close in [(population, True), (PLAIN, False)]:
        answers = release(FromPrior(), replace(population, prior=prior))[1]
        assert (answers[1, 0] == pytest.approx(by_hand(population)[1, 0], rel=0.01)) == is_close


def test_paying_for_the_weights_does_not_vouch_for_a_mechanism_that_paid_nothing():
    class Copy(popbench.Mechanism):
        def run(self, population, workload, ledger, rng):
            return popbench.SyntheticRecords(population)

    population = weighted(PLAIN)
    arguments = (population, popbench.Workload(population.schema, ()), popbench.Budget(1))
    assert not popbench.make_release(Copy(), *arguments).guarantee.for_publication
    assert popbench.make_release(MST(), *arguments).guarantee.for_publication


def test_margins_are_refused_before_anything_is_spent():
    with pytest.raises(popbench.PopbenchError, match="Weighted counts have no margins"):
        release(Independent(), weighted(PLAIN), margins=True)
