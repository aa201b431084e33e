"""Read a map's private table, and check its columns."""

import re
from contextlib import suppress
from datetime import datetime
from itertools import pairwise

import numpy as np
import pandas as pd

from popbench.config.heatmap import HeatmapConfig
from popbench.errors import PopbenchError
from popbench.heatmaps.geography.cells import MAX_COUNT, places_of_rows
from popbench.io.tables import read_numbers, read_table, rows_at_fault
from popbench.privacy.public_files import NotPublic, refuse_private

_PUBLIC = ("cell_list", "adjacency", "shapes", "baseline")
# Forms that cannot be misread, unlike 01/02/2024.
_PLAIN_DATES = ("%Y/%m/%d", "%Y-%m", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")


def read_private_table(config: HeatmapConfig) -> pd.DataFrame:
    """Refuses a file that is given as public and is the same one."""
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


def refuse_rows(table: pd.DataFrame, column: str, bad: np.ndarray, path: str, why: str) -> None:
    if bad.any():
        row = int(np.argmax(bad))
        value = str(table[column].iloc[row])[:60]
        found = f"is '{value}'" if value else "is blank"
        raise PopbenchError(f"{path}: '{column}' {found} ({rows_at_fault(table, bad)}). {why}")


def names_in(table: pd.DataFrame, column: str, path: str) -> pd.Series:
    blank = (table[column] == "").to_numpy()
    refuse_rows(table, column, blank, path, "Fill it in or remove the row.")
    return table[column]


def counts_in(table: pd.DataFrame, column: str, path: str, *, whole: bool) -> np.ndarray:
    counts = read_numbers(table, column, path).to_numpy(dtype=float)
    why = f"A count is a number from 0 to {MAX_COUNT:,}; write 0 for an empty cell."
    refuse_rows(table, column, ~((counts >= 0) & (counts <= MAX_COUNT)), path, why)
    if whole:
        why = "To cap people or publish a map, counts must be whole numbers, not weights or rates."
        refuse_rows(table, column, counts != np.rint(counts), path, why)
    return counts


def coordinates_in(
    table: pd.DataFrame, lat: str, lon: str, path: str
) -> tuple[np.ndarray, np.ndarray]:
    """NaN where a point has no place."""
    y, x = (read_numbers(table, column, path).to_numpy(dtype=float) for column in (lat, lon))
    why = "A latitude is in degrees, from −90 to 90. Are `lat` and `lon` swapped?"
    refuse_rows(table, lat, np.abs(y) > 90, path, why)
    why = "A longitude is in degrees, from −180 to 180 or from 0 to 360."
    refuse_rows(table, lon, (x < -180) | (x > 360), path, why)
    return y, x


def periods_in(
    table: pd.DataFrame, config: HeatmapConfig, path: str
) -> tuple[list[str], np.ndarray]:
    """The public periods, and each row's place among them or −1."""
    if not config.period:
        return [""], np.zeros(len(table), dtype=np.int64)
    column = names_in(table, config.period, path)
    if config.periods:
        return config.periods, places_of_rows(column, config.periods)
    codes, texts = pd.factorize(column)
    days = np.array([_day(text, config.date_format) for text in texts], dtype=np.int64)[codes]
    why = "Write dates as 2024-02-01, or give their `date_format`, such as %m/%d/%Y or %d/%m/%Y."
    refuse_rows(table, config.period, days < 0, path, why)
    edges = config.period_edges
    names = [f"{start} to {end.fromordinal(end.toordinal() - 1)}" for start, end in pairwise(edges)]
    places = np.searchsorted([edge.toordinal() for edge in edges], days, side="right") - 1
    return names, np.where(places < len(names), places, -1)


def _day(text: str, date_format: str | None) -> int:
    """The day as written, whatever its time zone; −1 if it is not a date."""
    for form in (date_format, "ISO", *_PLAIN_DATES):
        with suppress(ValueError, re.error):
            if form == "ISO":
                return datetime.fromisoformat(text).toordinal()
            if form:
                return datetime.strptime(text, form).toordinal()
    return -1
