import numpy as np
import pandas as pd
import pytest

import popbench
from popbench.config.dataset import SimulatedSource
from popbench.config.loading import parse_config
from popbench.datasets import origins
from popbench.datasets.acs.pums_files import STATE_CODES, person_file
from popbench.datasets.acs.simulator import simulate_state, write_simulated_files
from popbench.metrics.quality import cramers_v


def from_cache(folder, people=1500, **source):
    """A dataset read from simulated files that are laid out as the Census's are."""
    write_simulated_files(SimulatedSource(people_per_state=people, **source), folder)
    datasets = {"d": {"source": {"kind": "acs", **source}}}
    study = parse_config({"cache_dir": str(folder), "datasets": datasets}, "test")
    return study, popbench.load_population(study, "d")


def test_the_state_recipe_drops_large_households_and_finds_counties(tmp_path):
    _, population = from_cache(tmp_path, people=8000, year=2019)
    raw = pd.read_csv(person_file(tmp_path, 2019, "NY"))
    kept = raw[raw.groupby("SERIALNO")["SPORDER"].transform("size") <= 10]
    assert len(population) == len(kept) < len(raw)
    assert len(population.schema.features) == 21
    by_county = dict(
        zip(population.schema.hierarchy.leaves, population.marginal([21]), strict=True)
    )
    assert by_county["047",] == kept["PUMA"].between(4001, 4018).sum() > 0
    assert by_county["000",] == kept["PUMA"].isin([200, 300, 500, 800, 1000, 1300]).sum() > 0
    assert population.marginal([7])[-1] == kept["SCHL"].isna().sum() > 0


def test_the_coverage_recipe_takes_the_first_rows_and_then_filters(tmp_path):
    source = {"recipe": "coverage", "year": 2021, "states": ["al", "72"], "rows_per_state": 300}
    _, population = from_cache(tmp_path, **source)
    raw = pd.concat([pd.read_csv(person_file(tmp_path, 2021, s)).head(300) for s in ("AL", "PR")])
    kept = raw[(raw["AGEP"] < 65) & (raw["PINCP"] <= 30_000)]
    assert np.array_equal(population.codes[0], kept["AGEP"] // 10)
    assert population.household_sizes().sum() == len(kept.groupby(["ST", "SERIALNO"]))
    _, sampled = from_cache(tmp_path, **source, sample="random")
    assert sampled.household_sizes()[0] < population.household_sizes()[0]


@pytest.mark.parametrize(
    ("year", "columns"),
    [(2016, {"ST", "JWTR"}), (2019, {"ST", "JWTRNS"}), (2023, {"STATE", "JWTRNS"})],
)
def test_any_state_and_year_reads_across_the_renames(tmp_path, year, columns):
    study, population = from_cache(tmp_path, year=year, states=["VT"])
    assert columns <= set(pd.read_csv(person_file(tmp_path, year, "VT")))
    assert population.schema.hierarchy.columns == ("PUMA",) and len(population) > 1400
    assert any("PUMAs was read" in note for note in origins.caveats(study, "d"))


def test_states_and_file_names_agree_with_folktables(tmp_path):
    from folktables.load_acs import _STATE_CODES, initialize_and_download

    assert {**_STATE_CODES, "DC": "11"} == STATE_CODES
    for year in (2016, 2019):
        path = person_file(tmp_path, year, "NY")
        path.parent.mkdir(parents=True)
        path.touch()
        assert initialize_and_download(str(path.parent), "NY", year, "1-Year", "person") == str(
            path
        )


def test_the_simulator_is_seeded_correlated_uneven_and_labelled():
    source = SimulatedSource(people_per_state=200)
    assert simulate_state(source, "NY").equals(simulate_state(source, "NY"))
    assert not simulate_state(source, "NY").equals(
        simulate_state(source.model_copy(update={"seed": 1}), "NY")
    )
    study = parse_config({}, "test")
    population = popbench.load_population(study, "sim_state")
    assert cramers_v(population.marginal([0, 8])) > 0.2  # age and marriage
    regions = population.marginal([21])
    assert regions.max() > 10 * regions.min()
    assert origins.dataset_label(study, "sim_state").endswith("(simulated)")
    assert origins.paper_rows(study, "sim_state") is None
    assert origins.paper_rows(study, "ny19") == 197_512


def test_new_york_2024_against_pandas(real_data):
    study = parse_config({"data_dir": str(real_data)}, "test")
    population = popbench.load_population(study, "ny24")
    raw = pd.read_parquet(real_data / "acs2024" / "p_36.parquet")
    kept = raw[raw.groupby("SERIALNO")["SPORDER"].transform("size") <= 10]
    assert np.array_equal(
        population.marginal([1, 21]), pd.crosstab(kept["SEX"], kept["PUMA"].str[:3])
    )
