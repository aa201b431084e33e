import os
from pathlib import Path

import pytest
from offices import as_printed, make_people, query, read, recount, release, working, write_study

from popbench.cli import main

WORKING = ("--universe", "age", ">=16", "--group", "age", "younger", "<35")
WORKING += ("--group", "age", "older", ">=35")


@pytest.fixture(autouse=True)
def office(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_study()


def alone(mechanism, *flags, **named):
    """A release, with the data and the config gone."""
    assert release(mechanism, *flags, **named) == 0
    os.remove("people.csv")
    os.remove("study.yaml")


def refusal(capsys, table, *flags, out="asked.csv", folder="out"):
    assert main(["query", folder, "--table", table, "--out", out, *flags]) == 1
    assert not Path("asked.csv").exists()
    return capsys.readouterr().err


@pytest.mark.parametrize("mechanism", ["independent", "topdown_zcdp"])
def test_a_published_table_comes_out_the_same(mechanism):
    alone(mechanism)
    for file, asked in [
        ("age_by_sex", ["age by sex"]),
        ("work", ["work"]),
        ("work", ["job by age", *WORKING]),
        ("mean_and_median_age_by_sex", ["sex", "--mean", "age", "--median", "age"]),
    ]:
        query(*asked)
        assert Path("asked.csv").read_bytes() == Path(f"out/tables/{file}.csv").read_bytes()


def test_records_give_any_table_and_list_empty_regions():
    alone("truth")
    people = as_printed(make_people())
    table = query("job by sex by age", *WORKING)
    assert list(table) == ["level", "state", "county", "job", "sex", "age", "count"]
    assert list(table["count"]) == recount(table, working(people), ["job", "sex", "age"])
    assert "04" in set(table.county)
    assert list(query("total", "--down-to", "all")["count"]) == [600]


def test_without_records_a_table_is_added_up_from_a_published_one(capsys):
    alone("topdown_zcdp", epsilon=1e6)
    people = as_printed(make_people())
    table = query("sex by age", *WORKING)
    assert list(table["count"]) == recount(table, working(people), ["sex", "age"])
    table = query("job", "--universe", "age", ">=35")
    older = people[people.age.isin(["[35, 65)", "[65, 100)"])]
    assert list(table["count"]) == recount(table, older, ["job"])
    assert table.level.max() == 1 and "stops at state" in capsys.readouterr().out
    os.remove("asked.csv")
    for asked in [["job by age"], ["pay"], ["job", "--universe", "age", ">=65"]]:
        assert "cannot be made from this release" in refusal(capsys, *asked)


def test_a_release_whose_records_are_withheld_still_answers(capsys):
    alone("independent")
    os.remove("out/synthetic.csv")
    assert query("sex by job").equals(read("out/tables/sex_by_job.csv"))
    assert "synthetic.csv is missing" in capsys.readouterr().out


@pytest.mark.parametrize("mechanism", ["topdown_tables", "fusion"])
def test_a_query_has_margins_of_error(mechanism):
    alone(mechanism, "--margins", "--seed", "0")
    published = read("out/tables/sex_by_job.csv")
    assert query("sex by job").equals(published)
    assert list(query("job"))[-2:] == ["low", "high"]
    if mechanism == "fusion":
        table = query("pay by job")
        assert (table.low < table.high).any() and (table.low <= table.high).all()


@pytest.mark.parametrize("file", ["synthetic.csv", "schema.json", "tables/work.csv"])
def test_a_changed_file_is_noticed(capsys, file):
    alone("independent")
    Path("out", file).write_bytes(Path("out", file).read_bytes().replace(b"farm", b"shop", 1))
    assert f"{file} has changed" in refusal(capsys, "sex")


def test_bad_requests_name_the_fix(capsys):
    alone("independent")
    assert "Did you mean 'sex'" in refusal(capsys, "age by sexx")
    assert "every region" in refusal(capsys, "age by county")
    assert "cuts through the bin" in refusal(capsys, "sex", "--universe", "age", "<20")
    assert "no bins" in refusal(capsys, "sex", "--median", "job")
    assert "is not a release" in refusal(capsys, "sex", folder=".")
    assert "a file of the release" in refusal(capsys, "sex", out="out/../out/synthetic.csv")
    assert "is a folder" in refusal(capsys, "sex", out="out")
    assert "writes a CSV file" in refusal(capsys, "sex", out="asked.xlsx")
    Path("out/guarantee.json").write_text("[1")
    assert "Get a fresh copy" in refusal(capsys, "sex")
