"""From a config's labels, rules, inhabited regions and prior to a population."""

import shutil
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest

import popbench
from popbench.config.study import StudyConfig
from popbench.datasets.origins import input_files
from popbench.mechanisms.baselines import Independent, Zeros

PEOPLE = "state,county,age,job\nn,a,5,\nn,a,30,x\nn,b,40,y\ns,a,70,\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("people.csv").write_text(PEOPLE)


def study_with(labels=None, **keys):
    dataset = {
        "source": "people.csv",
        "hierarchy": [
            {"column": "state", "values": ["n", "s"]},
            {"column": "county", "values": {"n": ["a", "b"], "s": ["a", "c"]}},
        ],
        "features": {
            "age": {"bins": [0, 16, 65, 200], "labels": (labels or {}).get("age", {})},
            "job": {"values": ["x", "y"], "missing": True, "labels": (labels or {}).get("job", {})},
        },
    }
    return StudyConfig(datasets={"d": dataset | keys}, run={"datasets": ["d"]})


def load(files=None, **keys):
    for name, text in (files or {}).items():
        Path(name + ".csv").write_text(text)
        keys[name] = name + ".csv"
    return popbench.load_population(study_with(**keys), "d")


def test_labels_name_values_bins_and_blank_and_stay_distinct():
    ages = {"[0,16)": "Child", ">=65": "Total"}
    age, job = load(
        labels={"age": ages, "job": {"x": "Job", "y": "Job", "(blank)": "No"}}
    ).schema.features
    assert age.titles == ("Child", "[16, 65)", "Total ([65, 200))")
    assert job.titles == ("Job (x)", "Job (y)", "No")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"labels": {"job": {"z": "Z"}}}, "features.job.labels: 'z' is not a value"),
        ({"labels": {"age": {">=16": "Adult"}}}, "covers several values"),
        ({"impossible": [{"age": ">=16", "job": "y"}]}, r"\{age: >=16, job: y\}.* at line 4"),
        (
            {"impossible": [{"age": "<16"}, {"job": "x"}, {"age": ">=16"}]},
            r"rules \{age: <16\} and \{age: >=16\} contradict",
        ),
        ({"impossible": [{"age": "*"}]}, "leaves nobody possible"),
        ({"files": {"inhabited": "state,county\nn,a\ns,a\n"}}, "line 4: 'n/b'"),
        ({"files": {"inhabited": "county\na\nb\n"}}, "ambiguous. Add the column 'state'"),
        ({"files": {"inhabited": "state,county\nw,a\n"}}, "nowhere to live"),
        ({"files": {"inhabited": "state,county\nn,q\n"}}, "outside the hierarchy.*'q'"),
        ({"files": {"prior": "age,job\n"}}, "no rows"),
        ({"files": {"prior": "job,age\ny,41\n,71\n,6\nx,31\n"}}, "same records as the private"),
        (
            {"files": {"prior": "age,job\n3,x\n"}, "impossible": [{"age": "<16", "job": "x"}]},
            "prior.csv: the rule .* line 2",
        ),
    ],
)
def test_faults_are_named(keys, message):
    with pytest.raises(popbench.PopbenchError, match=message):
        load(**keys)


def test_a_national_list_of_inhabited_regions_serves_part_of_the_nation():
    people = load({"inhabited": "county,state\na,n\nb,n\na,s\na,s\nc,w\n"})
    assert people.schema.uninhabited == (3,)


@pytest.mark.parametrize(
    ("text", "levels", "regions"),
    [
        ("age,job\n3,\n50,y\n", (), [0, 0]),
        ("age,job,county\n3,,a\n50,y,c\n", (), [0, 0]),
        ("age,job,state\n3,,s\n50,y,n\n", ("state",), [1, 0]),
        ("age,job,state,county\n3,,s,c\n50,y,n,b\n", ("state", "county"), [3, 1]),
    ],
)
def test_a_prior_has_the_first_levels_that_its_file_has_and_is_kept(text, levels, regions):
    load({"prior": text}).take(np.arange(2)).save("kept.npz")
    prior = popbench.Population.load("kept.npz").prior
    assert prior.schema.hierarchy.columns == levels and prior.region.tolist() == regions
    assert prior.codes.tolist() == [[0, 1], [2, 1]] and prior.name == "prior.csv"


def test_a_prior_may_be_a_table_of_cells_like_the_data():
    Path("cells.csv").write_text("state,county,age,job,n\nn,a,5,,4\n")
    people = load(
        {"prior": "age,job,n\n3,,2\n50,y,1\n"}, source={"path": "cells.csv", "count": "n"}
    )
    assert people.prior.marginal([0]).tolist() == [2, 1, 0]


def with_weights(*weights):
    lines = zip(PEOPLE.splitlines(), ["w", *weights], strict=True)
    Path("people.csv").write_text("".join(f"{line},{weight}\n" for line, weight in lines))
    return load(weight={"column": "w", "bins": [1, 10, 50]})


def test_weights_are_read_counted_and_kept():
    with_weights("1.5", "0", "50", "7.5").save("kept.npz")
    people = popbench.Population.load("kept.npz")
    assert people.weight.tolist() == [1.5, 0, 50, 7.5] and people.schema.weight.bins == (1, 10, 50)
    assert popbench.count(people, popbench.Workload(people.schema, ((),)))[0, 0] == 59


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        ("", "blank"),
        ("-1", "negative"),
        ("x", "not a number"),
    ],
)
def test_a_bad_weight_is_refused_by_line(weight, message):
    with pytest.raises(popbench.PopbenchError, match=f"{message}.* line 3"):
        with_weights("2", weight, "2", "2")


@pytest.mark.parametrize("weight", [0.5, 50.1, 5000])
def test_a_weight_beyond_the_bins_is_kept_with_a_note_whatever_the_other_rows(weight, capsys):
    assert with_weights("2", weight, "2", "2").weight[1] == weight
    assert f"at line 3: {weight}" in capsys.readouterr().err


def test_a_schema_read_from_the_data_is_never_for_publication():
    for domains in ("public", "from_data"):
        people = load(domains=domains)
        workload = popbench.Workload(people.schema, ())
        made = popbench.make_release(Independent(), people, workload, popbench.Budget(1))
        assert made.guarantee.for_publication == (domains == "public")


def test_the_guarantee_names_a_prior_only_where_it_is_used():
    class FromPrior(Zeros):
        uses_prior: ClassVar[bool] = True

    people = load({"prior": "age,job\n3,\n"})
    for mechanism in (Zeros(), FromPrior()):
        workload = popbench.Workload(people.schema, ())
        made = popbench.make_release(mechanism, people, workload, popbench.Budget(1))
        assert ("prior.csv" in str(made.guarantee.to_json())) == mechanism.uses_prior


@pytest.mark.parametrize("make", [shutil.copy, lambda old, new: Path(new).symlink_to(old)])
@pytest.mark.parametrize("key", ["prior", "inhabited", "hierarchy"])
def test_the_private_file_is_refused_as_a_public_one(make, key):
    make("people.csv", "public.csv")
    keys = {
        key: [{"column": "state", "file": "public.csv"}] if key == "hierarchy" else "public.csv"
    }
    assert input_files(study_with(**keys), "d") == ["people.csv", "public.csv"]
    with pytest.raises(popbench.PopbenchError, match=f"`{key}`.*private file"):
        load(**keys)
    if key == "hierarchy":
        assert load(**keys, domains="from_data").schema.hierarchy.n_leaves == 2
