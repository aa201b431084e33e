"""The public schemas of the ACS datasets, from the Census's data dictionary."""

import math
from pathlib import Path

from popbench.config.dataset import (
    AcsParquetSource,
    CensusSource,
    DatasetConfig,
    FeatureConfig,
    LevelConfig,
    PumsSource,
)
from popbench.config.household import HouseholdConfig
from popbench.datasets.acs.pums_files import (
    FIRST_YEAR_OF_2020_PUMAS,
    NY_COUNTY_PUMAS_2010,
    NY_PUMA_GROUPS_2020,
    UNKNOWN_COUNTY,
    person_file,
)
from popbench.datasets.acs.rules import ASKED_OF_ALL_FROM, dictionary_rules
from popbench.datasets.states import STATE_CODES, postal_code
from popbench.errors import PopbenchError, suggestion

COVERAGE_ROWS_PER_STATE = 10_000
# The limits of folktables' `public_coverage_filter`, which the recipe applies.
COVERAGE_AGE_BELOW = 65
COVERAGE_MAX_INCOME = 30_000
STATE_MAX_HOUSEHOLD = 10
PUMS_MAX_HOUSEHOLD = 20


def _codes(last: int, missing: bool = False) -> FeatureConfig:
    return FeatureConfig(values=[str(code) for code in range(1, last + 1)], missing=missing)


def _bins(*edges: float, missing: bool = False) -> FeatureConfig:
    return FeatureConfig(bins=list(edges), missing=missing)


STATE_FEATURES = {
    "AGEP": _bins(*range(0, 101, 10)),
    "SEX": _codes(2),
    "RAC1P": _codes(9),
    "HISP": _bins(1, 2, 3, 4, 5, 6, 25),
    "CIT": _codes(5),
    "LANX": _codes(2, missing=True),
    "ENG": _codes(4, missing=True),
    "SCHL": _codes(24, missing=True),
    "MAR": _codes(5),
    "FER": _codes(2, missing=True),
    "ESR": _codes(6, missing=True),
    "COW": _codes(9, missing=True),
    "WKHP": _bins(1, 20, 35, 40, 41, 50, 100, missing=True),
    "JWTRNS": _codes(12, missing=True),
    "JWMNP": _bins(1, 10, 20, 30, 45, 60, 201, missing=True),
    "PINCP": _bins(-math.inf, 1, 1e4, 2e4, 3e4, 5e4, 75e3, 1e5, 2e5, math.inf, missing=True),
    "POVPIP": _bins(0, 100, 200, 300, 400, 501, 502, missing=True),
    "HICOV": _codes(2),
    "PUBCOV": _codes(2),
    "DIS": _codes(2),
    "MIL": _codes(4, missing=True),
}

# The filter on income drops everyone who is too young to be asked for one.
_YOUNGEST_COVERED = ASKED_OF_ALL_FROM["PINCP"]


def _codes_if_covered(name: str, last: int) -> FeatureConfig:
    return _codes(last, missing=ASKED_OF_ALL_FROM[name] > _YOUNGEST_COVERED)


_COVERAGE_FEATURES = {
    "AGEP": _bins(*range(_YOUNGEST_COVERED // 10 * 10, COVERAGE_AGE_BELOW + 10, 10)),
    "SCHL": _codes_if_covered("SCHL", 24),
    "MAR": _codes(5),
    "SEX": _codes(2),
    "DIS": _codes(2),
    "CIT": _codes(5),
    "MIG": _codes_if_covered("MIG", 3),
    "ANC": _codes(4),
    "NATIVITY": _codes(2),
    "DEAR": _codes(2),
    "DEYE": _codes(2),
    "DREM": _codes_if_covered("DREM", 2),
    "RAC1P": _codes(9),
}
# Codes for answers that the Census withheld in some PUMAs, and the years that may have them.
_SUPPRESSED = {"ANC": ("8", range(2014, 2020)), "JWMNP": ("888", range(2023, 2024))}


def states_of(source: PumsSource) -> list[str]:
    if source.states:
        return list(dict.fromkeys(map(postal_code, source.states)))
    return ["NY"] if source.recipe == "state" else [s for s in STATE_CODES if s != "DC"]


def real_file(source: CensusSource, state: str, data_dir: str, cache_dir: str) -> Path:
    """The state's Parquet file if there is one, or else the place of its download."""
    if isinstance(source, AcsParquetSource):
        local = Path(data_dir, source.folder, f"p_{STATE_CODES[state]}.parquet")
        if local.exists() or not source.has_year:
            return local
    return person_file(cache_dir, source.year, state)


def rows_per_state(source: PumsSource) -> int | None:
    default = COVERAGE_ROWS_PER_STATE if source.recipe == "coverage" else None
    return source.rows_per_state or default


def with_recipe(dataset: DatasetConfig, source: PumsSource) -> DatasetConfig:
    """Fill in what the config leaves open. The hierarchy stays empty where none is declared."""
    features = dataset.features or _recipe_features(source)
    for name in set(source.without) - set(features):
        raise PopbenchError(f"`without`: no feature '{name}'. {suggestion(name, features)}")
    max_size = STATE_MAX_HOUSEHOLD if source.recipe == "state" else PUMS_MAX_HOUSEHOLD
    household = dataset.household or HouseholdConfig(column="SERIALNO", max_size=max_size)
    features = {n: f for n, f in features.items() if n not in source.without}
    rules = dictionary_rules(features) if source.rules else []
    return dataset.model_copy(
        update={
            "features": features,
            "impossible": [*dataset.impossible, *rules],
            "hierarchy": dataset.hierarchy or declared_hierarchy(source),
            "household": household,
        }
    )


def _recipe_features(source: PumsSource) -> dict[str, FeatureConfig]:
    features = dict(_COVERAGE_FEATURES if source.recipe == "coverage" else STATE_FEATURES)
    for name, (code, years) in _SUPPRESSED.items():
        if name in features and source.year in years:
            values = [*features[name].values, code]
            features[name] = features[name].model_copy(update={"values": values})
    return features


def declared_hierarchy(source: PumsSource) -> list[LevelConfig]:
    states = states_of(source)
    if source.recipe == "coverage":
        return [LevelConfig(column="STATE", values=[STATE_CODES[state] for state in states])]
    if source.recipe != "state" or states != ["NY"]:
        return []
    if source.year >= FIRST_YEAR_OF_2020_PUMAS:
        groups = [f"{group:03}" for group in NY_PUMA_GROUPS_2020]
        return [LevelConfig(column="PUMA_GROUP", values=groups)]
    counties = [UNKNOWN_COUNTY, *NY_COUNTY_PUMAS_2010]
    return [LevelConfig(column="COUNTY", values=[f"{county:03}" for county in counties])]


def drops_large_households(dataset: DatasetConfig, source: PumsSource) -> bool:
    """The recipe's own filter gives way to `household.oversize`."""
    household = dataset.household
    return source.recipe == "state" and (household is None or household.oversize == "refuse")


def filters(dataset: DatasetConfig, source: PumsSource) -> list[str]:
    """The filters that define the dataset, in words."""
    found = []
    if rows := rows_per_state(source):
        which = "the first" if source.sample == "first" else "a random"
        found.append(f"{which} {rows:,} rows of each state")
    if source.recipe == "coverage":
        found.append(f"age under {COVERAGE_AGE_BELOW} and income up to {COVERAGE_MAX_INCOME:,}")
    if drops_large_households(dataset, source):
        limit = dataset.household.max_size if dataset.household else STATE_MAX_HOUSEHOLD
        found.append(f"households of at most {limit}")
    return found
