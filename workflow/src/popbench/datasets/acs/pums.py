"""Turn the Census's person files into a population."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from popbench.config.dataset import DatasetConfig, LevelConfig, PumsSource
from popbench.data.population import Population
from popbench.datasets.acs import new_york, recipes, vintage
from popbench.datasets.acs.pums_files import RENAMED, STATE_CODES
from popbench.datasets.people import encode
from popbench.datasets.schemas import build_schema
from popbench.errors import PopbenchError
from popbench.io.pins import Pins
from popbench.io.tables import read_numbers, read_table
from popbench.seeding import generator

_FROM_PUMA = {
    "PUMA": lambda puma: f"{puma:05}",
    "PUMA_GROUP": lambda puma: f"{puma // 100:03}",
    "COUNTY": lambda puma: f"{new_york.COUNTY_OF_PUMA_2010.get(puma, new_york.UNKNOWN_COUNTY):03}",
}


def read_pums(dataset: DatasetConfig, source: PumsSource, files: Mapping[str, Path]) -> Population:
    """`files` gives each state's person file."""
    dataset = recipes.with_recipe(dataset, source)
    tables = {state: _read_state(dataset, source, state, path) for state, path in files.items()}
    if not dataset.hierarchy:
        dataset = dataset.model_copy(update={"hierarchy": _hierarchy_in(tables)})
    schema = build_schema(dataset)
    parts = [encode(tables.pop(state), dataset, schema, path) for state, path in files.items()]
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


def _read_state(dataset: DatasetConfig, source: PumsSource, state: str, path: Path) -> pd.DataFrame:
    assert dataset.household is not None
    levels = [level.column for level in dataset.hierarchy] or ["PUMA"]
    wanted = {dataset.household.column, "STATE", *dataset.features}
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
    table = _read_across_renames(path, wanted)
    years = vintage.years_in(table)
    vintage.check_year(years, source, path)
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
            vintage.check_pumas([int(puma) for puma in pumas], years, levels, source, path)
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
    household = pd.factorize(table[dataset.household.column])[0]
    keep = np.ones(len(table), dtype=bool)
    if rows := recipes.rows_per_state(source):
        order = np.arange(len(table))
        if source.sample == "random":
            # Shuffling households, not rows, keeps them whole.
            places = generator("sample", source.year, state).permutation(len(table))
            order = np.argsort(places[household], kind="stable")
        keep[order[rows:]] = False
    if source.recipe == "coverage":
        # A blank income (children under 15) fails the comparison, as it does in folktables.
        keep &= read_numbers(table, "AGEP", path).to_numpy() < recipes.COVERAGE_AGE_BELOW
        keep &= read_numbers(table, "PINCP", path).to_numpy() <= recipes.COVERAGE_MAX_INCOME
    if source.recipe == "state":
        keep &= np.bincount(household)[household] <= dataset.household.max_size
    return keep


def _hierarchy_in(tables: Mapping[str, pd.DataFrame]) -> list[LevelConfig]:
    pumas = {STATE_CODES[state]: sorted(table["PUMA"].unique()) for state, table in tables.items()}
    if len(pumas) == 1:
        return [LevelConfig(column="PUMA", values=next(iter(pumas.values())))]
    return [
        LevelConfig(column="STATE", values=list(pumas)),
        LevelConfig(column="PUMA", values=pumas),
    ]
