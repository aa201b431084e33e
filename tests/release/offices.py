"""A small office: its people, its config, and its published files read with pandas alone."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from popbench.cli import main

REGIONS = ["state", "county"]
AGES = ["[0, 16)", "[16, 35)", "[35, 65)", "[65, 100)"]
DATASET = {
    "hierarchy": [
        {"column": "state", "values": ["n", "s"]},
        {"column": "county", "values": {"n": ["01", "02"], "s": ["01", "03", "04"]}},
    ],
    "features": {
        "sex": {"values": [1, 2], "labels": {1: "Male", 2: "Female"}},
        "age": {"bins": [0, 16, 35, 65, 100]},
        "job": {"values": ["farm", "shop", "=1+1"], "missing": True},
        "pay": {"bins": [1, 100, 300, float("inf")], "values": [0, -8]},
    },
}
WORK = {
    "name": "work",
    "by": ["job", "age"],
    "universe": {"age": ">=16"},
    "groups": {"age": {"younger": "<35", "older": ">=35"}},
    "down_to": "state",
}
TABLES = ["age by sex", WORK, "sex by job", {"by": ["sex"], "mean": "age", "median": "age"}]


def make_people(size=600):
    """Nobody lives in county 04."""
    rng = np.random.default_rng(0)
    place = rng.choice(["n01", "n02", "s01", "s03"], size)
    age = rng.integers(0, 100, size)
    return pd.DataFrame(
        {
            "state": [text[0] for text in place],
            "county": [text[1:] for text in place],
            "sex": rng.integers(1, 3, size),
            "age": age,
            "job": np.where(age < 16, "", rng.choice(["farm", "shop", "=1+1", ""], size)),
            "pay": rng.choice([0, -8, 50, 150, 250, 900], size),
        }
    )


def write_study(tables=TABLES, people=None, workload=(), **dataset):
    """In the working directory. The mechanism `truth` releases the people themselves."""
    (make_people() if people is None else people).to_csv("people.csv", index=False)
    study = {
        "run": {
            "datasets": ["mine"],
            "mechanisms": ["zeros"],
            "workloads": [{"tables": tables, **dict(workload)}],
        },
        "mechanisms": {"truth": {"kind": "file", "path": "people.csv"}},
        "datasets": {"mine": {"source": "people.csv", **DATASET, **dataset}},
    }
    Path("study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))


def release(mechanism, *flags, epsilon=1, out="out"):
    flags += ("--allow-no-guarantee",) * (mechanism == "truth")
    words = ["--mechanism", mechanism, "--epsilon", str(epsilon), "--out", str(out)]
    return main(["release", "study.yaml", *words, *flags])


def query(table, *flags, folder="out"):
    assert main(["query", str(folder), "--table", table, "--out", "asked.csv", *flags]) == 0
    return read("asked.csv")


def read(path):
    frame = pd.read_csv(path, dtype=str, keep_default_na=False).replace("'=1+1", "=1+1")
    return frame.astype({name: int for name in ("level", "count", "low", "high") if name in frame})


def stated(folder="out"):
    return json.loads(Path(folder, "guarantee.json").read_text(encoding="utf-8"))


def as_printed(records):
    """Records with the labels that tables give them."""
    records = records.astype(str)
    if not records.age.isin(AGES).all():
        records["age"] = pd.cut(
            records.age.astype(int), [0, 16, 35, 65, 100], right=False, labels=AGES
        )
    return records.astype(str).replace(
        {"sex": {"1": "Male", "2": "Female"}, "job": {"": "(blank)"}}
    )


def working(records):
    """The universe and groups of WORK."""
    adults = records[records.age != AGES[0]]
    return adults.assign(age=np.where(adults.age == AGES[1], "younger", "older"))


def recount(table, records, by, weight=None):
    """What each row of a table should hold."""
    weights = records[weight].astype(float) if weight else pd.Series(1, records.index)
    counts = []
    for row in table.to_dict("records"):
        names = REGIONS[: row["level"]] + [name for name in by if row[name] != "Total"]
        counts.append(weights[(records[names] == [row[name] for name in names]).all(axis=1)].sum())
    return counts
