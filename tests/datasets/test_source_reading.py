import pandas as pd
import pytest

from popbench import limits
from popbench.config.dataset import DatasetConfig
from popbench.config.messages import validated
from popbench.datasets.people import columns_of, encode, read_people
from popbench.datasets.schemas import build_schema
from popbench.errors import PopbenchError
from popbench.io.tables import infer_pins

SEX = {"sex": {"values": ["f", "m"]}}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cells.csv"


def load(path, source, features=SEX, frame=None, **keys):
    keys |= {"source": {"path": str(path), **source}, "features": features}
    schema = build_schema(dataset := validated(DatasetConfig, keys))
    table = read_people(dataset.source, columns_of(schema), frame)
    return encode(table, dataset, schema, path).one_row_each()


def test_each_row_stands_for_its_count(path):
    path.write_text('sex,N\nf,"1,200"\nm,3.0\nunknown,0\nf,1\n')
    assert load(path, {"count": "n"}).marginal([0]).tolist() == [1201, 3]
    frame = pd.DataFrame({"sex": ["f", "m", "unknown"], "n": [1201, 3, 0]})
    assert load("the DataFrame", {"count": "n"}, frame=frame).marginal([0]).tolist() == [1201, 3]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("f,2\nm,\n", "'n' is blank in 1 row, at line 3. Write 0"),
        ("f,-1\n", "'-1'.*0 or more"),
        ("f,2.5\n", "'2.5'.*whole"),
        ("f,<5\n", "'<5', which is not a number"),
        ("f,999\nm,1.000\n", "'1.000'.*`decimal: \",\"`"),
        ("f,1e300\n", "'1e300'.*past the limit"),
        (f"f,{limits.ROWS}\nm,1\n", "People: 50,000,001 is past the limit"),
        ("f,0\n", "0 in every row"),
        ("", "no rows"),
        ("f,5\nx,70\n", "outside the schema in 1 row, at line 3"),
    ],
)
def test_a_faulty_count_is_named(path, rows, message):
    path.write_text("sex,n\n" + rows)
    with pytest.raises(PopbenchError, match=message):
        load(path, {"count": "n"})


def test_a_pin_says_what_the_point_in_a_count_means(path):
    path.write_text("sex,n\nf,2.000\n")
    assert [len(load(path, {"count": "n", "decimal": mark})) for mark in ".,"] == [2, 2000]


def test_the_count_has_no_second_role(path):
    with pytest.raises(PopbenchError, match="'SEX' is the `count`"):
        load(path, {"count": "SEX"})


def test_a_rows_people_all_belong_to_its_household(path):
    path.write_text("home,sex,n\na,f,2\nb,f,1\na,m,1\n")
    people = load(path, {"count": "n"}, household={"column": "home", "max_size": 3})
    assert people.household_sizes().tolist() == [1, 0, 1]
    with pytest.raises(PopbenchError, match="more than 2 people"):
        load(path, {"count": "n"}, household={"column": "home", "max_size": 2})


@pytest.mark.parametrize(
    ("values", "counts"),
    [([1, 2, 3], [1, 2, 0]), (["0", "1", "Two or more"], [1, 2, 0]), ([3, 2, 1], [0, 2, 1])],
)
def test_a_config_may_list_codes_or_their_labels(tmp_path, values, counts):
    pytest.importorskip("pyreadstat").write_dta(
        pd.DataFrame({"children": [1, 2, 2], "state": [6, 6, 36]}),
        path := tmp_path / "people.dta",
        variable_value_labels={
            "children": {1: "0", 2: "1", 3: "two or more"},
            "state": {6: "California", 36: "New York"},
        },
    )
    states = [{"column": "state", "values": ["New York", "California"]}]
    people = load(path, {}, {"children": {"values": values}}, hierarchy=states)
    assert people.marginal([0]).tolist() == counts
    assert people.region.tolist() == [1, 1, 0]


@pytest.mark.parametrize(
    ("content", "pins"),
    [
        ('sex,pay\nf,"1,234"\nm,2.5\n', {}),
        ('sex,pay\nf,1.234\nm,"2,5"\n', {"decimal": {"pay": ","}}),
        ("sex;pay\nf;1,234\nm;2.5\n", {"separator": ";", "decimal": "."}),
        ("sex;pay;rate\nf;1.234;0,5\nm;2;1\n", {"separator": ";", "decimal": ","}),
        ('sex,pay,picks\nf,"1,234","1,2"\nm,2,3\n', {"decimal": {"picks": ","}}),
        ('sex,pay,lat\nf,1.234,40.7\nm,"2,5",41\n', {"decimal": {"pay": ","}}),
        ("Pay\n\nsex\tpay\nf\t1234\nm\t2\n", {"separator": "\t", "header_line": 3}),
        ('note,sex,pay\n"a\nb",f,1234\nc,m,2\n', {"multiline": True}),
        ("sex,pay\nf,1234\nm,2\n".encode("utf-16-be"), {"encoding": "utf-16-be"}),
    ],
)
def test_inferred_pins_read_the_file_as_a_whole_file_guess_would(path, content, pins):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    assert infer_pins(path, ["sex"], sheet=None) == pins
    people = load(path, pins, {"pay": {"bins": [0, 1000, 2000]}})
    assert people.codes.tolist() == [[1, 0]]


def test_a_point_in_one_column_does_not_settle_another_among_semicolons(path):
    path.write_text("pay;version\n1.234;2.1\n")
    assert infer_pins(path) == {"separator": ";", "decimal": {"version": "."}}


def test_given_pins_win_over_a_guess(path):
    path.write_bytes("sex\tpay\nж\t1,5\n".encode("cp1251"))
    given = {"encoding": "cp1251", "decimal": "."}
    assert infer_pins(path, separator="tab", **given) == {"separator": "\t", **given}
