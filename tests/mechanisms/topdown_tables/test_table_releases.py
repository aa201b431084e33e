"""What topdown_tables releases."""

from dataclasses import replace

import numpy as np
import pytest
from table_problems import (
    is_possible,
    people_for,
    possible_records,
    random_problem,
    rows_of,
    satisfies,
    table,
    workload_of,
)

import popbench
from builders import make_schema
from popbench.data.schema import Rule
from popbench.mechanisms.topdown import PaperTopDown, StrictTopDown, ZcdpTopDown
from popbench.mechanisms.topdown_tables import TopDownTables, joint


def release(population, workload, epsilon=1.0, seed=0, mechanism=None, **options):
    budget, rng = popbench.Budget(epsilon), np.random.default_rng(seed)
    mechanism = mechanism or TopDownTables()
    return popbench.make_release(mechanism, population, workload, budget, rng, **options)


@pytest.fixture(params=["small joint", "large joint"])
def small_joint(request, monkeypatch):
    if request.param == "large joint":
        monkeypatch.setattr(joint, "MOST_JOINT_CELLS", 0)
    return request.param == "small joint"


def assert_obeys_the_schema(population, one, cells):
    schema, hierarchy = population.schema, population.schema.hierarchy
    leaves, records = cells[:, -hierarchy.n_leaves :], possible_records(schema)
    assert cells.dtype.kind == "i" and cells.min() >= 0
    assert np.array_equal(hierarchy.aggregate(leaves), cells)
    assert not leaves[:, list(schema.uninhabited)].any()
    holds = np.array([satisfies(cell, records) for cell in one.cells])
    assert not cells[~holds.any(axis=1)].any()
    if schema.exact_depth is not None:
        everyone = popbench.count(population, popbench.Workload(schema, ((),)))[0]
        outside = (everyone - cells.sum(axis=0))[: hierarchy.level(schema.exact_depth).stop]
        assert outside.min() >= 0 and not (holds.any(axis=0).all() and outside.any())


@pytest.mark.parametrize("seed", range(24))
def test_every_table_adds_up_obeys_the_schema_and_lies_in_its_interval(seed, small_joint):
    population, workload = random_problem(seed, people=[0, 30, 400][seed % 3])
    made = release(population, workload, [0.001, 1, 10, 1][seed % 4], margins=True)
    own, totals = made.answer(workload), []
    for one in workload.tables:
        rows = made.answer(rows_of(population.schema, one))
        assert np.array_equal(rows, one.with_margins(own[workload.cells_of(one)]))
        assert_obeys_the_schema(population, one, own[workload.cells_of(one)])
        low, high = made.interval(rows_of(population.schema, one))
        assert (low >= 0).all() and (low <= rows).all() and (rows <= high).all()
        totals += [] if one.universe else [rows[-1]]
    assert all(np.array_equal(total, totals[0]) for total in totals)
    assert made.guarantee.spent in (0, pytest.approx(made.guarantee.budget))


@pytest.mark.parametrize("seed", range(12))
def test_a_huge_budget_gives_the_truth(seed, small_joint):
    population, workload = random_problem(seed)
    made, schema = release(population, workload, 1e6), population.schema
    for one in workload.tables:
        errors = made.answer(rows_of(schema, one)) - popbench.count(
            population, rows_of(schema, one)
        )
        assert not errors[:, : one.n_nodes(schema)].any()


def test_every_count_is_a_count_of_the_records():
    rule = Rule("", ((0, (0,)), (2, (1, 2))))
    schema = replace(make_schema(fanouts=(2, 3)), impossible=(rule,), uninhabited=(1,))
    tables = [table(schema, 0, 1), table(schema, 1, 2), table(schema, 0, 2, depth=1)]
    made = release(people_for(schema, 2000), workload_of(schema, tables))
    assert is_possible(schema, made.records.codes).all() and 1 not in made.records.region
    for one in [*tables, table(schema, 0, 1, 2)]:
        rows = rows_of(schema, one)
        assert np.array_equal(made.answer(rows), popbench.count(made.records, rows))


def test_a_feature_in_no_table_is_not_made_up():
    schema = make_schema()
    made = release(people_for(schema), workload_of(schema, [table(schema, 0, 1)]))
    assert made.records is None and made.answer(rows_of(schema, table(schema, 2))) is None


