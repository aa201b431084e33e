"""The scores of published counts, against counting by hand and against planted faults."""

import itertools
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders import count_by_hand, make_population, make_schema
from popbench import NoisyTables, Population, SyntheticRecords, Workload, count
from popbench.data.schema import Rule
from popbench.metrics import (
    checks,
    coverage,
    example_table,
    map_answers,
    region_errors,
    table_errors,
)
from popbench.metrics.comparison import Comparison, Truth, query_title
from popbench.queries.tables import Axis, Table

SCHEMA = make_schema((2, 3, 4), (2, 2))
PEOPLE = make_population(SCHEMA)


def axis(feature, *groups):
    groups = groups or tuple((code,) for code in range(SCHEMA.sizes[feature]))
    return Axis(feature, groups, tuple(map(str, groups)))


TABLES = (
    Table("two-way", (axis(0), axis(2))),
    Table("grouped", (axis(2, (0, 1), (2, 3)), axis(1)), depth=1),
)


def workload_of(tables, schema=SCHEMA, loose=()):
    cells = itertools.chain(loose, *(table.cells for table in tables))
    return Workload(schema, tuple(dict.fromkeys(cells)), tuple(tables))


def scored(metric, output, known, people=PEOPLE, interval=lambda workload: None, **target):
    release = SimpleNamespace(records=output.records, answer=output.answer, interval=interval)
    return pd.DataFrame(metric.rows(Comparison(Truth(people, {"in": known}, **target), release)))


def test_table_errors_are_those_of_the_published_rows():
    known, other = workload_of(TABLES, loose=[((1, (0, 2)),)]), make_population(SCHEMA, seed=1)
    found = scored(table_errors, SyntheticRecords(other), known, within=0.15, min_count=30)
    sheets = {table.name: table.rows for table in TABLES} | {"": known.queries[:1]}
    assert found["table"].tolist() == ["two-way"] * 3 + ["grouped"] * 2 + [""] * 3
    for row in found.itertuples():
        rows, level = Workload(SCHEMA, sheets[row.table]), SCHEMA.hierarchy.level(int(row.level))
        true, released = (count_by_hand(each, rows)[:, level] for each in (PEOPLE, other))
        error, large = abs(true - released), true >= 30
        assert (row.counts, row.large_counts) == (true.size, large.sum())
        assert row.mean_abs_error == pytest.approx(error.mean())
        assert row.large_mean_abs_error == pytest.approx(error[large].mean())
        assert row.large_within == (100 * error <= 15 * true)[large].sum()


def test_an_error_of_exactly_the_target_is_within_it():
    schema = make_schema((1,), ())
    known, people = Workload(schema, ((),)), Population(schema, np.zeros((1, 100)), np.zeros(100))
    found = scored(table_errors, NoisyTables(known, np.array([[129]])), known, people, within=0.29)
    assert found["large_within"].tolist() == [1]


def test_many_regions_give_few_rows_that_name_the_worst():
    schema = make_schema((2,), (1000,))
    people, known = make_population(schema, 20_000), Workload(schema, ((),))
    answers = count(people, known)
    answers[0, 1 + 777] += 5000
    found = scored(region_errors, NoisyTables(known, answers), known, people).query("level == '1'")
    assert len(found) <= 210 and found["stands_for"].sum() == pytest.approx(1000)
    sizes = np.bincount(people.region, minlength=1000)
    assert found["population"].tolist() == [sizes[int(name[1:])] for name in found["region"]]
    assert (found["population"].min(), found["population"].max()) == (sizes.min(), sizes.max())
    assert found.query("mean_abs_error > 0")["region"].tolist() == ["r777"]


def test_coverage_goes_by_released_size():
    schema = make_schema((3,), ())
    people = Population(schema, [np.repeat([0, 1, 2], [9, 12, 100])], np.zeros(121))
    known = workload_of([Table("t", (Axis(0, ((0,), (1,), (2,)), tuple("abc")),))], schema)
    output = NoisyTables(known, np.array([[10], [12], [0]]))
    bounds = np.array([[[10], [8], [0], [20]], [[12], [12], [4], [130]]])
    found = scored(coverage, output, known, people, interval=lambda workload: tuple(bounds))
    assert found.to_numpy().tolist() == [["0", 0, 1, 0, 2, 100], ["0", 10, 3, 2, 58 / 3, 100 / 3]]


