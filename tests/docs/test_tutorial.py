"""Follow the tutorial as it is written, and check what it leaves with pandas alone."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from manual_pages import blocks

RELEASES = ["release", "weighted"]
# Each table's features, and the age at which its universe starts.
TABLES = {
    "age_by_sex": (["AGEP", "SEX"], 0),
    "marital_status": (["MSP", "SEX"], 0),
    "race": (["RAC1P", "SEX"], 0),
    "Hispanic_origin": (["HISP", "SEX"], 0),
    "tenure_by_age": (["AGEP", "OWN_RENT"], 0),
    "tenure_by_origin": (["HISP", "OWN_RENT"], 0),
    "education": (["EDU"], 25),
    "education_by_race": (["EDU", "RAC1P"], 0),
    "income": (["SEX"], 18),
    "marriage_by_age": (["MSP", "AGEP"], 18),
}


def edited(config, block):
    """Paste a block where its first line says: in place of a key, or above it."""
    indent, how, key = re.match(r"( *)# (In place of|Above) `(\w+)`\n", block).groups()
    old = re.search(rf"(?m)^{indent}{key}:.*\n(?:{indent} .*\n)*", config)
    return config[: old.start()] + block + config[old.start() if how == "Above" else old.end() :]


@pytest.fixture(scope="module")
def folder(real_data, tmp_path_factory):
    if not (real_data / "nist").is_dir():
        pytest.skip("NIST's excerpt is not here: docs/paper.md says where it goes")
    folder = tmp_path_factory.mktemp("tutorial")
    for name in ["national2019.csv", "national2018.csv", "data_dictionary.json"]:
        shutil.copy(real_data / "nist" / name, folder)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    config = folder / "study.yaml"
    for language, text in blocks("tutorial.md"):
        if language == "yaml":
            config.write_text(edited(config.read_text(), text))
        elif language == "sh":
            done = subprocess.run(
                ["sh", "-ec", text],
                cwd=folder,
                env={**os.environ, "PATH": path},
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, text + done.stdout + done.stderr
    return folder


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def records(folder, release):
    """The synthetic people, with the dictionary's labels and the start of their bin of age."""
    people = read(folder / release / "synthetic.csv")
    dictionary = json.loads((folder / "data_dictionary.json").read_text())
    for column in ["SEX", "MSP", "RAC1P", "HISP", "OWN_RENT", "EDU"]:
        people[column] = people[column].map(dictionary[column]["values"])
    people["age"] = people["AGEP"].str.extract(r"\[(\d+),")[0].astype(int)
    people["stands_for"] = people["PWGTP"].astype(int) if release == "weighted" else 1
    return people


def assert_counts_of(people, table, by):
    """Then every total is the sum of its cells, and tables and regions agree with each other."""
    keys = ["PUMA", *by]
    table = table.assign(PUMA=table["PUMA"].replace("", "Total"), count=table["count"].astype(int))
    assert not table.duplicated(keys).any()
    kinds = table.groupby([table[key] == "Total" for key in keys])
    assert len(kinds) == 2 ** len(by) * table["level"].nunique()
    for summed, rows in kinds:
        totals = {key: "Total" for key, is_summed in zip(keys, summed, strict=True) if is_summed}
        counted = people.assign(**totals).groupby(keys)["stands_for"].sum()
        published = rows.set_index(keys)["count"]
        assert published[published != 0].to_dict() == counted.to_dict()


def test_the_study_recommends_the_epsilon_that_the_page_goes_on_with(folder):
    decision = pd.read_csv(folder / "results/tables/decision.csv")
    assert set(decision["recommended_epsilon"].dropna()) == {3}
    assert (folder / "results/report.html").is_file()


@pytest.mark.parametrize("release", RELEASES)
def test_the_release_is_for_publication(folder, release):
    guarantee = json.loads((folder / release / "guarantee.json").read_text())
    assert (guarantee["for_publication"], guarantee["adds_up"]) == (True, True)
    assert guarantee["epsilon"] == 3


@pytest.mark.parametrize("release", RELEASES)
def test_every_published_count_is_a_count_of_the_records(folder, release):
    assert {path.stem for path in (folder / release / "tables").iterdir()} == set(TABLES)
    everyone = records(folder, release)
    for name, (by, least_age) in TABLES.items():
        people = everyone[everyone["age"] >= least_age]
        if name == "marriage_by_age":
            older = people["age"] >= 45
            people = people.assign(AGEP=older.map({False: "18 to 44", True: "45 or older"}))
        table = read(folder / release / "tables" / f"{name}.csv")
        assert table["PUMA"].nunique() == (1 if name == "education_by_race" else 21)
        assert_counts_of(people, table, by)


def test_the_later_table_counts_the_same_records(folder):
    people, table = records(folder, "release"), read(folder / "education_by_sex.csv")
    assert_counts_of(people[people["age"] >= 25], table, ["EDU", "SEX"])
    assert {"low", "high"} <= set(table)


@pytest.mark.parametrize("release", RELEASES)
def test_no_infant_is_married_and_no_adult_is_too_young_to_be(folder, release):
    people = records(folder, release)
    too_young = people["MSP"].str.startswith("N/A")
    assert too_young[people["age"] < 5].all() and not too_young[people["age"] >= 18].any()


def test_the_workbook_has_the_counts_of_the_files(folder):
    sheets = pd.read_excel(folder / "release/tables.xlsx", None, header=None, engine="openpyxl")
    assert "63 times in 100" in " ".join(map(str, sheets.pop("About").to_numpy().ravel()))
    assert {name.replace(" ", "_") for name in sheets} == set(TABLES)
    numbers = [cell for cell in sheets["age by sex"].to_numpy().ravel() if isinstance(cell, int)]
    table = pd.read_csv(folder / "release/tables/age_by_sex.csv")
    assert sorted(numbers) == sorted(table[["count", "low", "high"]].to_numpy().ravel())


def test_the_page_shows_the_start_of_a_real_file(folder):
    (shown,) = [text for language, text in blocks("tutorial.md") if language == "csv"]
    written = (folder / "release/tables/age_by_sex.csv").read_text()
    assert re.sub(r"\d+", "0", written).startswith(re.sub(r"\d+", "0", shown))


def test_the_margins_hold_most_true_counts(folder):
    people = pd.read_csv(folder / "national2019.csv")
    edges = [0, 5, 18, 25, 35, 45, 55, 65, 75, 100]
    people["AGEP"] = pd.cut(people["AGEP"], edges, right=False).astype(str)
    people["SEX"] = people["SEX"].map({1: "Male", 2: "Female"})
    truth = people.groupby(["PUMA", "AGEP", "SEX"]).size().rename("truth").reset_index()
    cells = pd.read_csv(folder / "release/tables/age_by_sex.csv").merge(truth)
    assert len(cells) == 360
    # The noise is fresh on every run, so the bound is six standard errors below nine in ten.
    assert cells["truth"].between(cells["low"], cells["high"]).mean() > 0.8


@pytest.mark.parametrize(
    ("release", "total", "hispanic"), [("release", 27_253, 0.105), ("weighted", 2_848_507, 0.129)]
)
def test_the_totals_are_those_that_the_page_gives(folder, release, total, hispanic):
    people = records(folder, release)
    weights, other = people["stands_for"], people["HISP"].str.startswith("Not")
    assert weights.sum() == pytest.approx(total, rel=0.04)
    assert weights[~other].sum() / weights.sum() == pytest.approx(hispanic, abs=0.02)
