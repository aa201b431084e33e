import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import popbench
from builders import Silent, make_population, make_schema
from popbench.config.study import WorkloadConfig
from popbench.datasets.own_queries import own_workload
from popbench.mechanisms.fusion import Fusion
from popbench.mechanisms.fusion.counts.counting import plan_for
from popbench.mechanisms.fusion.counts.family import Family, from_below
from popbench.mechanisms.fusion.counts.feedback import Feedback
from popbench.mechanisms.fusion.counts.measuring import measure_sizes, measure_sums
from popbench.mechanisms.fusion.counts.outlook import Outlook
from popbench.mechanisms.fusion.counts.shares import People, predict
from popbench.mechanisms.fusion.counts.small_counts import share_out
from popbench.mechanisms.fusion.counts.tracking import track
from popbench.mechanisms.fusion.design import Design
from popbench.mechanisms.fusion.margins import restore
from popbench.mechanisms.fusion.model.mixture import independent
from popbench.mechanisms.topdown_tables import TopDownTables

SCHEMA = make_schema((2, 3, 4), fanouts=(2, 2))
POPULATION = make_population(SCHEMA, 3000)
TABLES = own_workload(SCHEMA, WorkloadConfig(tables=["f0 by f1", "f1 by f2"]))
TRACKED = track(TABLES, 0.03, np.random.default_rng(0))
MODEL = independent(SCHEMA, np.array([9, 1, 1, 5, 20, 1, 2, 3, 30.0]), 3000)
OUTLOOK = Outlook.of(TRACKED, MODEL, 0.01)


def planned(axes):
    design = Design(axes=axes, probes=2000, steps=40)
    return plan_for(TRACKED, MODEL, OUTLOOK, 0.01, design, np.random.default_rng(0))


def heard(population, plan):
    ledger = popbench.Ledger(popbench.Budget(1), "zcdp", noise := Silent())
    sizes = measure_sizes(population, plan.totals, ledger)
    return sizes, measure_sums(population, TRACKED, plan, ledger), ledger, noise.sent


@pytest.mark.parametrize("axes", [3, 12, 384])
def test_no_possible_record_exceeds_the_sensitivity_and_some_reach_it(axes):
    plan, base = planned(axes), POPULATION.take(np.arange(50))
    *_, ledger, before = heard(base, plan)
    ratios = []
    for *codes, region in itertools.product(*map(range, SCHEMA.sizes), (0, 3)):
        grown = popbench.Population(
            SCHEMA, np.column_stack([base.codes, codes]), np.append(base.region, region)
        )
        moved = heard(grown, plan)[3][-1] - before[-1]
        ratios.append(np.linalg.norm(moved) / ledger.entries[-1].sensitivity)
    assert 0.99 < max(ratios) <= 1


@pytest.mark.parametrize("axes", [3, 384])
def test_counts_come_back_from_their_coordinates(axes):
    directions, counts = planned(axes).directions, popbench.count(POPULATION, TRACKED.workload).T
    back = counts[:, :1] * directions.centre + directions.expand(directions.project(counts))
    assert np.allclose(back, counts, atol=1e-6)


@pytest.mark.parametrize("axes", [3, 384])
def test_without_noise_or_clipping_the_truth_satisfies_the_feedback(axes):
    plan = planned(axes)
    plan = replace(plan, rho=1e3 * plan.rho, kept=np.ones_like(plan.kept))
    counts = popbench.count(POPULATION, TRACKED.workload).T.astype(np.float32)
    feedback = Feedback(TRACKED, plan, *heard(POPULATION, plan)[:2], counts[:, 0], np.zeros(1))
    wrong = counts + np.random.default_rng(0).normal(0, 30, counts.shape).astype(np.float32)
    at_truth, elsewhere = feedback._in_counts(counts), feedback._in_counts(wrong)
    assert np.abs(at_truth).max() < 1e-3 * np.abs(elsewhere).max()
    assert np.sum(elsewhere * (wrong - counts)) > 0


def test_one_levels_predicted_error_equals_the_dense_posteriors():
    rng = np.random.default_rng(0)
    mean, spread, centre, precisions = rng.uniform(0.2, 2, (4, 5))
    people = People(mean, spread, np.ones(5), np.full((1, 5), 3.0), centre, centre @ centre)
    one = np.ones(1)
    outlook = Outlook(one, one, one, one, one, one, 40 * one, 0)
    # The population, then the sums: each is the population × its mean, plus a part of its own.
    mixing = np.eye(6)
    mixing[1:, 0] = mean
    prior = mixing @ np.diag([40, *3 * spread]) @ mixing.T
    posterior = np.linalg.inv(np.linalg.inv(prior) + np.diag([0.1, *precisions]))
    counts = np.column_stack([centre, np.eye(5)])
    error = predict(outlook, people, np.array([[0.1, *precisions]]))[0]
    assert error == pytest.approx(np.sqrt(np.trace(counts @ posterior @ counts.T)))


