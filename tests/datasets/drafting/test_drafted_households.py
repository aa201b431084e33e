"""What `init` makes of a person file and a household file."""

from pathlib import Path

import pandas as pd
import pytest
from drafts import init

from households import write_survey
from popbench.cli import main
from popbench.data.households import invalid_households
from popbench.datasets.workloads import own_workload

FLAGS = ["--household", "dwelling", "--household", "number", "--household-file", "homes.csv"]


def test_the_head_and_the_age_are_found_under_names_that_say_nothing():
    people, homes = write_survey("", outside=0)
    key = [people.dwelling, people.number]
    people["line"] = people.groupby(key).cumcount() + 1
    people["age"] = people.age.replace(0, -1)
    people["pondera"] = 10 + people.dwelling % 7
    homes["members"] = [*people.groupby(key).size(), 0]
    homes.rename(columns=str.upper).to_csv("homes.csv", sep=";", index=False)
    result = init(
        people.rename(columns={"relation": "q3", "age": "q6"}).drop(columns="region"), *FLAGS
    )
    household = result.dataset.household
    assert (household.head, household.features) == ({"q3": "1"}, ["TENURE", "pondera"])
    assert household.derived["children"].members == {"q6": ["<18", "-1"]}
    assert household.derived["head_age"].of_head == "q6"
    assert set(result.left_out) == {"line", "MEMBERS"}
    population = result.population()
    assert len(population) == len(people) and not invalid_households(population).any()
    tables = own_workload(population.schema, result.study.run.workloads[0]).tables
    assert {table.counts for table in tables} == {"people", "households"}


def test_a_head_that_some_households_lack_is_not_used_and_the_line_is_named():
    people, _ = write_survey("", outside=0)
    row = people.index[people.relation == 2][0]
    people.loc[row, "relation"] = 1
    result = init(people, *FLAGS)
    assert result.dataset.household.head == "first"
    assert (
        "relation = 1 looks like the head" in result.warnings and "1 household (" in result.warnings
    )


def test_people_in_group_quarters_are_named_or_found():
    people, _ = write_survey("")
    found = init(people, *FLAGS)
    assert found.dataset.household.group_quarters == "no_row" and "20 rows" in found.warnings
    assert not found.dataset.features["tenure"].missing
    named = init(people, *FLAGS, "--group-quarters", "relation", "9")
    assert named.dataset.household.group_quarters == {"relation": "9"} and not named.warnings
    people.loc[people.relation == 9, "dwelling"] = range(20)
    assert init(people, *FLAGS[:4]).dataset.household.group_quarters == {"relation": "9"}


def test_with_a_codebook_other_households_give_the_same_draft():
    entries = [("region", "n"), ("region", "s"), ("tenure", "own"), ("tenure", "rent")]
    entries += [("relation", code) for code in "123"] + [("age", "0..110")]
    pd.DataFrame(entries, columns=["variable", "value"]).to_csv("book.csv", index=False)
    flags = [*FLAGS, "--codebook", "book.csv", "--head", "relation", "1"]
    drafts = [init(write_survey("", n, 0, seed=n)[0], *flags) for n in (5, 200)]
    assert drafts[0].text == drafts[1].text and drafts[0].dataset.domains == "public"
    assert list(drafts[0].dataset.household.derived) == ["size", "children", "head_age"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (FLAGS[4:], "`--household-file` needs `--household COL`"),
        ([*FLAGS, "--head", "relation"], "needs a column and then a value"),
        ([*FLAGS, "--head", "relation", "7"], "nobody has '7' in relation"),
        ([*FLAGS, "--head", "relation", "2"], "with no head"),
        ([*FLAGS[:2], *FLAGS[4:]], "homes.csv: a household is listed again"),
        ([*FLAGS, "--household", "age"], "homes.csv has no column 'age'"),
    ],
)
def test_wrong_flags_are_refused(flags, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_survey("", households=30, outside=0)
    assert main(["init", "people.csv", "--region", "region", "--out", "study.yaml", *flags])
    assert message in capsys.readouterr().err and not Path("study.yaml").exists()
