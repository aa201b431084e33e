"""Read the private table, and see that no file given as public is the same one."""

from contextlib import suppress

import pandas as pd

from popbench.config.heatmap import HeatmapConfig
from popbench.errors import PopbenchError
from popbench.io.tables import read_table
from popbench.privacy.public_files import NotPublic, refuse_private

_PUBLIC = ("cell_list", "adjacency", "shapes", "baseline")


def read_private_table(config: HeatmapConfig) -> pd.DataFrame:
    path = str(config.table)
    table = read_table(path, config.columns, pins=config.pins)
    if table.empty:
        raise PopbenchError(f"{path} has no rows. Check that it is the file you meant.")
    for key in _PUBLIC:
        if public := getattr(config, key):
            refuse_private(public, [path], f"`{key}`")
            if key != "shapes" and _holds(public, table):
                raise NotPublic(public, f"`{key}`")
    return table


def _holds(path: str, table: pd.DataFrame) -> bool:
    """Whether a file has the table's very rows, as it does after sorting and saving it again."""
    other = None
    if table.shape[1] > 1:  # a list may well name just the cells that have one row each
        with suppress(PopbenchError):
            other = read_table(path, list(table.columns))
    if other is None or len(other) != len(table):
        return False
    ours, theirs = (
        sorted(pd.util.hash_pandas_object(rows[table.columns].astype(str), index=False))
        for rows in (table, other)
    )
    return ours == theirs
