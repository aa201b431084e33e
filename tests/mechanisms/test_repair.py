"""Constraints on mechanisms that know nothing of them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import popbench
from builders import constrained, make_population, make_schema, make_table
from popbench.data.rules import rules_of
from popbench.data.schema import Rule
from popbench.mechanisms.repair.mending import mend_records
from popbench.mechanisms.repair.placing import meet_totals, move_to_inhabited
from popbench.queries.workload import make_query

SCHEMA = make_schema(fanouts=(2, 3), max_household_size=4)
POPULATION = constrained(make_population(SCHEMA), exact_depth=1)
TABLES = (make_table(SCHEMA, [0, 1]), make_table(SCHEMA, [0, 2]))
WORKLOAD = popbench.Workload(POPULATION.schema, (*TABLES[0].cells, *TABLES[1].cells, ()), TABLES)


class CarelessRecords(popbench.Mechanism):
    def run(self, population, workload, ledger, rng):
        schema = population.schema
        *codes, region = (rng.integers(size, size=777) for size in schema.column_sizes)
        return popbench.SyntheticRecords(popbench.Population(schema, np.array(codes), region))


class CarelessTables(popbench.Mechanism):
    adds_up: bool

    def run(self, population, workload, ledger, rng):
        hierarchy = population.schema.hierarchy
        answers = rng.integers(0, 50, (len(workload), hierarchy.n_nodes))
        summed = hierarchy.aggregate(answers[:, -hierarchy.n_leaves :])
        return popbench.NoisyTables(workload, summed if self.adds_up else answers)


@pytest.mark.parametrize(
    "plug_in", [CarelessRecords(), CarelessTables(adds_up=True), CarelessTables(adds_up=False)]
)
def test_a_plug_in_is_held_to_the_constraints(plug_in):
    rng = np.random.default_rng(0)
    made = popbench.make_release(plug_in, POPULATION, WORKLOAD, popbench.Budget(1), rng)
    answers, totals = made.answer(WORKLOAD), popbench.count(POPULATION, WORKLOAD)[-1, :3]
    # The last two follow from the two rules together.
    assert not answers[[1, 2, 8, 9]].any() and answers[[0, 3, 6], 0].all()
    assert not answers[:, 4].any()
    for rows in (slice(0, 6), slice(6, 14), slice(14, 15)):
        assert np.array_equal(answers[rows, :3].sum(axis=0), totals)
    assert "the population of each level0" in " ".join(made.guarantee.unprotected)


def test_a_population_made_by_hand_must_keep_its_own_constraints():
    careless = replace(make_population(SCHEMA), schema=POPULATION.schema)
    with pytest.raises(popbench.PopbenchError, match="breaks the rule rule"):
        popbench.make_release(CarelessRecords(), careless, WORKLOAD, popbench.Budget(1))


@settings(max_examples=40)
@given(st.integers(0, 10**6))
def test_mending_leaves_no_rule_broken_and_nothing_else_changed(seed):
    rng = np.random.default_rng(seed)
    plain = make_population(SCHEMA, int(rng.choice([1, 5, 200])), seed)
    first, *rest = SCHEMA.features
    codes = plain.codes.copy()
    codes[0] = plain.household % 2
    forbidden = [
        make_query({f: rng.choice(SCHEMA.sizes[f], 2) for f in rng.choice(3, 2)}) for _ in range(3)
    ]
    # Past 64 rules, the compiled search takes a second word.
    rules = tuple(Rule("", q) for q in [forbidden[0]] * 64 + forbidden)
    schema = replace(SCHEMA, features=(replace(first, per_household=True), *rest), impossible=rules)
    assume(rules_of(schema).allows(()))
    mended = mend_records(replace(plain, schema=schema, codes=codes), rng)
    sound = rules_of(schema).first_broken(codes) < 0
    assert (rules_of(schema).first_broken(mended.codes) < 0).all()
    assert np.array_equal(mended.codes[:, sound], codes[:, sound])
    assert len(np.unique([plain.household, mended.codes[0]], axis=1).T) == plain.household.max() + 1


def test_mending_keeps_the_one_way_tables_where_it_can():
    """Two columns may not be equal, so trading values between broken records would do."""
    rules = tuple(Rule("", ((0, (code,)), (1, (code,)))) for code in range(4))
    schema, rng = replace(make_schema((4, 4)), impossible=rules), np.random.default_rng(0)
    codes = rng.choice(4, (2, 20_000), p=[0.33, 0.3, 0.27, 0.1])
    made = popbench.Population(schema, codes, np.zeros(20_000))
    mended, broken = mend_records(made, rng), np.count_nonzero(codes[0] == codes[1])
    moved = max(np.abs(mended.marginal([f]) - made.marginal([f])).max() for f in range(2))
    assert moved < broken / 100 and np.count_nonzero(mended.codes != codes) < 1.05 * broken


def test_households_stay_whole_as_they_move_and_multiply():
    records, rng = (
        replace(make_population(SCHEMA), schema=POPULATION.schema),
        np.random.default_rng(0),
    )
    moved = move_to_inhabited(records, rng)
    assert set(moved.region[records.region == 1]) == {0, 2}
    met = meet_totals(moved, np.array([1020, 1000, 20]), rng)
    assert np.bincount(met.region // 3).tolist() == [1000, 20]
    assert len(np.unique([met.household, met.region], axis=1).T) == met.household.max() + 1
    assert np.bincount(met.household).max() == 4
