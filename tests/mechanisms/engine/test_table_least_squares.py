"""The estimate and the plan, against dense algebra over the whole joint table."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg, optimize, sparse
from table_problems import (
    people_for,
    possible_records,
    random_problem,
    rows_of,
    satisfies,
    table,
)

import popbench
from builders import make_schema
from popbench.data.schema import Rule
from popbench.mechanisms.engine.design import Design
from popbench.mechanisms.engine.least_squares import LeastSquares
from popbench.mechanisms.engine.measurements import Measurements, measure
from popbench.mechanisms.engine.planning import plan_shares, predicted_error
from popbench.mechanisms.engine.top_down import top_down
from popbench.privacy.ledger import Ledger
from popbench.privacy.noise import SeededNoise


def design_for(schema, tables, **options):
    return Design.of(schema.only_inhabited, tables, **options)


def measured_with(population, design, shares, seed=0):
    ledger = Ledger(popbench.Budget(1), "zcdp", SeededNoise(np.random.default_rng(seed)))
    schema = design.schema
    region = np.searchsorted(np.flatnonzero(population.schema.inhabited), population.region)
    people = popbench.Population(schema, population.codes, region)
    totals = schema.hierarchy.by_level(popbench.count(people, popbench.Workload(schema, ((),)))[0])
    exact = [] if schema.exact_depth is None else totals[: schema.exact_depth + 1]
    return measure(people, design, shares * ledger.total, exact, ledger)


def row_variances(unbiased):
    return [
        [v for _, v in unbiased.sums(index, sparse.csr_array(tally.rows(np.eye(tally.size))))]
        for index, tally in enumerate(unbiased.design.published)
    ]


def dense_least_squares(design, measured):
    """A function from a table and a level to its rows' estimates and variances."""
    schema, hierarchy = design.schema, design.schema.hierarchy
    records = possible_records(schema)
    within = hierarchy.aggregate(np.eye(hierarchy.n_leaves)).T
    regions = [within[hierarchy.level(depth)] for depth in range(hierarchy.n_levels)]
    n = records.shape[1] * within.shape[1]
    matrix, values = [np.zeros((1, n))], [[0.0]]
    for (index, depth), noisy in measured.counts.items():
        tally, root = design.tallies[index], np.sqrt(measured.precisions[index, depth])
        slots = np.eye(tally.size)[:, tally.slots(records, records.shape[1])]
        matrix.append(root * np.kron(slots, regions[depth]))
        values.append(root * noisy.ravel())
    start, free = np.zeros(n), np.eye(n)
    if measured.exact:
        sums = np.kron(np.ones(records.shape[1]), regions[len(measured.exact) - 1])
        start, free = np.linalg.pinv(sums) @ measured.exact[-1], linalg.null_space(sums)
    matrix = np.vstack(matrix)
    solve = free @ linalg.pinv(matrix @ free, atol=1e-9, rtol=0)
    joint = start + solve @ (np.concatenate(values) - matrix @ start)

    def rows(one, depth, places=None):
        places = regions[depth] if places is None else places
        asked = np.kron([satisfies(row, records) for row in one.rows], places)
        return asked @ joint, ((asked @ solve) ** 2).sum(axis=1)

    return rows


def assert_agrees_with_dense(population, tables):
    design = design_for(population.schema, tables)
    shares = plan_shares(design)
    # Shares that are not optimal, and not in proportion across levels, must be handled too.
    shares = shares**0.5 * np.random.default_rng(0).uniform(0.2, 1, shares.shape)
    measured = measured_with(population, design, shares / (shares.sum() or 1))
    stored = Measurements.from_arrays(population.schema, measured.arrays())
    estimate, dense = LeastSquares(stored), dense_least_squares(design, measured)
    variances = row_variances(estimate)
    for index, tally in enumerate(design.published):
        for depth in range(tally.depth + 1):
            values, spread = dense(tally.table, depth)
            ours = tally.rows(estimate.counts(index, depth))
            assert ours.ravel() == pytest.approx(values, abs=1e-5)
            assert variances[index][depth].ravel() == pytest.approx(spread, rel=1e-6, abs=1e-5)
        sums = sparse.csr_array(tally.rows(np.eye(tally.size)))
        some = [np.indices(level.shape).sum(axis=0) % 2 == 0 for level in variances[index]]
        at_some = estimate.sums_at(index, sums, list(map(sparse.csc_array, some)))
        for at, ours, whole in zip(some, at_some, estimate.sums(index, sums), strict=True):
            assert np.array(ours) == pytest.approx(np.array([w.T[at.T] for w in whole]), abs=1e-6)
        if tally.depth == design.regions.n_levels - 1:
            areas = np.random.default_rng(0).integers(2, size=(4, design.regions.n_leaves))
            found = estimate.in_areas(index, sums, sparse.csr_array(areas))
            for ours, theirs in zip(found, dense(tally.table, 0, areas), strict=True):
                assert ours.ravel() == pytest.approx(theirs, 1e-6, 1e-5)


@pytest.mark.parametrize("seed", range(40))
def test_estimates_and_variances_are_those_of_dense_least_squares(seed):
    population, workload = random_problem(seed)
    assert_agrees_with_dense(population, workload.tables)


