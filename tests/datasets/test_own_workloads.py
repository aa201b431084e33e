import numpy as np
import pytest

from builders import make_population
from popbench.config.study import WorkloadConfig
from popbench.data.hierarchy import Hierarchy
from popbench.data.schema import Feature, Schema
from popbench.datasets.workloads import own_workload
from popbench.errors import PopbenchError
from popbench.queries.counting import count

SCHEMA = Schema(
    (
        Feature("sex", ("1", "2")),
        Feature("age", ("[0, 18)", "[18, 65)", "[65, inf)", "N")),
        Feature("paid by", ("a|b", "not known", "NA", "")),
    ),
    Hierarchy.from_leaves(["county"], [["x"], ["y"]]),
)


@pytest.fixture
def queries_in(tmp_path):
    def read(text):
        (tmp_path / "queries.csv").write_text(text, encoding="utf-8")
        return own_workload(SCHEMA, WorkloadConfig(file=str(tmp_path / "queries.csv"))).queries

    return read


@pytest.mark.parametrize(
    ("feature", "text", "codes"),
    [
        (0, "2.0", (1,)),
        (0, "2 | 1", (0, 1)),
        (0, ">1", (1,)),
        (1, "[18, 65)", (1,)),
        (1, "[0,65)", (0, 1)),
        (1, ">=18 & <65", (1,)),
        (1, "<18|≥65", (0, 2)),
        (1, "not <18", (1, 2, 3)),
        (2, "a|b", (0,)),
        (2, "not known", (1,)),
        (2, "NA|(blank)", (2, 3)),
        (2, "not (blank)", (0, 1, 2)),
    ],
)
def test_a_cell_is_a_set_of_values(queries_in, feature, text, codes):
    assert queries_in(f'{SCHEMA.features[feature].name}\n"{text}"\n') == (((feature, codes),),)


def test_rows_are_queries_and_repeats_count_once(queries_in):
    text = "My queries\n\nName;AGE;Sex\nboys;<18;1\nall;*;\nagain;[0, 18);1\nwomen;;2\n"
    assert queries_in(text) == (((0, (0,)), (1, (0,))), (), ((0, (1,)),))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sex\n1\n3\n", r"column 'sex' \(1 row, at line 3\): '3' is not a value"),
        ("age\n<=18\n", r"cuts through the bin \[18, 65\)"),
        ("age\n30\n", "'30' is not a value"),
        ("sex\n>5\n", "no value of 'sex' satisfies"),
        ("sex,agee\n1,<18\n", "Did you mean 'age'"),
        ("sex,county\n1,x\n", "answered in every region"),
        ("sex,SEX\n1,2\n", "two columns"),
        ("sex,age\n", "has no queries"),
    ],
)
def test_a_faulty_query_is_reported(queries_in, text, message):
    with pytest.raises(PopbenchError, match=f"queries.csv.*{message}"):
        queries_in(text)


@pytest.mark.parametrize("table", ["age by sex", "Age × SEX", ["age", "sex"]])
def test_a_named_table_counts_as_the_marginal(table):
    people = make_population(SCHEMA)
    workload = own_workload(SCHEMA, WorkloadConfig(tables=[table, "sex by age"]))
    assert np.array_equal(count(people, workload)[:, 0], people.marginal([1, 0]).ravel())


def test_a_features_name_may_contain_by():
    assert len(own_workload(SCHEMA, WorkloadConfig(tables=["paid by"]))) == 4


def test_a_huge_table_is_refused_before_it_is_built():
    schema = Schema(
        tuple(Feature(n, tuple(map(str, range(999)))) for n in "abcd"), SCHEMA.hierarchy
    )
    with pytest.raises(PopbenchError, match="past the limit"):
        own_workload(schema, WorkloadConfig(tables=["a by b by c by d"]))
