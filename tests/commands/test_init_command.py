from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from popbench.cli import main
from popbench.config.dataset import DatasetConfig
from popbench.config.loading import load_config, read_config_file
from popbench.datasets.drafting.draft import Draft, Drafted, Regions
from popbench.datasets.drafting.writing import config_text
from popbench.datasets.sources import caveats, load_population
from popbench.datasets.workloads import study_workloads
from popbench.io.text import clean

INIT = ["init", "people.csv", "--out", "study.yaml"]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    household = np.arange(603) // 3
    frame = pd.DataFrame(
        {
            "state": np.array(["NO", "on"])[household % 2],
            "county": np.array(["01", "02", "1"])[household % 3],
            "tract": household % 5,
            "hh": household,
            "record": np.arange(603) + 1000,
            "PersonID": rng.integers(0, 10**6, 603),
            "remarks": [f"called on day {i}" for i in range(603)],
            "seen": pd.date_range("2020-01-01", periods=201).astype(str)[household],
            "final_weight": rng.integers(1, 5, 603),
            "empty": "",
            "age": rng.integers(0, 95, 603),
            "income": np.where(household % 7, rng.normal(3e4, 2e4, 603).round(2), "N"),
            "owns": rng.choice(["yes", "no"], 201)[household],
            "job": rng.choice(["nurse", "nurse", "NURSE", "NA", "", "=1+1"], 603),
            "grade": rng.choice(["1", "1.0", "2"], 603),
        }
    )
    frame.to_csv("people.csv", sep=";", index=False)
    return frame


def test_the_draft_loads_every_person_into_the_right_region(people):
    levels = ["--region", "State", "--region", "county", "--region", "tract"]
    assert main([*INIT, *levels, "--household", "hh"]) == 0
    study = load_config("study.yaml")
    dataset, population = study.dataset("people"), load_population(study, "people")
    leaves = [population.schema.hierarchy.leaves[leaf] for leaf in population.region]
    assert leaves == list(zip(people.state, people.county, people.tract.astype(str), strict=True))
    assert list(dataset.features) == ["age", "income", "owns", "job", "grade"]
    assert dataset.features["job"].values == ["=1+1", "NA", "nurse"]
    assert dataset.features["job"].missing
    assert dataset.features["grade"].values == ["1", "2"]
    assert dataset.features["income"].values == ["N"]
    assert dataset.household.features == ["owns"]
    assert dataset.size is None
    assert "read from the private data" in caveats(study, "people")[0]
    tables, cells = study.run.workloads
    inside, outside = study_workloads(study, "people", population.schema, cells)
    assert len(inside) == len(outside) == cells.queries
    names = [t.name for t in study_workloads(study, "people", population.schema, tables)[0].tables]
    assert names == ["income by age", "owns by age", "job by age", "grade by age"]


def test_columns_are_left_out_with_the_reason(people):
    main([*INIT, "--region", "state"])
    text = Path("study.yaml").read_text(encoding="utf-8")
    reasons = dict(line[8:].split(": ") for line in text.splitlines() if line[:8] == "    #   ")
    expected = {
        "record": "identifier",
        "PersonID": "identifier",
        "remarks": "own words",
        "seen": "dates",
        "hh": "identifier",
        "empty": "empty",
    }
    assert reasons.keys() == expected.keys()
    assert all(word in reasons[name] for name, word in expected.items())


def test_the_nist_excerpt_needs_no_edits(real_data):
    path = real_data / "nist" / "national2019.csv"
    assert main(["init", str(path), "--region", "PUMA", "--out", "study.yaml"]) == 0
    population = load_population(load_config("study.yaml"), "national2019")
    names = {feature.name for feature in population.schema.features}
    assert (len(population), population.schema.hierarchy.n_leaves) == (27_253, 20)
    assert set(pd.read_csv(path, nrows=1)) - names == {"PUMA", "DENSITY", "INDP", "PWGTP", "WGTP"}


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("r,x\na,1\n", "--region q", "no column 'q'"),
        ("r,x\n", "--region r", "no rows"),
        ("r,name\na,Ann\n", "--region r", "no column that can be a feature"),
        ("r,x\na,1\n", "--region r --household R", "named twice"),
        ("r,h,x\na,1,1\nb,1,2\n", "--region r --household h", "two regions"),
        ("c,s,x\na,n,1\nb,n,1\nc,s,2\n", "--region c --region s", "from coarse to fine"),
        ("r,age\n,years\na,3\nb,4\n", "--region r", "line 2: 'years'"),
    ],
)
def test_a_fault_writes_no_config(capsys, text, flags, message):
    Path("people.csv").write_text(text)
    assert main([*INIT, *flags.split()]) == 1
    assert message in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["people.csv"]


def test_a_config_is_never_overwritten(people):
    Path("study.yaml").write_text("mine")
    assert main([*INIT, "--region", "state"]) == 1
    assert Path("study.yaml").read_text() == "mine"


words = st.text(min_size=1, max_size=8) | st.sampled_from(["no", "010", "1e3", "~", "<<", "a: b"])


@given(st.lists(words.map(clean).filter(bool), min_size=1, max_size=30, unique=True))
def test_any_text_survives_the_config(tmp_path_factory, labels):
    name = "x" + labels[0]
    features = {name: Drafted(values=labels, note="note", labels={v: v for v in labels})}
    text = config_text(
        Draft("d", {"path": "p"}, Regions({"r": labels}, 1), features, {name: "why"})
    )
    (path := tmp_path_factory.mktemp("draft") / "study.yaml").write_text(text, encoding="utf-8")
    for read in (read_config_file(path), yaml.safe_load(text)):
        dataset = DatasetConfig.model_validate(read["datasets"]["d"])
        assert dataset.features[name].values == dataset.hierarchy[0].values == labels
