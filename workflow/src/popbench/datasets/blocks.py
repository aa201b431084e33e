"""Read census blocks from the redistricting tables: one row for each block, 16 counts in each."""

import math
from pathlib import Path

import numpy as np
import pandas as pd

from popbench import limits
from popbench.config.dataset import DatasetConfig, FeatureConfig, LevelConfig
from popbench.data.hierarchy import PATH_JOINER, RegionPath
from popbench.data.population import Population
from popbench.datasets.constraints import check_constraints
from popbench.datasets.public_files import refuse_private_rows
from popbench.datasets.schemas import build_schema
from popbench.errors import PopbenchError
from popbench.io.pins import Pins
from popbench.io.tables import read_numbers, read_table, rows_at_fault

_RACES = {
    "white": "White",
    "black": "Black",
    "hisp": "Hispanic or Latino",
    "aian": "American Indian or Alaska Native",
    "asian": "Asian",
    "nhpi": "Native Hawaiian or Pacific Islander",
    "other": "Some other race",
    "two": "Two or more races",
}
_FEATURES = {
    "race": FeatureConfig(values=list(_RACES), labels=_RACES),
    "age": FeatureConfig(
        bins=[0, 18, math.inf], labels={"[0, 18)": "Under 18", "[18, inf)": "18 and over"}
    ),
}
# Each level's digits in a GEOID. A block's first digit is its block group.
_LEVELS = {
    "state": slice(0, 2),
    "county": slice(2, 5),
    "tract": slice(5, 11),
    "block_group": slice(11, 12),
    "block": slice(11, 15),
}


def read_blocks(dataset: DatasetConfig, path: Path) -> Population:
    listing = [level for level in dataset.hierarchy[:1] if level.file]
    declared = (dataset.features, dataset.household, dataset.weight)
    if any(declared) or dataset.unit != "person" or dataset.hierarchy != listing:
        raise PopbenchError(
            "A `census_blocks` source has its own features and levels, and counts people. Remove "
            "`features`, `household`, `weight` and `unit` from the dataset. Its `hierarchy` can "
            "only name a public list of blocks: [{column: GEOID, file: FILE}]."
        )
    columns = [f"{kind}_{race}" for kind in ("pop", "vap") for race in _RACES]
    table = read_table(path, ["GEOID", *columns], optional=["pop", "vap"], pins=Pins())
    if not len(table):
        raise PopbenchError(f"{path} has a header but no rows. Export it again.")
    limits.check(f"Blocks in {path}", len(table), limits.REGIONS, "Take fewer states at once.")
    geoids = blocks = _geoids(table, "GEOID", path)
    for level in listing:
        file = Path(level.file or "")
        blocks = _geoids(read_table(file, [level.column]).drop_duplicates(), level.column, file)
        limits.check(f"Blocks in {file}", len(blocks), limits.REGIONS, "Take fewer states at once.")
        _refuse(~np.isin(geoids, blocks), f"a block is not listed in {file}", table, path)
    refuse_private_rows(dataset, table, ["GEOID"], [name for name in table if name != "GEOID"])
    order, blocks = np.argsort(geoids), np.sort(blocks)
    cells = _cells(table, path)[order]
    filled = {"features": _FEATURES, "hierarchy": _hierarchy(blocks.tolist())}
    schema = build_schema(dataset.model_copy(update=filled))
    row, race, age = (np.repeat(i.ravel(), cells.ravel()) for i in np.indices(cells.shape, "i4"))
    block = np.searchsorted(blocks, geoids[order])[row]
    people = Population(schema, np.stack([race, age]), block)
    if schema.is_constrained:
        check_constraints(table[[]].iloc[order[row]], people, path)
    return people


def _geoids(table: pd.DataFrame, column: str, path: Path) -> np.ndarray:
    texts = table[column].astype("str").str.removesuffix(".0")
    # A spreadsheet drops the zero that starts the codes of the first states.
    _refuse(
        ~texts.str.fullmatch("[0-9]{14,15}").to_numpy(dtype=bool),
        f"{column} is not a block's code of 15 digits",
        table,
        path,
    )
    texts = texts.str.zfill(15)
    _refuse(texts.duplicated().to_numpy(), "a block is listed again", table, path)
    return texts.to_numpy(dtype="U15")


def _cells(table: pd.DataFrame, path: Path) -> np.ndarray:
    """People by (block, race, age)."""
    counts = {}
    for kind in ("pop", "vap"):
        by_race = np.column_stack([_counts(table, f"{kind}_{race}", path) for race in _RACES])
        if kind in table:
            differs = by_race.sum(axis=1) != _counts(table, kind, path)
            _refuse(differs, f"the eight {kind}_ columns do not add up to {kind}", table, path)
        counts[kind] = by_race
    people = int(counts["pop"].sum())
    limits.check(f"People in {path}", people, limits.ROWS, "Take fewer states at once.")
    children = counts["pop"] - counts["vap"]
    _refuse((children < 0).any(axis=1), "a vap_ count is above its pop_ count", table, path)
    return np.stack([children, counts["vap"]], axis=-1).astype(np.int64)


def _counts(table: pd.DataFrame, column: str, path: Path) -> np.ndarray:
    numbers = read_numbers(table, column, path).to_numpy()
    is_count = (numbers >= 0) & (numbers <= limits.ROWS) & (numbers == np.floor(numbers))
    _refuse(~is_count, f"{column} is not a whole number of people", table, path)
    return numbers


def _hierarchy(geoids: list[str]) -> list[LevelConfig]:
    """The root is the state, unless the file holds several."""
    digits = dict(_LEVELS)
    if geoids[0][digits["state"]] == geoids[-1][digits["state"]]:
        del digits["state"]
    leaves = [tuple(geoid[part] for part in digits.values()) for geoid in geoids]
    levels = []
    for depth, column in enumerate(digits):
        by_parent: dict[str, list[str]] = {}
        paths: dict[RegionPath, None] = dict.fromkeys(leaf[: depth + 1] for leaf in leaves)
        for *above, code in paths:
            by_parent.setdefault(PATH_JOINER.join(above), []).append(code)
        values = by_parent if depth else by_parent[""]
        levels.append(LevelConfig.model_construct(column=column, values=values))
    return levels


def _refuse(wrong: np.ndarray, fault: str, table: pd.DataFrame, path: Path) -> None:
    if wrong.any():
        raise PopbenchError(f"{path}: {fault} ({rows_at_fault(table, wrong)}). Correct the file.")
