"""The written files, checked with pandas alone."""

import itertools
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from offices import (
    REGIONS,
    TABLES,
    as_printed,
    make_people,
    query,
    read,
    recount,
    release,
    stated,
    working,
    write_study,
)

from popbench.release import publication

BY = {
    "age_by_sex": ["age", "sex"],
    "work": ["job", "age"],
    "sex_by_job": ["sex", "job"],
    "mean_and_median_age_by_sex": ["sex"],
}
SOME = """\
import numpy as np
from popbench import Mechanism, SyntheticRecords

class Some(Mechanism):
    accounting = "none"

    def run(self, population, workload, ledger, rng):
        return SyntheticRecords(population.take(np.arange({kept})))
"""


@pytest.fixture(autouse=True)
def office(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_study()


def gaps_in_totals(table, by):
    for name in by:
        keys = ["level", *REGIONS, *(other for other in by if other != name)]
        totals = table[table[name] == "Total"].set_index(keys)["count"]
        yield totals - table[table[name] != "Total"].groupby(keys)["count"].sum()


def gaps_across_regions(table, by):
    for level in range(table.level.max()):
        keys = [*REGIONS[:level], *by]
        parents = table[table.level == level].set_index(keys)["count"]
        yield parents - table[table.level == level + 1].groupby(keys)["count"].sum()


def gaps_between_tables(tables):
    def margin(name, kept):
        table = tables[name]
        summed = (table[[other for other in BY[name] if other != kept]] == "Total").all(axis=1)
        return table[summed].set_index(["level", *REGIONS, kept])["count"]

    for a, b in itertools.combinations([name for name in BY if "sex" in BY[name]], 2):
        yield margin(a, "sex") - margin(b, "sex")
    ages, work = margin("age_by_sex", "age").unstack(), margin("work", "age").unstack()
    yield work["younger"] - ages.loc[work.index, "[16, 35)"]
    yield work["Total"] - (ages["Total"] - ages["[0, 16)"]).loc[work.index]


def all_zero(gaps):
    return all(len(gap) and (gap == 0).all() for gap in gaps)


@pytest.mark.parametrize("mechanism", ["fusion", "topdown_tables", "independent", "topdown_zcdp"])
def test_adds_up_says_what_pandas_finds(mechanism):
    assert release(mechanism, "--seed", "1") == 0
    tables = {name: read(f"out/tables/{name}.csv") for name in BY}
    for name, table in tables.items():
        assert all_zero(gaps_in_totals(table, BY[name]))
        assert all_zero(gaps_across_regions(table, BY[name]))
        assert (table["count"] >= 0).all()
    agree = all_zero(gaps_between_tables(tables))
    assert stated()["adds_up"] is agree is (mechanism != "topdown_zcdp")
    assert any("two tables share" in fault for fault in stated()["does_not_add_up"]) is not agree
    if mechanism in ("fusion", "independent"):
        records = as_printed(read("out/synthetic.csv"))
        for name, table in tables.items():
            people = working(records) if name == "work" else records
            assert list(table["count"]) == recount(table, people, BY[name])
    assert Path("out/counts.csv").exists() is (mechanism != "independent")


def test_at_a_huge_epsilon_the_tables_are_the_true_ones():
    assert release("topdown_zcdp", epsilon=1e6) == 0
    assert sorted(os.listdir("out/tables")) == sorted(f"{name}.csv" for name in BY)
    people, table = as_printed(make_people()), read("out/tables/age_by_sex.csv")
    assert list(table) == ["level", "state", "county", "age", "sex", "count"]
    assert len(table) == 8 * 5 * 3 and list(table.sex[:3]) == ["Male", "Female", "Total"]
    assert list(table["count"]) == recount(table, people, ["age", "sex"])
    work = read("out/tables/work.csv")
    assert list(work["count"]) == recount(work, working(people), ["job", "age"])


def test_down_to_holds_in_every_file_and_the_records_are_owned_up_to(capsys):
    assert release("independent", "--counts") == 0
    assert set(read("out/tables/work.csv").level) == {0, 1}
    counts = read("out/counts.csv")
    of_work = counts["query"].str.contains("age") & counts["query"].str.contains("job")
    assert set(counts.level[of_work]) == {0, 1} and set(counts.level[~of_work]) == {0, 1, 2}
    assert "'work' below the level" in stated()["notes"][3] in capsys.readouterr().out


@pytest.mark.parametrize(
    ("file", "found"),
    [
        (
            "sex_by_job.csv",
            ["Totals differ", "Regions differ", "and counts.csv", "records", "share"],
        ),
        ("counts.csv", ["and counts.csv"]),
    ],
)
def test_a_wrong_figure_in_a_written_file_is_found(monkeypatch, file, found):
    write_parts = publication.write_parts

    def with_a_slip(parts, path):
        frame = pd.concat(parts, ignore_index=True)
        frame.loc[0, "count"] += path.name == file
        write_parts([frame], path)

    monkeypatch.setattr(publication, "write_parts", with_a_slip)
    assert release("independent", "--counts") == 0
    assert stated()["adds_up"] is False
    for words in found:
        assert any(
            words in fault and "by up to 1." in fault for fault in stated()["does_not_add_up"]
        )


def test_loose_queries_without_records_are_never_said_to_add_up():
    Path("asked.csv").write_text("sex,job\n1,farm\n2,shop\n")
    write_study([], workload={"file": "asked.csv"})
    assert release("topdown_zcdp") == 0
    assert stated()["adds_up"] is None
    assert sorted(os.listdir("out")) == ["counts.csv", "guarantee.json", "schema.json"]


def test_names_from_a_query_file_reach_counts():
    Path("asked.csv").write_text("Name,sex,pay\nlow pay,,<100\nmen,Male,\nmales,1,\n,2,\n")
    write_study([], workload={"file": "asked.csv"})
    assert release("truth") == 0
    people, top = make_people(), read("out/counts.csv").query("level == 0")
    men = (people.sex == 1).sum()
    assert dict(zip(top.name, top["count"], strict=True)) == {
        "low pay": people.pay.isin([0, 50]).sum(),
        "men; males": men,
        "": len(people) - men,
    }


def test_the_data_may_use_the_words_total_count_and_level():
    people = pd.DataFrame({"count": ["Total", "some", "some"], "Level": ["a", "a", "b"]})
    features = {"count": {"values": ["Total", "some"]}, "Level": {"values": ["a", "b"]}}
    write_study(["count by Level"], people, features=features, hierarchy=[])
    assert release("truth") == 0 and stated()["adds_up"]
    table = pd.read_csv("out/tables/count_by_Level.csv")
    assert list(table) == ["level_", "count", "Level", "count_"]
    totals = table[table.Level == "Total"]
    assert list(totals["count"]) == ["Total (value)", "some", "Total"]
    assert list(totals.count_) == [1, 2, 3]


def test_a_weighted_release_counts_its_weights():
    people = make_people().assign(w=np.arange(600) % 50 + 1)
    write_study(TABLES, people, weight={"column": "w", "bins": [1, 20, 60]})
    assert release("independent", "--seed", "0", epsilon=10) == 0 and stated()["adds_up"]
    records, table = as_printed(read("out/synthetic.csv")), read("out/tables/age_by_sex.csv")
    assert list(table["count"]) == recount(table, records, ["age", "sex"], weight="w")
    assert table["count"].max() == pytest.approx(people.w.sum(), rel=0.1)
    assert query("age by sex").equals(table)


@pytest.mark.parametrize("kept", [0, 40])
def test_awkward_labels_and_an_empty_release_survive_the_files(kept):
    texts = ["a,b", 'say "x"', "two\nlines", "NA", "-x", "=y", "a;b", "名", ""]
    people = pd.DataFrame({"=f,\n1": (texts * 5)[:40], "r": ["@r", "null"] * 20})
    features = {"=f,\n1": {"values": texts[:-1], "missing": True}}
    hierarchy = [{"column": "r", "values": ["@r", "null"]}]
    source = {"path": "people.csv", "multiline": True}
    write_study(
        [["=f,\n1"], "total"], people, source=source, features=features, hierarchy=hierarchy
    )
    Path("some.py").write_text(SOME.format(kept=kept))
    kind = f"{Path('some.py').resolve()}:Some"
    assert release(kind, "--allow-no-guarantee") == 0 and stated()["adds_up"]
    assert list(query("total")["count"]) == [kept, kept // 2, kept // 2]


@pytest.mark.parametrize("mechanism", ["topdown_tables", "fusion"])
def test_margins_reach_every_table_and_counts(mechanism):
    assert release(mechanism, "--margins", "--seed", "0") == 0 and stated()["adds_up"]
    assert list(read("out/counts.csv"))[-3:] == ["count", "low", "high"]
    table = read("out/tables/age_by_sex.csv")
    assert list(table)[-3:] == ["count", "low", "high"]
    truth = pd.Series(recount(table, as_printed(make_people()), ["age", "sex"]))
    assert truth.between(table.low, table.high).mean() > 0.75
    assert (table.high - table.low).mean() < truth.mean() * 2


def test_refusals_come_before_the_data_is_read_or_the_budget_spent(capsys):
    write_study(total_budget={"epsilon": 1.2, "file": "spent.json"})
    os.rename("people.csv", "away.csv")
    assert release("mst", "--margins") == 1
    assert "gives no margins" in capsys.readouterr().err
    os.rename("away.csv", "people.csv")
    assert release("topdown_zcdp", out="people.csv/out") == 1
    assert not Path("spent.json").exists()
    assert release("topdown_zcdp", "--cores", "2") == 0
    assert "Recorded in spent.json" in capsys.readouterr().out
    assert release("topdown_zcdp", out="again") == 1
    assert "overspend" in capsys.readouterr().err and not Path("again").exists()
