"""Turn the Census's person files into a population, and check that they are the right ones."""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from popbench.config.dataset import AcsParquetSource, DatasetConfig, LevelConfig, PumsSource
from popbench.data.population import Population
from popbench.datasets.acs import recipes
from popbench.datasets.acs.pums_files import (
    FIRST_YEAR_OF_2020_PUMAS,
    NY_COUNTY_OF_PUMA_2010,
    NY_GROUPS_ONLY_IN_2010,
    NY_GROUPS_ONLY_IN_2020,
    RENAMED,
    UNKNOWN_COUNTY,
)
from popbench.datasets.households import left_to_homes, read_homes
from popbench.datasets.people import encode
from popbench.datasets.schemas import build_schema
from popbench.datasets.states import STATE_CODES
from popbench.errors import PopbenchError
from popbench.io.pins import Pins
from popbench.io.tables import read_numbers, read_table
from popbench.seeding import generator

_FROM_PUMA = {
    "PUMA": lambda puma: f"{puma:05}",
    "PUMA_GROUP": lambda puma: f"{puma // 100:03}",
    "COUNTY": lambda puma: f"{NY_COUNTY_OF_PUMA_2010.get(puma, UNKNOWN_COUNTY):03}",
}
# Since 2017 a serial number has 13 characters and starts with its year.
_SERIAL_WITH_YEAR = r"20\d\d(?:GQ|HU|\d\d)\d{7}"


def read_pums(dataset: DatasetConfig, source: PumsSource, files: Mapping[str, Path]) -> Population:
    """`files` gives each state's person file."""
    dataset = recipes.with_recipe(dataset, source)
    homes = read_homes(dataset)
    elsewhere = set(left_to_homes(dataset, homes)) - {"STATE", "PUMA"}
    tables = {s: _read_state(dataset, source, s, path, elsewhere) for s, path in files.items()}
    if not dataset.hierarchy:
        dataset = dataset.model_copy(update={"hierarchy": _hierarchy_in(tables)})
    schema = build_schema(dataset)
    parts = [encode(tables.pop(s), dataset, schema, path, homes) for s, path in files.items()]
    firsts = np.cumsum([0, *map(len, parts[:-1])])
    households = [
        first + np.unique(np.asarray(part.household), return_inverse=True)[1]
        for first, part in zip(firsts, parts, strict=True)
    ]
    return Population(
        schema,
        np.concatenate([part.codes for part in parts], axis=1),
        np.concatenate([part.region for part in parts]),
        np.concatenate(households),
        weight=np.concatenate([np.asarray(p.weight) for p in parts]) if schema.weight else None,
    )


def _read_state(
    dataset: DatasetConfig, source: PumsSource, state: str, path: Path, elsewhere: set[str]
) -> pd.DataFrame:
    """`elsewhere` are the columns that the household file gives."""
    assert dataset.household is not None
    levels = [level.column for level in dataset.hierarchy] or ["PUMA"]
    wanted = {*dataset.household.columns, "STATE", *dataset.features}
    wanted |= {"PUMA" if level in _FROM_PUMA else level for level in levels}
    if dataset.weight:
        wanted.add(dataset.weight.column)
    if source.recipe == "coverage":
        wanted |= {"AGEP", "PINCP"}
    if "COUNTY" in levels and state != "NY":
        raise PopbenchError(
            f"popbench knows the counties of New York's PUMAs only, not those of {state}. "
            "Use PUMA in the hierarchy in place of COUNTY."
        )
    table = _read_across_renames(path, wanted - elsewhere)
    years = _years_in(table)
    _check_year(years, source, path)
    fips = STATE_CODES[state]
    if (read_numbers(table, "STATE", path) != int(fips)).any():
        raise PopbenchError(f"{path} holds rows from outside {state} ({fips}). Replace the file.")
    table["STATE"] = pd.Categorical.from_codes(np.zeros(len(table), dtype=np.int8), [fips])
    table = table[_kept_rows(table, dataset, source, state, path)].copy()
    if "PUMA" in wanted:
        codes, pumas = pd.factorize(read_numbers(table, "PUMA", path))
        if (codes < 0).any():
            raise PopbenchError(f"{path}: PUMA is blank on line {table.index[codes.argmin()]}.")
        if state == "NY":
            _check_pumas([int(puma) for puma in pumas], years, levels, source, path)
        for column in _FROM_PUMA.keys() & levels:
            names = np.array([_FROM_PUMA[column](int(puma)) for puma in pumas], dtype=object)
            table[column] = pd.Categorical(names[codes])
    return table