def test_the_example_is_a_whole_table_for_the_root_and_three_regions():
    other = make_population(SCHEMA, seed=1)
    found = scored(example_table, SyntheticRecords(other), workload_of(TABLES))
    assert set(found["table"]) == {"two-way"} and found["population"].is_monotonic_decreasing
    assert len(found) == 4 and found["region"].iloc[[0, -1]].tolist() == ["all", "r0 / r0"]
    smallest, rows = found.iloc[-1], Workload(SCHEMA, TABLES[0].rows)
    assert smallest["answer"] == count_by_hand(other, rows)[:, 3].tolist()
    assert (smallest["row"][-1], smallest["truth"][-1]) == ("Total", smallest["population"])


def failures(output, known, people=PEOPLE):
    found = scored(checks, output, known, people)
    return {row.check: (row.failed, row.worst) for row in found.itertuples() if row.failed}


def test_records_add_up_and_their_total_has_a_sign():
    known = workload_of(TABLES)
    assert failures(SyntheticRecords(PEOPLE.take(np.arange(480))), known) == {"total": (1, -20)}


def test_one_changed_cell_fails_each_check_that_sees_it():
    known = workload_of(TABLES)

    class Tampered(SyntheticRecords):
        def answer(self, workload):
            answers = super().answer(workload)
            if TABLES[0].cells[0] in workload.position:
                answers[workload.position[TABLES[0].cells[0]], 1] += 3
            return answers

    # The cell is in three margins, and its region is both a parent and a part.
    assert failures(Tampered(PEOPLE), known) == {
        "within_tables": (3, -3),
        "between_tables": (1, 3),
        "across_regions": (8, -3),
        "against_records": (4, 3),
    }


def test_a_single_query_is_compared_with_the_margin_that_it_repeats():
    known = workload_of(TABLES[:1], loose=[((0, (1,)),)])
    answers = count(PEOPLE, known)
    answers[0] *= 2
    assert set(failures(NoisyTables(known, answers), known)) == {"between_tables"}


def test_broken_constraints_are_counted():
    rule = Rule("", ((0, (0,)), (2, (0,))))
    schema = replace(SCHEMA, impossible=(rule,), uninhabited=(0,), exact_depth=1)
    truth = Population(schema, [[1, 1], [0, 0], [0, 0]], [1, 2])
    records = Population(schema, [[0, 0, 1], [0, 0, 0], [0, 0, 0]], [1, 1, 0])
    assert failures(SyntheticRecords(records), workload_of(TABLES[:1], schema), truth) == {
        "impossible_records": (2, 1),
        "impossible_counts": (3, 2),
        "uninhabited": (4, 1),
        "uninhabited_records": (1, 1),
        "exact_totals": (3, 2),
        "total": (1, 1),
    }


@given(st.integers(0, 10**6))
def test_the_check_between_tables_covers_all_that_two_tables_have_in_common(seed):
    rng = np.random.default_rng(seed)

    def any_table():
        axes, universe = [], []
        for feature in rng.permutation(3).tolist():
            group_of = rng.integers(-(rng.random() < 0.3), 3, SCHEMA.sizes[feature])
            groups = [tuple(np.flatnonzero(group_of == g).tolist()) for g in range(3)]
            if (groups := [group for group in groups if group]) and rng.random() < 0.6:
                axes.append(axis(feature, *groups))
            elif groups and rng.random() < 0.3:
                universe.append((feature, groups[0]))
        return Table("t", tuple(axes), tuple(sorted(universe)))

    tables, kinds = [any_table(), any_table()], list(np.ndindex(SCHEMA.sizes))
    first, second = (
        np.array(
            [[all(k[f] in codes for f, codes in cell) for k in kinds] for cell in t.cells], int
        )
        for t in tables
    )
    in_common = len(first) + len(second) - np.linalg.matrix_rank(np.vstack([first, second]))
    known = workload_of(tables)
    found = scored(checks, SyntheticRecords(PEOPLE), known).query("check == 'between_tables'")
    assert found["checked"].sum() == in_common * SCHEMA.hierarchy.n_nodes
    assert found["failed"].sum() == 0


def test_queries_are_named_as_tables_would_print_them():
    first, *others = SCHEMA.features
    sex = replace(first, heading="Sex", titles=("Male", "Female"))
    schema = replace(SCHEMA, features=(sex, *others))
    people, women, men = make_population(schema), ((0, (1,)),), ((0, (0,)),)
    known = Workload(schema, (women, men), names={men: "All men"})
    rows = scored(example_table, SyntheticRecords(people), known, people)["row"]
    assert rows[0] == ["Sex = Female", "All men"]
    mapped = scored(map_answers, SyntheticRecords(people), Workload(schema, (women,)), people)
    assert list(mapped["query"]) == ["Sex = Female"]
    assert query_title(workload_of(TABLES), TABLES[1].cells[4]) == "grouped: (2, 3), (1,)"
