"""The ready datasets take from the Census what `data_dir` lacks."""

import numpy as np
import pandas as pd
import pytest
from studies import call, launched

import popbench
from local_census import serving, zipped
from popbench.config.loading import parse_config


@pytest.fixture
def census(monkeypatch):
    with serving(monkeypatch) as server:
        yield server


def load(name, data, cache, census, **source):
    datasets = {name: {"source": {"base_url": census.url, **source}}}
    config = {"data_dir": str(data), "cache_dir": str(cache), "datasets": datasets}
    return popbench.load_population(parse_config(config, "test"), name)


def assert_same_rows(one, other):
    assert one.schema.hierarchy.n_leaves == other.schema.hierarchy.n_leaves
    for name in ("codes", "region", "household"):
        assert np.array_equal(getattr(one, name), getattr(other, name)), name


def offer(census, real_data, state, fips, folder=None, rows=None):
    """The extract's rows as a zipped CSV file. A copy as Parquet goes into `folder`."""
    table = pd.read_parquet(real_data / "acs2024" / f"p_{fips}.parquet")[:rows]
    address = f"/pums/2024/1-Year/csv_p{state}.zip"
    census.files[address] = zipped(table.to_csv(index=False), f"psam_p{fips}.csv")
    if folder:
        (folder / "acs2024").mkdir(parents=True)
        table.to_parquet(folder / "acs2024" / f"p_{fips}.parquet")
    return address


@pytest.mark.parametrize("name", ["us24", "all24"])
def test_only_the_missing_state_is_downloaded_and_only_once(name, real_data, tmp_path, census):
    offer(census, real_data, "ak", "02", tmp_path / "data")
    address, states = offer(census, real_data, "wy", "56"), ["AK", "WY"]
    expected = load(name, real_data, tmp_path / "cache", census, states=states)
    assert not census.asked
    for _ in range(2):
        found = load(name, tmp_path / "data", tmp_path / "cache", census, states=states)
        assert_same_rows(found, expected)
    assert census.asked == [address]


def test_the_censuss_own_file_gives_the_rows_of_its_extract(real_data, tmp_path, census):
    if not (wyoming := real_data / "acs_raw/2021/1-Year/psam_p56.csv").exists():
        pytest.skip(f"{wyoming} is not here")
    census.files["/pums/2021/1-Year/csv_pwy.zip"] = zipped(wyoming.read_bytes(), wyoming.name)
    source = {"year": 2021, "folder": "acs2021", "states": ["WY"], "without": []}
    found, expected = (load("us24", d, tmp_path, census, **source) for d in (tmp_path, real_data))
    assert len(found) == 1813 and len(census.asked) == 1
    assert_same_rows(found, expected)


def test_a_study_says_that_it_downloads_and_does_so(real_data, small_study, census):
    offer(census, real_data, "ny", "36", small_study / "whole", rows=5000)
    settings = ("run.datasets=[ny24]", f"datasets.ny24.source.base_url={census.url}")
    command = ("popbench", "run", "study.yaml", "--until", "population", "--config", *settings)
    assert "data lacks 1 of the states' files" in call(small_study, *command)
    found = popbench.Population.load(launched(*settings).plan.population("ny24"))
    assert_same_rows(found, load("ny24", small_study / "whole", "unused", census))


def test_without_a_year_nothing_is_downloaded(tmp_path, census):
    with pytest.raises(popbench.PopbenchError, match=r"p_36\.parquet"):
        load("mine", tmp_path, tmp_path, census, kind="acs_parquet")
    assert not census.asked