def test_gains_equal_finite_differences_of_the_predicted_error():
    rng = np.random.default_rng(1)
    mean, spread, centre = rng.uniform(0.01, 0.2, (3, 4))
    people = People(mean, spread, np.ones(4), OUTLOOK.doubt(spread), centre, centre @ centre)
    precisions = rng.uniform(0.001, 0.01, (3, 5))
    error, gains = predict(OUTLOOK, people, precisions)
    step = 1e-8 * rng.random(precisions.shape)
    fall = error - predict(OUTLOOK, people, precisions + step)[0]
    assert fall == pytest.approx(np.sum(gains * step) / 2, rel=1e-3)


def test_the_root_from_below_equals_weighted_least_squares():
    rng, hierarchy = np.random.default_rng(0), SCHEMA.hierarchy
    noisy, precision = rng.normal(50, 20, (7, 1)), rng.uniform(0.1, 2, (7, 1))
    values, precisions = ([a[hierarchy.level(d)] for d in range(3)] for a in (noisy, precision))
    from_below(hierarchy, values, precisions)
    design = hierarchy.aggregate(np.eye(4)).T
    covariance = np.linalg.inv(design.T @ (precision * design))
    assert values[0].item() == pytest.approx((covariance @ design.T @ (precision * noisy)).sum())
    assert 1 / precisions[0].item() == pytest.approx(covariance.sum())


@given(
    st.lists(st.floats(-50, 500), min_size=4, max_size=4), st.integers(0, 900), st.integers(0, 9)
)
def test_children_are_whole_and_add_up(means, first, second):
    family, totals = Family(SCHEMA.hierarchy, 2), np.array([first, second])
    whole = family.round(family.reconcile(np.array(means), np.arange(1.0, 5), totals), totals)
    assert whole.min() >= 0 and family.sum(whole).tolist() == [first, second]


@pytest.mark.parametrize("seen", [-3.0, 1.0, 4.0, 15.0])
def test_a_small_counts_posterior_equals_bayes_rule(seen):
    prior_mean, prior, skewed, noise = 2.0, 9.0, 12.0, 4.0
    variance = 1 / (1 / prior + 1 / noise)
    mean = variance * (prior_mean / prior + seen / noise)
    arrays = [np.full((1, 1), x) for x in (mean, variance, prior_mean, prior, skewed)]
    share_out(*arrays, np.array([100.0]), np.array([0, 1]), np.zeros((0, 1)))
    counts = np.arange(100)
    exact = stats.nbinom.pmf(counts, prior_mean**2 / (skewed - prior_mean), prior_mean / skewed)
    exact *= stats.norm.pdf(seen, counts, np.sqrt(noise))
    exact /= exact.sum()
    assert round(arrays[0].item()) == np.searchsorted(np.cumsum(exact), 0.5)
    assert arrays[1].item() == pytest.approx(exact @ counts**2 - (exact @ counts) ** 2, rel=0.02)


@pytest.fixture(scope="module")
def blocks():
    """Simulated blocks: a third are empty, and districts differ in who lives there."""
    schema, rng = make_schema((6, 2), fanouts=(4, 10, 30)), np.random.default_rng(0)
    sizes = rng.lognormal(3, 1, 1200).astype(int) * (rng.random(1200) > 0.33)
    region = np.repeat(np.arange(1200), sizes)
    below = np.cumsum(rng.dirichlet([8, 2, 1, 0.3, 0.1, 0.05], 40), axis=1)[region // 30, :-1]
    codes = [(rng.random((len(region), 1)) > below).sum(axis=1), rng.random(len(region)) > 0.25]
    people = popbench.Population(schema, np.array(codes), region)
    tables = own_workload(schema, WorkloadConfig(tables=["f0 by f1"]))
    rows = popbench.Workload(schema, tables.tables[0].rows)
    ours, rival = (
        popbench.make_release(m, people, tables, popbench.Budget(1), rng, margins=True)
        for m in (Fusion(probes=4000, steps=120), TopDownTables())
    )
    return popbench.count(people, rows), rows, ours, rival


def test_small_regions_gain_without_large_ones_losing(blocks):
    truth, rows, ours, rival = blocks
    errors = [np.abs(made.answer(rows) - truth) for made in (ours, rival)]
    above, leaves = ([e[:, nodes].mean() for e in errors] for nodes in np.s_[:45, 45:])
    assert above[0] < 1.15 * above[1] and leaves[0] < 0.95 * leaves[1]


def test_margins_cover_the_truth_and_survive_being_stored(blocks):
    truth, rows, ours, _ = blocks
    (low, high), released = ours.interval(rows), ours.answer(rows)
    assert (low <= released).all() and (released <= high).all()
    assert ((low <= truth) & (truth <= high)).mean() > 0.88
    assert (high - low).mean() / 2 < 3 * np.abs(released - truth).mean() + 1
    restored = restore(ours.records, ours.output.margins.arrays())
    assert np.array_equal(restored.interval(rows), (low, high))


def test_margins_leave_a_seeded_release_as_it_is():
    quick, budget = Fusion(components=8, fits=1, steps=20, probes=500), popbench.Budget(1)
    known = popbench.random_workloads(SCHEMA, 2, 13, np.random.default_rng(0))[0]
    plain, with_margins = (
        popbench.make_release(quick, POPULATION, known, budget, np.random.default_rng(0), margins=m)
        for m in (False, True)
    )
    assert np.array_equal(plain.records.codes, with_margins.records.codes)
