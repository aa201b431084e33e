"""What the engine releases for tables."""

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
from popbench.mechanisms.engine import stages
from popbench.mechanisms.fusion import Fusion
from popbench.mechanisms.topdown import PaperTopDown, StrictTopDown, ZcdpTopDown
from popbench.mechanisms.topdown_tables import TopDownTables

SMALL_FUSION = Fusion(components=8, fits=1, steps=20, probes=500)


def release(population, workload, epsilon=1.0, seed=0, mechanism=None, **options):
    budget, rng = popbench.Budget(epsilon), np.random.default_rng(seed)
    mechanism = mechanism or TopDownTables()
    return popbench.make_release(mechanism, population, workload, budget, rng, **options)


@pytest.fixture(params=["small joint", "large joint", "fusion"])
def preset(request, monkeypatch):
    if request.param == "large joint":
        monkeypatch.setattr(stages, "_MOST_CELLS_FOR_RECORDS", 0)
    return SMALL_FUSION if request.param == "fusion" else TopDownTables()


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
def test_every_table_adds_up_obeys_the_schema_and_lies_in_its_interval(seed, preset):
    population, workload = random_problem(seed, people=[0, 30, 400][seed % 3])
    made = release(population, workload, [0.001, 1, 10, 1][seed % 4], 0, preset, margins=True)
    own, totals = made.answer(workload), []
    for one in workload.tables:
        rows = made.answer(rows_of(population.schema, one))
        published = np.s_[:, : one.n_nodes(population.schema)]
        summed = one.with_margins(own[workload.cells_of(one)])
        # Tables that are rounded one by one may differ on a count that they share.
        assert np.abs(rows - summed)[published].max() <= (stages._MOST_CELLS_FOR_RECORDS == 0)
        assert_obeys_the_schema(population, one, own[workload.cells_of(one)])
        low, high = made.interval(rows_of(population.schema, one))
        assert (low >= 0).all() and (low <= rows).all() and (rows <= high).all()
        totals += [] if one.universe else [rows[-1]]
    assert all(np.array_equal(total, totals[0]) for total in totals)
    assert made.guarantee.spent in (0, pytest.approx(made.guarantee.budget))


@pytest.mark.parametrize("seed", range(12))
def test_a_huge_budget_gives_the_truth(seed, preset):
    population, workload = random_problem(seed)
    made, schema = release(population, workload, 1e6, 0, preset), population.schema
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


@pytest.mark.parametrize("seed", range(3))
def test_five_overlapping_tables_are_met_exactly_at_a_huge_budget(seed, preset):
    schema = make_schema((3, 4, 2, 5, 3), fanouts=(3,))
    workload = workload_of(schema, [table(schema, f, (f + 1) % 5) for f in range(5)])
    population = people_for(schema, 200, seed)
    answers = release(population, workload, 1e6, seed, preset).answer(workload)
    assert np.array_equal(answers, popbench.count(population, workload))


def test_a_large_table_that_stops_high_up_leaves_the_finest_level_measured(preset):
    schema = make_schema((4, 2, 30, 8), fanouts=(2, 6000))
    small, large = table(schema, 0, 1), table(schema, 0, 1, 2, 3, depth=1)
    population, rows = people_for(schema, 8000), rows_of(schema, small)
    made = release(population, workload_of(schema, [small, large]), 100, 0, preset)
    assert np.abs(made.answer(rows) - popbench.count(population, rows))[:, 3:].max() <= 2


def test_limits_count_only_the_levels_where_a_table_is_published(preset):
    schema = make_schema((100, 100), fanouts=(2, 3000))
    preset.check_limits(schema, workload_of(schema, [table(schema, 0, 1, depth=1)]))
    with pytest.raises(popbench.PopbenchError, match="down_to"):
        preset.check_limits(schema, workload_of(schema, [table(schema, 0, 1)]))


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
