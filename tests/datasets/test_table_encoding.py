import itertools
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from popbench import limits
from popbench.config.dataset import DatasetConfig
from popbench.config.messages import validated
from popbench.data.labels import bin_edges, bin_label
from popbench.datasets.people import columns_of, encode
from popbench.datasets.schemas import build_schema
from popbench.errors import PopbenchError
from popbench.io.tables import read_table

STATES = {"column": "state", "values": ["n", "s"]}
COUNTIES = {"column": "county", "values": {"n": ["01", "02"], "s": ["01", "3"]}}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def dataset_of(**keys):
    keys.setdefault("features", {"x": {"values": ["a", "b"]}})
    return validated(DatasetConfig, {"source": "people.csv", **keys})


def load(text, **keys):
    Path("people.csv").write_text(text, encoding="utf-8")
    schema = build_schema(dataset := dataset_of(**keys))
    return encode(read_table("people.csv", columns_of(schema)), dataset, schema, "people.csv")


def labels_for(texts, **feature):
    people = load("i,x\n" + "".join(f'0,"{text}"\n' for text in texts), features={"x": feature})
    return [people.schema.features[0].labels[code] for code in people.codes[0]]


def regions_of(people):
    return [people.schema.hierarchy.leaves[leaf] for leaf in people.region]


@pytest.mark.parametrize(
    ("values", "texts", "expected"),
    [
        (["1", "2"], ["1.0", "1", "2.00", "2,0"], ["1", "1", "2", "2"]),
        (["1.0", "2.5"], ["1", "2.50"], ["1.0", "2.5"]),
        (["01", "1"], ["01", "1", "1.0"], ["01", "1", "1"]),
        (["01", "02"], ["1", "2.0"], ["01", "02"]),
        (["1", "10"], ["01", "10"], ["1", "10"]),
        (["NA", "None", "nan"], ["NA", "None", "nan"], ["NA", "None", "nan"]),
        (["a", "A", "Nurse"], ["A", "a", "NURSE"], ["A", "a", "Nurse"]),
        (["9007199254740992", "9007199254740993"], ["9007199254740993.0"], ["9007199254740993"]),
    ],
)
def test_a_value_finds_its_label(values, texts, expected):
    assert labels_for(texts, values=values) == expected


def test_bins_take_numbers_their_own_labels_and_listed_codes():
    texts = ["0", "17.99", "18", "1e2", "[0, 18)", "[0,18.0)", "999.0", "N", ""]
    found = labels_for(texts, bins=[0, 18, "inf"], values=[999, "N"], missing=True)
    young, old = "[0, 18)", "[18, inf)"
    assert found == [young, young, old, old, young, young, "999", "N", ""]


@given(st.floats(allow_nan=False), st.floats(allow_nan=False))
def test_a_bins_label_keeps_its_exact_edges(low, high):
    assert bin_edges(bin_label(low, high)) == (low, high)


@pytest.mark.parametrize(
    ("feature", "texts", "message"),
    [
        ({"values": ["a"]}, ["a", "b", "c", "b"], "3 rows, the first at line 3: 'b', 'c'"),
        ({"values": ["a"]}, ["a", ""], "line 3: a blank.*missing: true"),
        ({"values": ["a"], "missing": True}, ["NA"], "line 2: 'NA'"),
        ({"values": ["1"]}, ["1", "01"], "line 3: '01'"),
        ({"values": ["01", "001"]}, ["1"], "line 2: '1'"),
        ({"bins": [0, 18]}, ["18", "-1"], "2 rows.*from 0 to below 18"),
        ({"bins": [0, "inf"]}, ["inf"], "line 2: 'inf'"),
    ],
)
def test_a_value_outside_the_schema_is_reported(feature, texts, message):
    with pytest.raises(PopbenchError, match=f"people.csv: column 'x'.*{message}"):
        labels_for(texts, **feature)


def test_equal_codes_under_different_parents_are_different_regions():
    people = load("state,county,x\ns,01,a\nn,01,a\ns,3,b\n", hierarchy=[STATES, COUNTIES])
    assert regions_of(people) == [("s", "01"), ("n", "01"), ("s", "3")]


