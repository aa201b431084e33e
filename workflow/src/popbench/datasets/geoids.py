"""The Census's codes of 15 digits for blocks, and lists of regions that use them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from popbench.datasets.redistricting import read_header
from popbench.datasets.redistricting_files import is_redistricting_zip
from popbench.errors import PopbenchError, suggestion
from popbench.io.tables import read_table, rows_at_fault

# Each level's digits. A block's first digit is its block group.
LEVELS = {
    "state": slice(0, 2),
    "county": slice(2, 5),
    "tract": slice(5, 11),
    "block_group": slice(11, 12),
    "block": slice(11, 15),
}


def geoids_in(table: pd.DataFrame, column: str, path: str | Path) -> pd.Series:
    texts = table[column].astype("str").str.removesuffix(".0")
    # A spreadsheet drops the zero that starts the codes of the first states.
    if (wrong := ~texts.str.fullmatch("[0-9]{14,15}").to_numpy(dtype=np.bool)).any():
        raise PopbenchError(
            f"{path}: {column} is not a block's code of 15 digits "
            f"({rows_at_fault(table, wrong)}). Correct the file."
        )
    return texts.str.zfill(15)


def read_region_list(file: str, levels: Sequence[str], columns: Sequence[str]) -> pd.DataFrame:
    """A public list of the finest regions. Census blocks may be named by GEOID, or by their zip."""
    *above, finest = levels
    if list(levels) not in (list(LEVELS), list(LEVELS)[1:]):
        return read_table(file, [finest, *columns], optional=above)
    if is_redistricting_zip(file):
        table = read_header(file).blocks.drop(columns="record").astype("category")
        for column in (column for column in columns if column not in table):
            hint = suggestion(column, list(table))
            raise PopbenchError(f"{file} has no geography '{column}'. {hint}")
    else:
        table = read_table(file, columns, optional=[*levels, "GEOID"])
    if finest in table:
        return table
    if "GEOID" not in table:
        raise PopbenchError(f"{file} has no column 'block' or 'GEOID'. Name each block by one.")
    geoids = geoids_in(table, "GEOID", file)
    codes = {level: geoids.str[digits].astype("category") for level, digits in LEVELS.items()}
    if "state" not in levels and codes["state"].nunique() > 1:
        raise PopbenchError(f"{file} lists the blocks of several states. Keep the dataset's own.")
    return table.assign(**codes)
