"""Read census blocks: the Census's own zip, or a table with 16 counts for each block."""

import itertools
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from popbench import limits
from popbench.config.dataset import BlocksSource, DatasetConfig, FeatureConfig, LevelConfig
from popbench.data.hierarchy import PATH_JOINER, RegionPath
from popbench.data.population import Population
from popbench.data.schema import Geography, Schema
from popbench.datasets.constraints import check_constraints
from popbench.datasets.geoids import LEVELS, geoids_in
from popbench.datasets.public_files import refuse_private_rows
from popbench.datasets.redistricting import N_RACES, read_redistricting
from popbench.datasets.redistricting_files import is_redistricting_zip
from popbench.datasets.schemas import build_schema
from popbench.errors import PopbenchError, suggestion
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
# The Census's 63 races are the combinations of six, in this order.
_COMBINATIONS = [
    combination
    for size in range(1, 7)
    for combination in itertools.combinations(
        ("white", "black", "aian", "asian", "nhpi", "other"), size
    )
]
_CENRACE = {
    str(code): "; ".join(_RACES[race] for race in combination)
    for code, combination in enumerate(_COMBINATIONS, start=1)
}
# By the number of cells.
FEATURES = {
    16: {
        "race": FeatureConfig(values=list(_RACES), labels=_RACES),
        "age": FeatureConfig(
            bins=[0, 18, math.inf], labels={"[0, 18)": "Under 18", "[18, inf)": "18 and over"}
        ),
    },
    252: {
        "hispanic": FeatureConfig(
            values=["0", "1"],
            labels={"0": "Not Hispanic or Latino", "1": "Hispanic or Latino"},
            title="Hispanic origin",
        ),
        "adult": FeatureConfig(
            values=["0", "1"], labels={"0": "Under 18", "1": "18 and over"}, title="Age"
        ),
        "cenrace": FeatureConfig(values=list(_CENRACE), labels=_CENRACE, title="Race"),
    },
}


def read_blocks(dataset: DatasetConfig, path: Path) -> Population:
    n_cells = _checked_cells(dataset, path)
    if is_redistricting_zip(path):
        header, cells = read_redistricting(path)
        table, place = header.blocks, f"{path}, geographic header"
        geographies = table.drop(columns=["GEOID", "record"])
        cells = cells @ _to_16_cells() if n_cells == 16 else cells
    else:
        table, place = _read_table(dataset, path), str(path)
        geographies = table[[]]
        cells = sparse.csr_array(_cells(table, path).reshape(len(table), n_cells))
    limits.check(f"Blocks in {path}", len(table), limits.REGIONS, "Take fewer states at once.")
    limits.check(f"People in {path}", int(cells.sum()), limits.ROWS, "Take fewer states at once.")
    geoids = blocks = _geoids(table, "GEOID", path)
    for level in dataset.hierarchy:
        file = Path(level.file or "")
        blocks = _geoids(read_table(file, [level.column]).drop_duplicates(), level.column, file)
        limits.check(f"Blocks in {file}", len(blocks), limits.REGIONS, "Take fewer states at once.")
        _refuse(~np.isin(geoids, blocks), f"a block is not listed in {file}", table, path)
    order, blocks = np.argsort(geoids), np.sort(blocks)
    leaves = np.searchsorted(blocks, geoids)
    schema = _schema(dataset, n_cells, blocks.tolist(), geographies.set_axis(leaves), path)

    filled = cells[order].sorted_indices().tocoo()
    rows = order[filled.row]
    counted = Population(schema, np.array(np.unravel_index(filled.col, schema.sizes)), leaves[rows])
    if schema.is_constrained:
        check_constraints(table[[]].iloc[rows], counted, place)
    return replace(counted, count=filled.data)


def schema_of_one_block(dataset: DatasetConfig, path: Path) -> Schema:
    """What is known of a zip that is still to be downloaded."""
    bare = dataset.model_copy(update={"areas": [], "inhabited": None})
    return _schema(bare, _checked_cells(dataset, path), ["0" * 15], pd.DataFrame(), path)


def _checked_cells(dataset: DatasetConfig, path: Path) -> int:
    """The number of cells in a block, for a dataset whose keys suit this source."""
    listing = [level for level in dataset.hierarchy[:1] if level.file]
    declared = (dataset.features, dataset.household, dataset.weight)
    if any(declared) or dataset.unit != "person" or dataset.hierarchy != listing:
        raise PopbenchError(
            "A `census_blocks` source has its own features and levels, and counts people. Remove "
            "`features`, `household`, `weight` and `unit` from the dataset. Its `hierarchy` can "
            "only name a public list of blocks: [{column: GEOID, file: FILE}]."
        )
    source = dataset.source
    assert isinstance(source, BlocksSource)
    if is_redistricting_zip(path):
        # A zip that only stands in for the default table gives that table's cells.
        return source.cells or (252 if source.state or source.names_file else 16)
    if source.cells == 252:
        raise PopbenchError(f"{path} is not the Census's zip, so it has 16 cells. Remove `cells`.")
    return 16


def _schema(
    dataset: DatasetConfig, n_cells: int, blocks: list[str], geographies: pd.DataFrame, path: Path
) -> Schema:
    """`geographies` are the header's, by leaf."""
    columns = [each.column for each in dataset.areas]
    if len(set(columns)) < len(columns):
        raise PopbenchError("areas: two entries have one column name. Rename or remove one.")
    in_files = [each for each in dataset.areas if each.file]
    filled = {"features": FEATURES[n_cells], "hierarchy": _hierarchy(blocks), "areas": in_files}
    schema = build_schema(dataset.model_copy(update=filled))
    areas = {geography.column: geography for geography in schema.areas}
    for column in (column for column in columns if column not in areas):
        if column not in geographies:
            hint = f" {suggestion(column, list(geographies))}" if len(geographies.columns) else ""
            raise PopbenchError(
                f"areas: {path} has no geography '{column}'.{hint} For another geography, give a "
                "`file` that lists each block's area."
            )
        codes = geographies[column][geographies[column] != ""]
        of_leaf = np.full(len(blocks), -1, dtype=np.int32)
        of_leaf[codes.index], names = pd.factorize(codes, sort=True)
        areas[column] = Geography(column, tuple(names), of_leaf)
    return replace(schema, areas=tuple(areas[column] for column in columns))


def _to_16_cells() -> sparse.csr_array:
    """(252, 16) ones. Hispanic people are one group, whatever their race."""
    groups = list(_RACES)
    of_race = np.array([groups.index("two" if races[1:] else races[0]) for races in _COMBINATIONS])
    hispanic, adult, race = np.indices((2, 2, N_RACES)).reshape(3, -1)
    group = np.where(hispanic, groups.index("hisp"), of_race[race])
    return sparse.csr_array(np.eye(16, dtype=np.int32)[2 * group + adult])


def _read_table(dataset: DatasetConfig, path: Path) -> pd.DataFrame:
    columns = [f"{kind}_{race}" for kind in ("pop", "vap") for race in _RACES]
    table = read_table(path, ["GEOID", *columns], optional=["pop", "vap"], pins=Pins())
    if not len(table):
        raise PopbenchError(f"{path} has a header but no rows. Export it again.")
    refuse_private_rows(dataset, table, ["GEOID"], [name for name in table if name != "GEOID"])
    return table


def _geoids(table: pd.DataFrame, column: str, path: Path) -> np.ndarray:
    texts = geoids_in(table, column, path)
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
    digits = dict(LEVELS)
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