def test_regions_that_a_spreadsheet_respelled_are_found():
    people = load("state,county,x\nS,1,a\nn,2.0,a\ns,03,b\n", hierarchy=[STATES, COUNTIES])
    assert regions_of(people) == [("s", "01"), ("n", "02"), ("s", "3")]


def test_a_region_under_the_wrong_parent_is_reported():
    with pytest.raises(PopbenchError, match=r"'county'.*2 rows.*line 3: '02' under 's'"):
        load("state,county,x\nn,02,a\ns,02,a\nn,9,a\n", hierarchy=[STATES, COUNTIES])


@pytest.mark.parametrize(
    "tracts",
    [
        {"values": {"n": {"01": ["a", "b"], "02": ["a"]}, "s": {"01": ["c"], "3": ["a"]}}},
        {"values": {"01": ["c"], "n/01": ["a", "b"], "02": ["a"], "3": ["a"]}},
        {"file": "tracts.csv"},
    ],
)
def test_three_levels_by_parent_or_from_a_file(tracts):
    rows = "State;County;Tract\nn;1;a\ns;1;c\nn;1;b\nn;2;a\ns;3;a\nn;1;a\nelsewhere;1;z\n"
    Path("tracts.csv").write_text(rows)
    schema = build_schema(dataset_of(hierarchy=[STATES, COUNTIES, {"column": "tract", **tracts}]))
    leaves = ["/".join(leaf) for leaf in schema.hierarchy.leaves]
    assert leaves == ["n/01/a", "n/01/b", "n/02/a", "s/01/c", "s/3/a"]


def test_every_leaf_of_a_full_tree_is_its_own_region():
    paths = list(itertools.product("ab", repeat=3))[::-1]
    text = "p,q,r,x\n" + "".join(",".join(path) + ",a\n" for path in paths)
    people = load(text, hierarchy=[{"column": c, "values": ["a", "b"]} for c in "pqr"])
    assert regions_of(people) == paths


@pytest.mark.parametrize(
    ("counties", "message"),
    [
        ({"values": {"n": ["a"]}}, "no regions under 's'"),
        ({"values": {"n": ["a"], "s": ["a"], "w": ["a"]}}, "under 'w', which is not a region"),
        ({"file": "counties.csv"}, "no column 'state'"),
    ],
)
def test_a_broken_hierarchy_is_refused(counties, message):
    Path("counties.csv").write_text("county\na\n")
    with pytest.raises(PopbenchError, match=message):
        build_schema(dataset_of(hierarchy=[STATES, {"column": "county", **counties}]))


def test_households_are_numbered_by_their_codes():
    people = load("hh,x\n7,a\n07,a\n7.0,b\nA,a\n", household={"column": "hh"})
    assert people.household.tolist() == [0, 1, 0, 2]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("n,1,a\nn,2,a\ns,1,a\ns,2,a\n", "2 households with members in two regions.*line 4: '1'"),
        ("n,1,a\nn,2,a\nn,2,a\nn,2,a\n", "1 household with more than 2 people.*3 rows.*line 3"),
        ("n,1,a\nn,1,b\n", "differ in 'x'.*line 3"),
        ("n,1,a\nn,,a\n", "'hh' is blank in 1 row, at line 3"),
        ("", "no rows"),
    ],
)
def test_a_faulty_household_is_reported(rows, message):
    household = {"column": "hh", "max_size": 2, "features": ["x"]}
    with pytest.raises(PopbenchError, match=message):
        load("state,hh,x\n" + rows, hierarchy=[STATES], household=household)


def test_sizes_past_the_limits_are_refused_before_they_are_built():
    wide = [{"column": column, "values": list(range(4000))} for column in "pq"]
    with pytest.raises(PopbenchError, match="16,000,000 is past the limit"):
        build_schema(dataset_of(hierarchy=wide))
    with pytest.raises(PopbenchError, match=r"features\.x: Values"):
        dataset_of(features={"x": {"values": list(range(limits.VALUES_PER_FEATURE + 1))}})
    with pytest.raises(PopbenchError, match="Values of all features"):
        build_schema(dataset_of(features={c: {"values": list(range(4500))} for c in "abcde"}))
