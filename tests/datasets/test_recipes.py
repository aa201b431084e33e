import numpy as np
import pandas as pd
import pytest

import popbench
from popbench.config.dataset import SimulatedSource
from popbench.config.loading import parse_config
from popbench.datasets import origins
from popbench.datasets.acs.pums_files import person_file
from popbench.datasets.acs.recipes import with_recipe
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
    assert np.array_equal(population.codes[0], kept["AGEP"] // 10 - 1)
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


def test_the_coverage_recipe_reads_what_folktables_reads(tmp_path):
    from folktables import ACSDataSource
    from folktables.acs import public_coverage_filter

    _, population = from_cache(tmp_path, recipe="coverage", year=2021, states=["AL", "NY", "PR"])
    source = ACSDataSource("2021", "1-Year", "person", root_dir=str(tmp_path))
    theirs = public_coverage_filter(source.get_data(states=["AL", "NY", "PR"], download=False))
    theirs = theirs.assign(AGEP=[f"[{a // 10}0, {a // 10 + 1}0)" for a in theirs["AGEP"]])
    for feature, codes in zip(population.schema.features, population.codes, strict=True):
        expected = [str(value).removesuffix(".0") for value in theirs[feature.name]]
        assert [feature.labels[code] for code in codes] == expected
    assert [int(population.schema.hierarchy.leaves[r][0]) for r in population.region] == [
        *theirs["ST"]
    ]


def test_us21_declares_no_value_that_its_filter_rules_out():
    dataset = parse_config({}, "test").dataset("us21")
    features = with_recipe(dataset, dataset.source).features
    assert features["AGEP"].bins == [10, 20, 30, 40, 50, 60, 70]
    assert not any(feature.missing for feature in features.values())
    assert features["ANC"].values == ["1", "2", "3", "4"]


def test_every_value_of_the_coverage_recipe_occurs_in_real_data(real_data):
    datasets = {"us24": {"source": {"states": ["AK", "NM"]}}}
    study = parse_config({"data_dir": str(real_data), "datasets": datasets}, "test")
    population = popbench.load_population(study, "us24")
    assert all(population.marginal([f]).all() for f in range(len(population.codes)))


@pytest.mark.parametrize(("state", "rows"), [("AK", 2159), ("WV", 3753), ("WY", 1813)])
def test_us21_on_real_states_against_pandas(real_data, state, rows):
    if not (real_data / "acs2021").is_dir():
        pytest.skip("the three states of 2021 are not here")
    source = {"kind": "acs_parquet", "folder": "acs2021", "year": 2021}
    source |= {"recipe": "coverage", "states": [state]}
    study = parse_config({"data_dir": str(real_data), "datasets": {"d": {"source": source}}}, "t")
    population = popbench.load_population(study, "d")
    raw = pd.read_parquet(origins.person_files(study, "d")[state]).head(10_000)
    kept = raw[(raw["AGEP"] < 65) & (raw["PINCP"] <= 30_000)].assign(AGEP=raw["AGEP"] // 10)
    assert len(population) == len(kept) == rows and len(population.codes) == 13
    for codes, feature in zip(population.codes, population.schema.features, strict=True):
        assert np.array_equal(codes + 1, kept[feature.name]), feature.name


def load_changed(folder, file_year, change, hierarchy=None, **source):
    """A simulated file of one year, read under a config that may say another."""
    raw = simulate_state(SimulatedSource(people_per_state=600, year=file_year), "NY")
    raw = raw.assign(**change)
    (folder / "acs2024").mkdir(exist_ok=True)
    raw.to_parquet(folder / "acs2024" / "p_36.parquet")
    cached = person_file(folder, source.get("year", 2019), "NY")
    cached.parent.mkdir(parents=True)
    raw.to_csv(cached, index=False)
    datasets = {"d": {"source": source, "hierarchy": hierarchy}}
    study = {"cache_dir": str(folder), "data_dir": str(folder), "datasets": datasets}
    return popbench.load_population(parse_config(study, "test"), "d")


COUNTY = [{"column": "COUNTY", "values": [f"{code:03}" for code in range(125)]}]
RENUMBERED = {"SERIALNO": range(600)}


@pytest.mark.parametrize(
    ("file_year", "change", "hierarchy", "source", "cause"),
    [
        (2024, {}, None, {"kind": "acs_parquet"}, "2020 PUMAs.*the file's year, 2024"),
        (2024, {}, COUNTY, {"kind": "acs_parquet", "year": 2024}, "counties of 2010 PUMAs only"),
        (2024, {}, None, {"kind": "acs"}, "records of 2024, but `source.year` is 2019"),
        (2021, {}, None, {"kind": "acs"}, "records of 2021"),
        (2024, RENUMBERED, None, {"kind": "acs"}, "has 2020 PUMAs"),
        (2019, RENUMBERED, None, {"kind": "acs", "year": 2023}, "has 2010 PUMAs"),
    ],
)
def test_the_vintage_is_checked_from_the_file(
    tmp_path, file_year, change, hierarchy, source, cause
):
    with pytest.raises(popbench.PopbenchError, match=cause):
        load_changed(tmp_path, file_year, change, hierarchy, **source)


def test_parquet_files_need_no_year_where_it_decides_nothing(tmp_path):
    assert len(load_changed(tmp_path, 2024, {}, kind="acs_parquet", recipe="nation", states=["NY"]))


def test_new_yorks_counties_are_not_given_to_another_state():
    datasets = {"d": {"source": {"kind": "simulated", "states": ["VT"]}, "hierarchy": COUNTY}}
    with pytest.raises(popbench.PopbenchError, match="not those of VT"):
        popbench.load_population(parse_config({"datasets": datasets}, "test"), "d")


def test_a_withheld_journey_time_of_2023_is_a_value_of_its_own(tmp_path):
    change = {"JWMNP": lambda raw: raw["JWMNP"] * 0 + 888}
    population = load_changed(tmp_path, 2023, change, kind="acs", year=2023, rules=True)
    assert population.schema.features[14].labels[-2:] == ("888", "")
    assert np.count_nonzero(population.marginal([14])) == 2


def test_2020_has_no_file():
    with pytest.raises(popbench.PopbenchError, match="no standard 1-year file for 2020"):
        parse_config({"datasets": {"ny19": {"source": {"year": 2020}}}}, "test")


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


def test_each_state_brings_its_weights():
    source = {
        "kind": "simulated",
        "recipe": "nation",
        "states": ["VT", "ME"],
        "people_per_state": 99,
    }
    datasets = {"d": {"source": source, "weight": {"column": "PWGTP", "bins": [1, 50, 200]}}}
    study = parse_config({"datasets": datasets}, "test")
    raw = pd.concat([simulate_state(study.dataset("d").source, state) for state in ("VT", "ME")])
    assert np.array_equal(popbench.load_population(study, "d").weight, raw["PWGTP"])
