"""The simulated census on which the benchmarks run."""

from pathlib import Path

import pandas as pd
import pytest

import popbench
from popbench.config.loading import load_config

LEVELS = ["state", "county", "tract", "block_group", "block"]
FEATURES = ["hispanic", "adult", "cenrace"]


@pytest.fixture
def simulate(real_data, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from benchmarks.simulated_census import write_simulated_census

    def simulated(blocks):
        config = write_simulated_census(real_data, tmp_path, blocks, areas=True)
        return config, *(pd.read_parquet(tmp_path / f"{n}.parquet") for n in ("cells", "blocks"))

    return simulated


def test_rhode_island_keeps_its_real_cells(simulate, real_data):
    _, cells, _ = simulate(None)
    cells["GEOID"] = cells["state"] + cells["county"] + cells["tract"] + cells["block"]
    real = pd.read_parquet(real_data / "blocks/ri_2010_cells.parquet")
    found = cells.groupby(["GEOID", *FEATURES])["n"].sum()
    assert found.to_dict() == real.set_index(["GEOID", *FEATURES])["count"].to_dict()
    quarters = cells[cells["housing"] > 0]
    assert 0.035 < quarters["n"].sum() / cells["n"].sum() < 0.045
    assert quarters["GEOID"].nunique() < 1000 and quarters["housing"].nunique() == 7


def test_a_large_census_has_its_blocks_once_each_and_one_huge_county(simulate):
    _, cells, blocks = simulate(230_000)
    assert len(blocks) == 230_000 and not blocks.duplicated(LEVELS).any()
    assert blocks.groupby(LEVELS[:2]).size().max() == 100_000
    assert cells["n"].min() == 1 and not cells.duplicated([*LEVELS, *FEATURES, "housing"]).any()


def test_the_config_loads_and_says_that_it_is_simulated(simulate):
    config, cells, _ = simulate(6000)
    study = load_config(config)
    people = popbench.load_population(study, "census")
    assert people.marginal([3]).tolist() == cells.groupby("housing")["n"].sum().tolist()
    assert people.schema.hierarchy.n_leaves == 6000 and people.schema.areas
    assert "simulated" in study.dataset("census").label