def test_a_rule_links_tables_that_share_no_feature():
    children_have_no_job = Rule("", ((0, (0, 1)), (1, (1, 2))))
    adults_have_one = Rule("", ((0, (2, 3)), (1, (0,))))
    schema = replace(make_schema((4, 3)), impossible=(children_have_no_job, adults_have_one))
    tables = [table(schema, 0), table(schema, 1)]
    # The total, and the number of children.
    assert design_for(schema, [replace(one, margins=False) for one in tables]).ranks[0] == 2
    assert_agrees_with_dense(people_for(schema), tables)


def test_tables_with_disjoint_universes_cost_as_much_as_one():
    schema = make_schema((4, 3, 2), fanouts=())
    tables = [table(schema, 1 + i % 2, universe=((0, (i,)),), margins=False) for i in range(4)]
    design = design_for(schema, tables)
    assert predicted_error(design, plan_shares(design))[0] == pytest.approx(1, abs=0.02)
    assert_agrees_with_dense(people_for(schema), tables)


def test_with_too_little_room_for_what_tables_share_the_variances_are_still_right():
    schema = make_schema((4, 3, 2))
    population, tables = people_for(schema), [table(schema, 0, 1), table(schema, 0, 2)]
    design = design_for(schema, tables, most_shared=2)
    assert not design.complete
    shares, truth = plan_shares(design), popbench.count(population, rows_of(schema, tables[0]))
    errors = []
    for seed in range(150):
        measured = measured_with(population, design, shares, seed)
        leaves = LeastSquares(measured).counts(0, 1)
        errors.append(design.tallies[0].rows(leaves) - truth[:, 1:])
    scores = errors / np.sqrt(row_variances(LeastSquares(measured))[0][1])
    assert np.abs(scores.mean(axis=0)).max() < 0.3 and scores.std() == pytest.approx(1, abs=0.04)


def regular_design():
    schema = replace(make_schema((5, 4, 3), fanouts=(2, 4)), exact_depth=0)
    tables = [
        table(schema, 0, 1, priority=2.0),
        table(schema, 1, 2, depth=1),
        table(schema, 2, universe=((0, (0, 1)),)),
    ]
    return design_for(schema, tables)


def test_the_plan_predicts_the_exact_standard_errors_on_a_regular_tree():
    design, weights = regular_design(), [1.0, 2.0, 5.0]
    shares = plan_shares(design, weights)
    measured = measured_with(people_for(design.schema), design, shares)
    variances, expected = row_variances(LeastSquares(replace(measured, precisions=shares))), 0
    for depth, weight in enumerate(weights):
        here = [
            tally.table.priority * np.sqrt(levels[depth].round(9))
            for tally, levels in zip(design.published, variances, strict=True)
            if depth <= tally.depth
        ]
        expected += weight * np.vstack(here).mean()
    assert predicted_error(design, shares, weights)[0] == pytest.approx(expected)


def test_a_general_optimiser_finds_no_better_plan():
    design = regular_design()
    ours = plan_shares(design)
    allowed = np.array([np.arange(3) <= tally.depth for tally in design.tallies] + [[False] * 3])

    def loss(logs):
        shares = np.zeros(allowed.shape)
        shares[allowed] = np.exp(logs) / np.exp(logs).sum()
        return predicted_error(design, shares)[0]

    start = np.zeros(allowed.sum())
    best = optimize.minimize(loss, start, method="L-BFGS-B", options={"maxiter": 25})
    assert ours.sum() == pytest.approx(1) and not ours[~allowed].any()
    assert predicted_error(design, ours)[0] < min(1.003 * best.fun, 0.95 * loss(start))


def test_the_non_negative_tables_are_those_of_a_general_optimiser():
    schema = make_schema((3, 2, 2), fanouts=(3,))
    design = design_for(schema, [table(schema, 0, 1), table(schema, 1, 2)])
    unbiased = LeastSquares(measured_with(people_for(schema, 120), design, plan_shares(design)))
    found = top_down(unbiased, None, np.random.default_rng(0))
    assert unbiased.counts(0, 1).min() < 0

    # Over the joint table, in which the two tables agree by construction.
    records = possible_records(schema)
    sums = [np.eye(t.size)[:, t.slots(records, records.shape[1])] for t in design.tallies]

    def loss(joint):
        gaps = (s @ joint.reshape(-1, 3) - unbiased.counts(i, 1) for i, s in enumerate(sums))
        return sum(unbiased.pooled[i, 1] * (gap**2).sum() for i, gap in enumerate(gaps))

    parents = np.vstack([sums[0], sums[1]]), np.vstack([found.means[i][0] for i in (0, 1)])[:, 0]
    basis = linalg.orth(parents[0]).T
    adds_up = basis @ np.kron(parents[0], np.ones(3)), *[basis @ parents[1]] * 2
    best = optimize.minimize(
        loss,
        np.ones(36),
        bounds=[(0, None)] * 36,
        constraints=optimize.LinearConstraint(*adds_up),
        method="SLSQP",
        tol=1e-12,
    )
    for index in (0, 1):
        assert found.means[index][1] == pytest.approx(sums[index] @ best.x.reshape(-1, 3), abs=0.3)
