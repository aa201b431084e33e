"""Releases by today's methods: totals of their own, and counts that are withheld."""

from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from offices import as_printed, make_people, recount, stated, write_study

from popbench.cli import main


@pytest.fixture(autouse=True)
def office(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_study(people=make_people(90))


def release(mechanism, *flags):
    return main(["release", "study.yaml", "--mechanism", mechanism, "--out", "out", *flags])


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False).astype({"level": int})


@pytest.mark.parametrize("name", ["cell_key", "swapping", "rounding", "suppression", "coarsening"])
def test_they_are_released_only_on_request_and_never_as_records(name, capsys):
    assert release(name) and "--allow-no-guarantee" in capsys.readouterr().err
    assert release(name, "--allow-no-guarantee") == 0
    assert stated()["epsilon"] is None and not Path("out/synthetic.csv").exists()
    assert stated()["adds_up"] == (name not in ("cell_key", "rounding"))


def test_a_private_mechanism_still_needs_its_epsilon(capsys):
    assert release("mst") and "needs --epsilon" in capsys.readouterr().err


def test_a_withheld_count_is_blank_and_the_cover_says_why():
    release("suppression", "--allow-no-guarantee")
    table = read("out/tables/age_by_sex.csv")
    true = pd.Series(recount(table, as_printed(make_people(90)), ["age", "sex"]))
    blank = table["count"] == ""
    assert blank[true.isin([1, 2])].all() and 5 < blank.sum() < len(table) / 2
    assert table["count"][~blank].tolist() == true[~blank].astype(str).tolist()
    cells = (table[["age", "sex"]] != "Total").all(axis=1)
    assert (read("out/counts.csv")["count"] == "").sum() >= (blank & cells).sum()
    cover, sheet, *_ = openpyxl.load_workbook("out/tables.xlsx").worksheets
    assert sum(row.count("x") for row in sheet.values) == blank.sum()
    assert any("withheld count is not a zero" in str(row) for row in cover.values)
    assert main(["query", "out", "--table", "age by sex", "--out", "asked.csv"]) == 0
    assert read("asked.csv").equals(table)


def test_a_rounded_total_is_rounded_by_itself():
    release("rounding", "--allow-no-guarantee")
    table = read("out/tables/age_by_sex.csv")
    true = recount(table, as_printed(make_people(90)), ["age", "sex"])
    assert (table["count"].astype(int) - true).abs().max() == 4
