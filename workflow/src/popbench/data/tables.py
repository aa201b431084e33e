"""The one place that reads users' tables."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd


def read_table(
    path: str | Path, columns: Sequence[str] | None = None, *, optional: Sequence[str] = ()
) -> pd.DataFrame:
    """Read a CSV or Parquet file as categorical text, with '' for blank.

    With `columns`, only those (and any of `optional` that exist) are returned, under the
    caller's spelling. The index is each row's line number in the file.
    """
    if str(path).endswith(".parquet"):
        frame = pd.read_parquet(path).astype("string").fillna("")
    else:
        frame = pd.read_csv(path, dtype=str, keep_default_na=False)
    if columns is not None:
        frame = frame[[*columns, *(name for name in optional if name in frame)]]
    frame.index += 2
    return frame.astype("category")


def read_numbers(table: pd.DataFrame, column: str, path: str | Path) -> pd.Series:
    """One column of `read_table`'s result as floats, with NaN for blank."""
    return pd.to_numeric(table[column].astype(str).replace("", None)).astype(float)


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a CSV file atomically, such that text stays text in a spreadsheet."""
    from popbench.files import atomic_path

    with atomic_path(path) as scratch:
        frame.to_csv(scratch, index=False, lineterminator="\n")
