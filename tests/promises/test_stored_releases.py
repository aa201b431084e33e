"""Release folders that users keep. All hold simulated people; never make them again."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from popbench.cli import main

V1 = Path(__file__).parent / "stored_release_v1"
V2 = Path(__file__).parent / "stored_release_v2"
V3 = Path(__file__).parent / "stored_release_v3"


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@pytest.fixture
def query(tmp_path):
    def ask(folder, table, *flags):
        out = tmp_path / "asked.csv"
        code = main(["query", str(folder), "--table", table, "--out", str(out), *flags])
        return None if code else read(out).astype({"level": int, "count": int})

    return ask


@pytest.mark.parametrize("name", ["records", "both"])
def test_version_1_records_give_any_table(query, name):
    table = query(V1 / name, "job by sex", "--universe", "age", ">=16")
    assert list(table) == ["level", "state", "county", "job", "sex", "count"]
    assert set(table.job) == {"'=1+1", "bar & shop", "farm or forest", "(blank)", "Total"}
    people = read(V1 / name / "synthetic.csv").replace("", "(blank)").query("age != '[0, 16)'")
    keys = ["state", "county", "job", "sex"]
    cells = table.query("level == 2 and job != 'Total' and sex != 'Total' and count > 0")
    assert cells.set_index(keys)["count"].to_dict() == people.groupby(keys).size().to_dict()
    assert table["count"].max() == len(people)


def test_version_1_region_columns_can_be_named(query):
    table = query(V1 / "records", "county", "--region", "state")
    assert list(table) == ["level", "state", "county", "count"] and table.level.max() == 1


def test_version_1_counts_give_the_tables_that_they_hold(query, capsys):
    counts = read(V1 / "counts" / "counts.csv").set_index(["state", "county", "query"])["count"]
    for row in query(V1 / "counts", "job").query("job != 'Total'").itertuples():
        assert row.count == int(counts[row.state, row.county, f"job = {row.job.lstrip(chr(39))}"])
    for row in query(V1 / "counts", "age").query("age != 'Total'").itertuples():
        both = (counts[row.state, row.county, f"sex = {sex} & age = {row.age}"] for sex in "12")
        assert row.count == sum(map(int, both))
    assert query(V1 / "counts", "job by sex") is None
    assert "cannot be made" in capsys.readouterr().err


@pytest.fixture
def with_tables(tmp_path):
    return shutil.copytree(V1 / "with_tables", tmp_path / "release")


@pytest.mark.parametrize("withheld", [[], ["synthetic.csv"]])
def test_a_release_with_tables_gives_them_again(query, with_tables, tmp_path, withheld):
    for name in withheld:
        (with_tables / name).unlink()
    tables = sorted((with_tables / "tables").iterdir())
    assert len(tables) == 3
    for path in tables:
        assert query(with_tables, path.stem) is not None
        assert (tmp_path / "asked.csv").read_bytes() == path.read_bytes()


def test_stored_margins_give_intervals_for_a_new_table(query, with_tables):
    table = query(with_tables, "pay by job").astype({"low": int, "high": int})
    assert table["count"].max() == len(read(with_tables / "synthetic.csv"))
    assert table["count"].between(table.low, table.high).all() and (table.low < table.high).any()


def test_version_2_gives_its_measured_means_and_its_region_without_a_code(query, tmp_path):
    tables = sorted((V2 / "with_means" / "tables").iterdir())
    assert len(tables) == 2
    for path in tables:
        assert "(blank)" in set(query(V2 / "with_means", path.stem).county)
        assert (tmp_path / "asked.csv").read_bytes() == path.read_bytes()


def test_version_2_measurements_give_the_same_estimates_and_intervals(query, tmp_path):
    folder, out = V2 / "with_measurements", tmp_path / "unbiased.csv"
    assert (
        main(["query", str(folder), "--table", "job by sex", "--unbiased", "--out", str(out)]) == 0
    )
    expected = pd.read_csv(V2 / "unbiased_job_by_sex.csv")
    pd.testing.assert_frame_equal(pd.read_csv(out), expected, atol=0.002)
    # A group is in no table's file, so its interval has to come from the measurements.
    groups = ["--group", "job", "some", "farm|shop", "--group", "job", "no", "none"]
    grouped = query(folder, "job", *groups).query("job == 'some'").astype({"low": int, "high": int})
    middles = expected.query("job in ['farm', 'shop'] and sex == 'Total'").estimate.to_numpy()
    assert all(grouped.low <= middles.reshape(-1, 2).sum(axis=1)) and all(grouped.high < 150)


def test_version_3_in_parts_gives_its_tables_and_areas_with_their_intervals(query, tmp_path):
    folder, out = V3 / "in_parts", tmp_path / "areas.csv"
    asked = query(folder, "sex by age").astype({"low": int, "high": int}).query("count > 0")
    stored = pd.read_parquet(folder / "tables" / "sex_by_age.parquet")
    assert sorted(asked.to_numpy().tolist()) == sorted(stored.to_numpy().tolist())
    blocks = asked.query("level == 3")[["county", "tract", "block"]].drop_duplicates()
    blocks.assign(district=[*"ppppqqqqrrr", ""]).to_csv(tmp_path / "blocks.csv", index=False)
    areas = ["--areas", str(tmp_path / "blocks.csv"), "--area", "district", "--out", str(out)]
    assert main(["query", str(folder), "--table", "sex", *areas]) == 0
    assert out.read_bytes() == (folder / "areas" / "district" / "sex.csv").read_bytes()


def test_version_3_households_give_both_kinds_of_table_from_records_and_measurements(
    query, tmp_path
):
    folder = shutil.copytree(V3 / "households", tmp_path / "release")
    stored = {path.stem: path.read_bytes() for path in (folder / "tables").iterdir()}
    shutil.rmtree(folder / "tables")
    assert sorted(stored) == ["homes", "people"]
    for name, table in stored.items():
        assert query(folder, name) is not None
        assert (tmp_path / "asked.csv").read_bytes() == table