def _read_across_renames(path: Path, wanted: set[str]) -> pd.DataFrame:
    old_names = {RENAMED[name][0]: name for name in wanted if name in RENAMED}
    spellings = [*old_names, *old_names.values(), "SERIALNO"]
    table = read_table(path, sorted(wanted - RENAMED.keys()), optional=spellings, pins=Pins())
    for old, new in old_names.items():
        if new not in table and old not in table:
            raise PopbenchError(
                f"{path} has no column {new} (or {old}). Use a whole Census person file, or list "
                "the feature under `source.without`."
            )
        if new not in table:
            table[new] = table[old]
    return table


def _kept_rows(
    table: pd.DataFrame, dataset: DatasetConfig, source: PumsSource, state: str, path: Path
) -> np.ndarray:
    assert dataset.household is not None
    household = table.groupby(dataset.household.columns, sort=False).ngroup().to_numpy()
    keep = np.ones(len(table), dtype=bool)
    if rows := recipes.rows_per_state(source):
        order = np.arange(len(table))
        if source.sample == "random":
            # Shuffling households, not rows, keeps them whole.
            places = generator("sample", source.year, state).permutation(len(table))
            order = np.argsort(places[household], kind="stable")
        keep[order[rows:]] = False
    if source.recipe == "coverage":
        keep &= _covered(table, path)
    if recipes.drops_large_households(dataset, source):
        keep &= np.bincount(household)[household] <= dataset.household.max_size
    return keep


def _covered(table: pd.DataFrame, path: Path) -> np.ndarray:
    """The people of folktables' ACSPublicCoverage task. It drops a blank income (under 15)."""
    from folktables.acs import public_coverage_filter

    numbers = pd.DataFrame({c: read_numbers(table, c, path).to_numpy() for c in ("AGEP", "PINCP")})
    return numbers.index.isin(public_coverage_filter(numbers).index)


def _hierarchy_in(tables: Mapping[str, pd.DataFrame]) -> list[LevelConfig]:
    pumas = {STATE_CODES[state]: sorted(table["PUMA"].unique()) for state, table in tables.items()}
    if len(pumas) == 1:
        return [LevelConfig(column="PUMA", values=next(iter(pumas.values())))]
    return [
        LevelConfig(column="STATE", values=list(pumas)),
        LevelConfig(column="PUMA", values=pumas),
    ]


def _years_in(table: pd.DataFrame) -> set[int]:
    """Empty where the serial numbers do not tell."""
    if "SERIALNO" not in table:
        return set()
    serials = table["SERIALNO"].array.categories.astype("str")
    return set(map(int, serials[serials.str.fullmatch(_SERIAL_WITH_YEAR)].str[:4].unique()))


def _check_year(years: set[int], source: PumsSource, path: Path) -> None:
    is_open = isinstance(source, AcsParquetSource) and not source.has_year
    if years - {source.year} and not is_open:
        raise PopbenchError(
            f"{path} holds records of {', '.join(map(str, sorted(years)))}, but `source.year` is "
            f"{source.year}. Correct the year, or replace the file with that year's 1-year file."
        )


def _check_pumas(
    pumas: Collection[int], years: set[int], levels: list[str], source: PumsSource, path: Path
) -> None:
    """For a New York file. Many codes exist in both vintages, but for different areas."""
    groups = {puma // 100 for puma in pumas}
    year = max(years, default=source.year)
    is_2020 = bool(groups & NY_GROUPS_ONLY_IN_2020) or (
        year >= FIRST_YEAR_OF_2020_PUMAS and not groups & NY_GROUPS_ONLY_IN_2010
    )
    expects_2020 = source.year >= FIRST_YEAR_OF_2020_PUMAS
    if is_2020 != expects_2020 and {"COUNTY", "PUMA_GROUP"} & set(levels):
        raise PopbenchError(
            f"{path} has {2020 if is_2020 else 2010} PUMAs, which the files of {source.year} do "
            f"not. Set `source.year` to the file's year{f', {year}' * bool(years)}."
        )
    if is_2020 and "COUNTY" in levels:
        raise PopbenchError(
            f"{path} has 2020 PUMAs, and popbench knows the counties of 2010 PUMAs only. "
            "Use PUMA_GROUP or PUMA in the hierarchy in place of COUNTY."
        )
