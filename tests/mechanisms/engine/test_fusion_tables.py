"""Fusion beside topdown_tables on simulated regions: errors, small groups, margins and notes."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize
from table_problems import rows_of, table, workload_of

import popbench
from builders import make_schema
from popbench.data.schema import Rule
from popbench.mechanisms.consistency.families import nearest_shares
from popbench.mechanisms.engine.small_counts import posterior
from popbench.mechanisms.fusion import Fusion
from popbench.mechanisms.topdown_tables import TopDownTables

FUSION = Fusion(components=32, fits=2, steps=150, probes=5000)


def release(mechanism, population, workload, epsilon, seed=0, margins=True):
    budget, rng = popbench.Budget(epsilon), np.random.default_rng(seed)
    return popbench.make_release(mechanism, population, workload, budget, rng, margins=margins)


def published(made, population, workload):
    """True and released counts and both ends of their intervals, each over (rows, nodes)."""
    sheets = [rows_of(population.schema, one) for one in workload.tables]
    each = [(popbench.count(population, s), made.answer(s), *made.interval(s)) for s in sheets]
    return [np.vstack(part) for part in zip(*each, strict=True)]


def rms(errors):
    return np.sqrt(np.mean(errors**2.0))


def least_coverage(truth, low, high):
    covered, classes = (low <= truth) & (truth <= high), np.digitize(truth, [1, 5, 10, 25, 100])
    return min(covered[classes == size].mean() for size in range(6))


@given(st.lists(st.floats(-50, 500), min_size=4, max_size=4), st.integers(1, 900))
def test_weighted_shares_are_those_of_a_root_finder(targets, total):
    targets, variances = np.array([targets]), np.array([[0.01, 1, 3, 40]])
    shift = optimize.brentq(
        lambda s: np.maximum(targets - s * variances, 0).sum() - total, -1e6, 1e6
    )
    ours = nearest_shares(targets, np.array([[total]]), np.array([0, 4]), variances)
    assert ours == pytest.approx(np.maximum(targets - shift * variances, 0), abs=1e-6)


@pytest.mark.parametrize(("guess", "shape"), [(2, 0.1), (10, 0.5), (200, 40)])
def test_the_learned_prior_does_nearly_as_well_as_bayes_rule_with_the_true_one(guess, shape):
    rng = np.random.default_rng(0)
    truth = rng.poisson(rng.gamma(shape, guess / shape, 20_000))
    readings = truth + rng.normal(0, 10, len(truth))
    values, times = np.unique(truth, return_counts=True)
    weights = times * np.exp(-0.5 * ((readings[:, None] - values) / 10) ** 2)
    best = rms(weights @ values / weights.sum(axis=1) - truth)
    found = posterior(readings, np.full(len(truth), 100.0), np.full(len(truth), float(guess)))
    assert rms(found.means - truth) < 1.03 * best
    assert np.sqrt(found.variances.mean()) == pytest.approx(best, rel=0.1)


@pytest.fixture(scope="module")
def blocks():
    """A third are empty, and one in twenty is an enclave of a group that is rare around it."""
    schema, rng = make_schema((6, 2), fanouts=(4, 20, 30)), np.random.default_rng(0)
    sizes = rng.lognormal(3.7, 0.9, 2400).astype(int) * (rng.random(2400) > 0.33)
    shares = rng.dirichlet([16, 2, 1, 0.3, 0.1, 0.05], 80).repeat(30, axis=0)
    is_enclave = (rng.random(2400) < 0.05) & (sizes > 30)
    shares[is_enclave] = [0.3, 0, 0, 0.7, 0, 0]
    region = np.repeat(np.arange(2400), sizes)
    race = (rng.random((len(region), 1)) > np.cumsum(shares, axis=1)[region, :-1]).sum(axis=1)
    people = popbench.Population(schema, np.array([race, rng.random(len(race)) > 0.25]), region)
    enclaves = 3 * 3 + 2, np.flatnonzero(is_enclave) + 85  # the row of that group's total
    return people, workload_of(schema, [table(schema, 0, 1)]), enclaves


@pytest.mark.parametrize("epsilon", [0.125, 1, 4])
def test_on_blocks_fusion_errs_less_and_keeps_enclaves_and_both_cover_them(blocks, epsilon):
    people, workload, enclaves = blocks
    errors, kept = [], []
    for mechanism in (FUSION, TopDownTables()):
        truth, counts, low, high = published(
            release(mechanism, people, workload, epsilon), people, workload
        )
        errors.append(rms((counts - truth)[:, 85:]))
        kept.append(counts[enclaves].sum() / truth[enclaves].sum())
        assert least_coverage(truth, low, high) >= 0.85
        assert ((low <= truth) & (truth <= high))[enclaves].mean() >= 0.8
        assert ((low <= truth) & (truth <= high))[truth >= 100].mean() < 0.97
    assert errors[0] < errors[1] and kept[0] > kept[1] - 0.05


@pytest.fixture(scope="module")
def office():
    """Six kinds of people, mixed differently in each region. No table has all the features."""
    schema, rng = make_schema((8, 5, 6, 4, 7), fanouts=(5, 10)), np.random.default_rng(0)
    region = np.repeat(np.arange(50), 800)
    mixes = np.cumsum(rng.dirichlet(np.full(6, 3), 50), axis=1)
    kind = (rng.random((len(region), 1)) > mixes[region, :-1]).sum(axis=1)
    below = [np.cumsum(rng.dirichlet(np.full(n, 0.5), 6), axis=1)[kind, :-1] for n in schema.sizes]
    codes = [(rng.random((len(region), 1)) > each).sum(axis=1) for each in below]
    tables = [table(schema, f, (f + 1) % 5) for f in range(5)]
    return popbench.Population(schema, np.array(codes), region), workload_of(schema, tables)


@pytest.mark.parametrize(("epsilon", "at_most"), [(0.3, 0.8), (1, 0.9), (10, 1.05)])
def test_with_a_model_fusion_errs_less_and_covers_every_true_size(office, epsilon, at_most):
    ours, rival = (
        published(release(m, *office, epsilon), *office) for m in (FUSION, TopDownTables())
    )
    assert rms((ours[1] - ours[0])[:, 6:]) < at_most * rms((rival[1] - rival[0])[:, 6:])
    assert least_coverage(ours[0], *ours[2:]) >= 0.85


def test_a_table_that_was_not_measured_has_intervals_that_hold(office):
    people, workload = office
    rows = rows_of(people.schema, table(people.schema, 0, 2))
    (low, high), truth = (
        release(FUSION, people, workload, 3).interval(rows),
        popbench.count(people, rows),
    )
    assert ((low <= truth) & (truth <= high)).mean() > 0.9
    assert np.median(high[:, 0]) < len(people) / 4


def test_the_notes_name_the_tables_and_levels_that_rest_on_the_model(office):
    cautions = release(FUSION, *office, 0.1).cautions
    (leaves,) = [text for text in cautions if "each level1" in text]
    assert all(f"'{one.name}'" in leaves for one in office[1].tables)
    assert not release(FUSION, *office, 100).cautions
    assert not release(TopDownTables(), *office, 0.1).cautions


def test_margins_leave_a_seeded_release_of_tables_as_it_is(office):
    quick = FUSION.model_copy(update={"steps": 10})
    plain, with_margins = (release(quick, *office, 1, margins=m) for m in (False, True))
    assert np.array_equal(plain.records.codes, with_margins.records.codes)


def test_true_rules_do_not_erase_a_large_group_under_heavy_noise():
    """Whoever lives alone is a head, and in a household of the first type."""
    schema, rng = make_schema((7, 3, 2, 9, 2), fanouts=(7,)), np.random.default_rng(0)
    size = rng.choice(7, 9000, p=[0.15, 0.33, 0.18, 0.18, 0.1, 0.04, 0.02])
    kind, head = (size > 0) * rng.integers(1, 3, 9000), rng.random(9000) * (size + 1) < 1
    codes = np.array([size, kind, head, rng.integers(9, size=9000), rng.integers(2, size=9000)])
    broken = [
        ((0, (0,)), (1, (1, 2))),
        ((0, (1, 2, 3, 4, 5, 6)), (1, (0,))),
        ((0, (0,)), (2, (0,))),
    ]
    schema = replace(schema, impossible=tuple(Rule("", query) for query in broken))
    people, heads = popbench.Population(schema, codes, rng.integers(7, size=9000)), ((2, (1,)),)
    tables = [table(schema, 0, universe=heads), table(schema, 1, universe=heads)]
    workload = workload_of(schema, [*tables, table(schema, 1, 3), table(schema, 3, 4)])
    alone = [
        release(FUSION, people, workload, 0.1, seed).answer(workload)[0, 0] for seed in range(5)
    ]
    assert np.mean(alone) == pytest.approx((size == 0).sum(), rel=0.15)
