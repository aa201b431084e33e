"""Real files from `init` to a release, which pandas alone then checks."""

import json
from pathlib import Path

import pandas as pd
import pytest

from popbench.cli import main


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_sums(table, parts, places, features, amount="count"):
    """The rows of `table` that are no totals are the sums of `parts`."""
    cells = table[(table[features] != "Total").all(axis=1) & (table["count"] != 0)]
    ours, theirs = (
        rows.assign(everyone=1).groupby(["everyone", *places, *features])[column].sum()
        for rows, column in ((cells, "count"), (parts, amount))
    )
    assert ours.to_dict() == theirs.to_dict()


def test_rhode_islands_zip_adds_up_in_blocks_towns_and_districts(real_data):
    assert main(["init", str(real_data / "blocks/ri2010.pl.zip"), "--out", "ri.yaml"]) == 0
    flags = ["--mechanism", "topdown_tables", "--epsilon", "11.5", "--margins"]
    assert main(["release", "ri.yaml", *flags, "--format", "parquet", "--out", "out"]) == 0
    assert json.loads(Path("out/guarantee.json").read_text())["for_publication"]

    levels, features = ["county", "tract", "block_group", "block"], ["hispanic", "adult", "cenrace"]
    full = pd.read_parquet("out/tables/hispanic_by_adult_by_cenrace.parquet")
    cells = full[(full["level"] == 4) & (full[features] != "Total").all(axis=1)]
    records = pd.read_parquet("out/synthetic.parquet")
    assert records[[*levels, "count"]].equals(cells[[*levels, "count"]].reset_index(drop=True))
    assert cells["count"].sum() == pytest.approx(1_052_567, abs=50)
    areas = pd.read_csv(real_data / "blocks/ri_2010_areas.csv", dtype=str).set_index("GEOID")
    cells = cells.join(areas, on="44" + cells["county"] + cells["tract"] + cells["block"])
    for by in ([], ["hispanic", "cenrace"], features):
        name = "_by_".join(by) or "total"
        table = pd.read_parquet(f"out/tables/{name}.parquet")
        assert table["count"].between(table["low"], table["high"]).all()
        for depth in range(5):
            assert_sums(table[table["level"] == depth], cells, levels[:depth], by)
        totals = table[(table[by] == "Total").all(axis=1)]
        assert (totals.groupby("level")["count"].sum() == cells["count"].sum()).all()
        for column in ("town", "house", "senate"):
            table = pd.read_csv(f"out/areas/{column}/{name}.csv", dtype={column: str})
            assert_sums(table, cells, [column], by)


def test_argentinas_two_files_give_tables_that_are_counts_of_households_and_people(real_data):
    people, homes = (str(real_data / f"households/eph_2015_{n}.csv") for n in ("people", "homes"))
    regions, key = ["REGION", "AGLOMERADO"], ["CODUSU", "NRO_HOGAR"]
    named = [f"--region={name}" for name in regions] + [f"--household={name}" for name in key]
    drafted = ["--household-file", homes, "--unit", "household", "--out", "s.yaml"]
    assert main(["init", people, *named, *drafted]) == 0
    with open("s.yaml", "a") as config:
        config.write("mechanisms: {fusion: {components: 16, fits: 1, steps: 20, probes: 2000}}\n")
    flags = ["--workload", "tables", "--mechanism", "fusion", "--epsilon", "1", "--out", "out"]
    assert main(["release", "s.yaml", *flags]) == 0
    assert Path("out/tables.xlsx").exists()

    def read(path, number):
        return pd.read_csv(path, dtype=str, keep_default_na=False).astype({number: int})

    records = read("out/synthetic.csv", "PONDERA")
    members = records.groupby(key)
    assert (members["CH03"].agg(lambda relations: (relations == "1").sum()) == 1).all()
    assert (members[[*regions, "II7", "PONDERA"]].nunique() == 1).all(axis=None)
    assert (members.size().clip(upper=7) == members["size"].first().astype(int)).all()
    tables = sorted(Path("out/tables").iterdir())
    assert {path.name.startswith("households") for path in tables} == {True, False}
    for path in tables:
        table = read(path, "count")
        rows = members.first() if path.name.startswith("households") else records
        for depth in range(3):
            own = table[table["level"] == str(depth)]
            assert_sums(own, rows, regions[:depth], list(table.columns[3:-1]), "PONDERA")
