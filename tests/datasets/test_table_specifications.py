import json

import pytest

from builders import make_schema
from popbench.config.tables import TableConfig
from popbench.data.hierarchy import Hierarchy
from popbench.data.schema import Feature, Schema
from popbench.datasets.tables import build_table, check_tables
from popbench.errors import PopbenchError
from popbench.io.files import file_stem
from popbench.queries.workload import Workload

SCHEMA = Schema(
    (
        Feature("sex", ("1", "2"), titles=("Male", "Female")),
        Feature("age", ("[0, 16)", "[16, 35)", "[35, 99)")),
        Feature("pay", ("[1, 10)", "[10, inf)", "0", "999", "")),
        Feature("job", ("a", "b"), titles=("total", "b")),
    ),
    Hierarchy.from_leaves(["state", "county"], [("n", "a"), ("n", "b")]),
)


def table(**keys):
    return build_table(SCHEMA, TableConfig(**keys))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"groups": {"age": {"a": "<35", "b": ">=16"}}}, r"overlaps the group 'a': both hold \[16"),
        ({"groups": {"age": {"a": "<16", "b": ">=35"}}}, r"leave out \[16, 35\)"),
        (
            {"groups": {"age": {"a": "<16", "b": ">=16"}}, "universe": {"age": ">=16"}},
            "'a'.* empty",
        ),
        ({"groups": {"age": {"a": "<0"}}}, "the group 'a' of 'age': no value"),
        ({"groups": {"age": {"a": []}}}, "empty list"),
        ({"groups": {"age": {}}}, "one set of groups"),
        ({"groups": {"age": {"TOTAL": "*"}}}, "name of its total"),
        ({"groups": {"age": {" ": "*"}}}, "no name"),
        ({"groups": {"sex": {"all": "*"}}}, "not in its `by`"),
        ({"by": ["job"]}, "name of its total"),
        ({"by": ["age", "AGE"]}, "twice"),
        ({"by": ["county"]}, "every region"),
        ({"universe": {"age": "<16", "Age": ">=16"}}, "two conditions"),
        ({"down_to": "stat"}, "Did you mean 'state'"),
        ({"mean": "age", "median": "pay"}, "two tables"),
        ({"mean": "job"}, "no bins"),
        ({"mean": "pay", "universe": {"pay": "999"}}, "no bins"),
        ({"mean": "age", "groups": {"age": {"all": "*"}}}, "out of `by`"),
    ],
)
def test_a_bad_specification_names_its_table_and_its_fault(keys, message):
    with pytest.raises(PopbenchError, match=f"The table 'mine'.*{message}"):
        table(**{"name": "mine", "by": ["age"], **keys})


def test_a_comparison_takes_in_a_listed_zero_but_no_other_code():
    assert table(universe={"pay": "<10"}).universe == ((2, (0, 2)),)
    assert table(universe={"pay": ">=1"}).universe == ((2, (0, 1)),)


@pytest.mark.parametrize("other", ["Age By Sex", "age_by_sex", "age/by/sex", "age by sex"])
def test_two_tables_cannot_share_a_file(other):
    with pytest.raises(PopbenchError, match="would share the file"):
        check_tables(SCHEMA, [table(by=["age", "sex"]), table(by=["age"], name=other)], "it")


@pytest.mark.parametrize(
    ("name", "stem"),
    [("AGEP by SEX", "AGEP_by_SEX"), ("../up", "up"), ("con", "_con"), ("आयु 年", "आयु_年")],
)
def test_file_names(name, stem):
    assert file_stem(name) == stem
    assert len(file_stem(name * 300).encode()) < 200
    assert file_stem(name * 300) != file_stem(name * 301)


@pytest.mark.parametrize(
    ("sizes", "fanouts"), [((5000,) * 4, (1,)), ((2,) * 19, (1,)), ((900, 900), (400,))]
)
def test_a_huge_table_is_refused_before_its_cells_are_built(sizes, fanouts):
    schema = make_schema(sizes, fanouts)
    huge = build_table(schema, [feature.name for feature in schema.features])
    with pytest.raises(PopbenchError, match="past the limit"):
        check_tables(schema, [huge], "it")
    assert "cells" not in vars(huge)


def test_a_workload_survives_json_and_knows_where_each_query_is_published():
    tables = (table(by=["sex"], median="pay", down_to="all"), table(by=["age"], down_to="state"))
    made = Workload(SCHEMA, ((), *tables[0].cells, *tables[1].cells), tables, {(): "all"})
    read = Workload.from_json(SCHEMA, json.loads(json.dumps(made.to_json())))
    assert (read.queries, read.tables, read.names) == (made.queries, tables, made.names)
    assert read.depths.tolist() == [2] + [0] * 10 + [1] * 3
