"""A release of households and people: its files, its words, its sums and later queries."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import yaml

import popbench
from households import TABLES, survey_config, survey_study, write_survey
from popbench.cli import main
from popbench.datasets.workloads import own_workload
from popbench.mechanisms.base import Release
from popbench.release.additivity import check_additivity
from popbench.release.contents import MadeContents

KEY = ["dwelling", "number"]
OPTIONS = {"hpd_fixed": {"components": 30, "rounds": 6, "measure": "table"}}
CASES = {
    "a head": {},
    "first member": {"household": {"head": "first"}},
    "weighted": {
        "household": {"features": ["tenure", "w"]},
        "weight": {"column": "w", "bins": [0, 5, 10]},
    },
}


def released(folder, mechanism="hpd_fixed", **keys):
    people, _ = write_survey(folder)
    people.assign(w=1.5 + people.dwelling % 8).to_csv(folder / "people.csv", index=False)
    config = survey_config(folder, **keys) | {"mechanisms": OPTIONS}
    (folder / "study.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    flags = ["--mechanism", mechanism, "--epsilon", "20", "--seed", "0", "--counts"]
    assert main(["release", str(folder / "study.yaml"), *flags, "--out", str(folder / "out")]) == 0
    return folder / "out"


@pytest.fixture(scope="module", params=CASES)
def release(request, tmp_path_factory):
    return released(tmp_path_factory.mktemp("survey"), **CASES[request.param])


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False).replace("(blank)", "")


def rows_and_households(release):
    rows = read(release / "synthetic.csv")
    rows["w"] = rows.w.astype(int) if "w" in rows else 1
    return rows, rows[rows.relation != "9"].groupby(KEY).first()


def test_pandas_alone_rebuilds_every_table(release):
    rows, homes = rows_and_households(release)
    members = rows[rows.relation != "9"].groupby(KEY)
    assert (members.size().clip(upper=4).astype(str) == homes["size"]).all()
    assert (members.age.first() == homes.head_age).all()
    assert (members[["region", "tenure", "w"]].nunique() == 1).all(axis=None)
    assert "first member" not in " ".join(rows)
    for table in TABLES:
        counted, by = homes if "counts" in table else rows, ["region", *table["by"]]
        published = read(release / "tables" / f"{table['name']}.csv").query("level == '1'")
        published = (
            published[(published[by] != "Total").all(axis=1)].set_index(by)["count"].astype(int)
        )
        assert published[published > 0].to_dict() == counted.groupby(by).w.sum().to_dict()
    assert json.loads((release / "guarantee.json").read_text())["adds_up"]


def test_the_words_are_of_households(release):
    book = openpyxl.load_workbook(release / "tables.xlsx")
    words = {s.title: {str(c) for row in s.values for c in row} for s in book}
    assert "All households, down to region." in words["About"]
    assert {"4 or more"} <= words["homes"] and "Not in a household" not in words["homes"]
    assert {"1 or more", "Not in a household"} <= words["people"]
    queries = set(read(release / "counts.csv")["query"])
    assert "households with tenure = own & size = 2" in queries
    assert not [text for text in queries.union(*words.values()) if "first member)" in text]


def test_query_counts_households_and_their_average_size(release, tmp_path):
    rows, homes = rows_and_households(release)
    asked = ["query", str(release), "--table", "head_age", "--universe", "tenure", "own"]
    assert main([*asked, "--average-size", "--out", str(tmp_path / "a.csv")]) == 0
    assert main([*asked, "--households", "--out", str(tmp_path / "h.csv")]) == 0
    found = pd.read_csv(tmp_path / "a.csv").query("level == 0").set_index("head_age")
    people, households = (r[r.tenure == "own"].groupby("head_age").w.sum() for r in (rows, homes))
    assert found["count"][households.index].tolist() == households.tolist()
    assert found.average_size[people.index].tolist() == pytest.approx(people / households, abs=1e-3)
    assert found.people["Total"] == people.sum()
    assert pd.read_csv(tmp_path / "h.csv")["count"].equals(pd.read_csv(tmp_path / "a.csv")["count"])


def test_records_without_households_never_add_up(tmp_path):
    out = released(tmp_path, "independent", household={"head": "first"})
    (fault, *_) = json.loads((out / "guarantee.json").read_text())["does_not_add_up"]
    assert "do not form households" in fault and "(first member)" in read(out / "synthetic.csv")


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    write_survey(folder := tmp_path_factory.mktemp("survey"))
    return popbench.load_population(survey_study(folder), "d")


def faults(people, output, tables):
    workload = own_workload(people.schema, survey_study("", tables=tables).run.workloads[0])
    return check_additivity(MadeContents(workload, Release(output(workload), None))).faults


@pytest.mark.parametrize(
    ("of_households", "of_people", "cell", "allowed"),
    [
        (["size"], {"by": ["size"]}, 1, lambda homes: (2 * homes, 2 * homes)),
        (["size"], {"by": ["size"]}, 3, lambda homes: (4 * homes, 5 * homes)),
        (["size", "tenure"], {"by": ["size"]}, slice(2), lambda homes: (homes, homes)),
        (["tenure"], {"by": ["relation"]}, slice(None), lambda homes: (homes, homes)),
        (["tenure"], {"by": ["tenure"]}, 0, lambda homes: (homes, 5 * homes)),
        (["children"], {"by": ["children"], "universe": {"age": "<18"}}, 1, lambda n: (n, 5 * n)),
    ],
)
def test_tables_add_up_just_where_the_people_fit_the_households(
    people, of_households, of_people, cell, allowed
):
    tables = [
        {"by": of_households, "counts": "households", "down_to": "all"},
        of_people | {"down_to": "all"},
    ]

    place = cell if isinstance(cell, int) else 0

    def with_people(end, step):
        def output(workload):
            answers = popbench.count(people, workload)
            homes, members = (workload.cells_of(table) for table in workload.tables)
            answers[members[place], 0] = allowed(answers[homes[cell], 0].sum())[end] + step
            return popbench.NoisyTables(workload, answers)

        return faults(people, output, tables)

    assert not with_people(0, 0) and not with_people(1, 0)
    for end, step in [(0, -1), (1, 1)]:
        assert "do not fit the sizes of their households" in with_people(end, step)[0]


def test_two_tables_of_households_must_have_one_total(people):
    tables = [
        {"by": [name], "counts": "households", "down_to": "all"} for name in ("size", "tenure")
    ]

    def output(workload):
        answers = popbench.count(people, workload)
        answers[0] += 1
        return popbench.NoisyTables(workload, answers)

    assert "Counts that two tables share differ" in faults(people, output, tables)[0]


def test_an_invalid_household_does_not_add_up(people):
    assert not faults(people, lambda _: popbench.SyntheticRecords(people), TABLES)
    first, second = people.household[
        np.flatnonzero((people.codes[0] == 0) & (people.region == 0))[:2]
    ]
    merged = replace(
        people, household=np.where(people.household == first, second, people.household)
    )
    found = faults(people, lambda _: popbench.SyntheticRecords(merged), TABLES)
    assert "1 synthetic household is invalid: several heads." in found


def test_average_size_from_tables_alone(tmp_path, capsys):
    config = survey_config(tmp_path)
    write_survey(tmp_path)
    Path(tmp_path, "study.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    out, flags = str(tmp_path / "out"), ["--mechanism", "topdown_zcdp", "--epsilon", "1e8"]
    assert main(["release", str(tmp_path / "study.yaml"), *flags, "--out", out]) == 0
    asked = ["query", out, "--average-size", "--out", str(tmp_path / "a.csv"), "--table"]
    assert main([*asked, "size"]) == 0
    assert pd.read_csv(tmp_path / "a.csv").average_size[:3].tolist() == [1, 2, 3]
    assert main([*asked, "head_age"]) and "needs the people in each cell" in capsys.readouterr().err
