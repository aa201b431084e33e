import copy
import json
import os
from pathlib import Path

import numpy as np
import pytest
from offices import DATASET, TABLES, make_people, read, release, stated, write_study

import popbench

ROOT = Path(__file__).resolve().parents[2]
CONFIG = {**DATASET, "tables": TABLES}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def as_text(frame):
    return frame.astype(str).to_dict("list")


def test_python_makes_the_release_that_the_command_does():
    before = copy.deepcopy(CONFIG)
    made = popbench.publish(make_people(), CONFIG, epsilon=1, mechanism="independent", seed=3)
    tables, records, guarantee = made.tables, made.records, made.guarantee
    assert not os.listdir() and before == CONFIG
    assert guarantee["adds_up"] is True and "4 tables" in repr(made)

    write_study()
    with open("study.yaml", "r+") as config:  # a seed is mixed with the dataset's name
        text = config.read().replace("mine", "data")
        config.seek(0)
        config.write(text)
    assert release("independent", "--seed", "3") == 0
    assert as_text(tables["work"]) == as_text(read("out/tables/work.csv"))
    assert as_text(records) == as_text(read("out/synthetic.csv"))
    del records["sex"]
    made.save("saved")
    assert stated("saved")["files"] == stated("out")["files"]


def test_a_further_table_agrees_with_the_published_ones():
    made = popbench.publish(make_people(), CONFIG, epsilon=1, mechanism="topdown_zcdp")
    assert made.records is None and made.guarantee["for_publication"]
    women = made.query("age", universe={"sex": "Female"})
    assert list(women["count"]) == list(made.tables["age by sex"].query("sex == 'Female'")["count"])
    assert list(made.counts) == ["level", "state", "county", "query", "count"]


def test_ranges_arrays_and_a_count_column_are_taken():
    cells = make_people().groupby(["sex", "age"]).size().rename("n").reset_index()
    features = {"sex": {"values": np.array([1, 2])}, "age": {"bins": range(0, 101, 50)}}
    config = {"source": {"count": "n"}, "features": features, "tables": [("age", "sex")]}
    made = popbench.publish(cells, config, epsilon=1e6, mechanism="topdown_zcdp")
    assert made.tables["age by sex"]["count"].iloc[-1] == 600


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tables": []}, "no `tables`"),
        ({"featurs": {}}, "Did you mean 'features'"),
        ({"features": {"height": {"values": [1]}}}, "the DataFrame"),
        ({"features": {"sex": {"values": [1]}}, "tables": ["sex"]}, "outside the schema"),
    ],
)
def test_bad_input_is_a_popbench_error(change, message):
    with pytest.raises(popbench.PopbenchError, match=message):
        popbench.publish(make_people(), CONFIG | change, epsilon=1, mechanism="topdown_zcdp")


def test_the_notebook_runs():
    notebook = json.loads((ROOT / "notebooks" / "release_from_python.ipynb").read_text("utf-8"))
    names = {}
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    release = names["release"]
    assert release.guarantee["for_publication"] and release.guarantee["adds_up"]
    assert len(release.records) == pytest.approx(len(names["people"]), rel=0.01)
    assert not os.listdir()