def test_tables_keep_a_shared_margin_even_where_the_joint_table_is_large():
    schema = make_schema((3, 50, 50, 50))
    tables = [table(schema, 0, feature) for feature in (1, 2, 3)]
    made = release(people_for(schema, 3000), workload_of(schema, tables))
    margins = [made.answer(rows_of(schema, one)).reshape(4, 51, -1)[:, -1] for one in tables]
    assert made.records is None
    assert np.array_equal(margins[0], margins[1]) and np.array_equal(margins[0], margins[2])


def test_totals_are_unbiased_and_an_empty_region_stays_near_empty():
    schema = make_schema((12, 10), fanouts=(4,))
    everyone = people_for(schema, 4000)
    population = everyone.take(np.flatnonzero((everyone.region != 1) & (everyone.codes[0] < 3)))
    workload, total = workload_of(schema, [table(schema, 0, 1)]), popbench.Workload(schema, ((),))
    answers = np.array([release(population, workload, seed=s).answer(total)[0] for s in range(60)])
    errors = answers - popbench.count(population, total)[0]
    spread = errors[:, 1].std()
    assert abs(errors[:, 0].mean()) < 3 * errors[:, 0].std() / np.sqrt(60)
    # Clipping one total at zero adds 0.4 of its standard error. Clipping 120 cells would add 300.
    assert errors[:, 2].mean() < 0.7 * spread < 25


def test_nothing_is_spent_on_unpublished_levels():
    schema = make_schema(fanouts=(2, 3))
    made = release(people_for(schema), workload_of(schema, [table(schema, 0, 1, depth=1)]))
    purposes = " ".join(entry.purpose for entry in made.guarantee.ledger)
    assert "level0" in purposes and "level1" not in purposes


@pytest.mark.parametrize("epsilon", [0.125, 1, 10])
def test_intervals_cover_in_every_class_of_size_and_are_not_wide(epsilon):
    rng = np.random.default_rng(1)
    schema = make_schema((6, 2), fanouts=(12, 60))
    sizes = rng.gamma(0.5, 80, 720).astype(int)
    region = np.repeat(np.arange(720), sizes)
    race = rng.choice(6, len(region), p=[0.75, 0.15, 0.07, 0.02, 0.009, 0.001])
    population = popbench.Population(schema, np.array([race, rng.random(len(race)) < 0.3]), region)
    one = table(schema, 0, 1)
    made = release(population, workload_of(schema, [one]), epsilon, margins=True)
    rows = rows_of(schema, one)
    truth, answers = popbench.count(population, rows), made.answer(rows)
    low, high = made.interval(rows)
    covered, classes = (low <= truth) & (truth <= high), np.digitize(answers, [1, 10, 100])
    assert min(covered[classes == size].mean() for size in range(4)) >= 0.85
    assert covered.mean() >= 0.88
    assert (high - low).mean() / 2 <= 3 * np.abs(answers - truth).mean() + 1
    plain = release(population, workload_of(schema, [one]), epsilon)
    assert np.array_equal(plain.answer(rows), answers)


@pytest.mark.parametrize(
    ("mechanism", "features", "message"),
    [
        (TopDownTables(), None, "this workload has none"),
        (TopDownTables(level_weights=[1]), (0,), "hierarchy has 2 levels"),
        (TopDownTables(), (0, 1), "past the limit"),
    ],
)
def test_refusals_come_before_any_work(mechanism, features, message):
    schema = make_schema((400, 400))
    tables = (table(schema, *features),) if features else ()
    with pytest.raises(popbench.PopbenchError, match=message):
        mechanism.check_limits(schema, popbench.Workload(schema, ((),), tables))


@pytest.mark.parametrize("seed", range(24))
def test_the_topdowns_for_single_queries_obey_the_schema_too(seed):
    population, workload = random_problem(seed)
    schema = population.schema
    queries = tuple(dict.fromkeys([*workload.queries, ((0, (0,)),), ()]))
    workload = popbench.Workload(schema, queries, workload.tables)
    mechanism = [PaperTopDown(), StrictTopDown(), ZcdpTopDown(level_split=[1, 2, 3])][seed % 3]
    answers = release(population, workload, 0.2, mechanism=mechanism).answer(workload)
    for one in (*workload.tables, table(schema), table(schema, universe=((0, (0,)),))):
        assert_obeys_the_schema(population, one, answers[workload.cells_of(one)])
    exact = release(population, workload, 1e6, mechanism=mechanism).answer(workload)
    assert np.array_equal(exact, popbench.count(population, workload))
