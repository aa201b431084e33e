"""From a config's labels, rules, inhabited regions and prior to a population."""

import shutil
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest

import popbench
from popbench.config.study import StudyConfig
from popbench.datasets.origins import input_files
from popbench.mechanisms.baselines import Zeros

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
    with pytest.raises(popbench.PopbenchError, match=f"private data.*`{key}`"):
        load(**keys)
    if key == "hierarchy":
        assert load(**keys, domains="from_data").schema.hierarchy.n_leaves == 2
