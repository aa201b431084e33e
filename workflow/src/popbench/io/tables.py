"""The one place that reads and writes users' tables."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from popbench.errors import PopbenchError
from popbench.io.csv_reading import read_csv
from popbench.io.files import atomic_path
from popbench.io.numerals import parse_numbers
from popbench.io.parquet_reading import read_parquet
from popbench.io.spreadsheet import csv_field
from popbench.io.text import open_input, read_text

__all__ = ["read_numbers", "read_table", "read_text", "rows_at_fault", "write_parts", "write_table"]

_ROWS_AT_ONCE = 200_000


def read_table(
    path: str | Path, columns: Sequence[str] | None = None, *, optional: Sequence[str] = ()
) -> pd.DataFrame:
    """Read a CSV or Parquet file as categorical text, with '' for blank.

    With `columns`, only those (and any of `optional` that exist) are returned, under the
    caller's spelling. The index is each row's line in a CSV file, or its number in Parquet.
    """
    is_parquet = False
    # A look into a pipe would use up its first bytes.
    if Path(path).is_file():
        with open_input(path) as handle:
            is_parquet = handle.read(5) == b"PAR1\x15"
    return (read_parquet if is_parquet else read_csv)(path, columns, optional)


def read_numbers(table: pd.DataFrame, column: str, path: str | Path) -> pd.Series:
    """One column of `read_table`'s result as floats, with NaN for blank."""
    cells = table[column].astype("category").cat.remove_unused_categories().array
    texts = cells.categories.astype("str")
    numbers = parse_numbers(texts, table.attrs.get("separator"), f"{path}: column '{column}'")
    wrong = (np.isnan(numbers) & (texts != ""))[cells.codes]
    if wrong.any():
        raise PopbenchError(
            f"{path}: column '{column}' has {cells[wrong.argmax()][:60]!r}, which is not a number "
            f"({rows_at_fault(table, wrong)}). Correct it, or leave the cell blank."
        )
    return pd.Series(numbers[cells.codes], index=table.index, name=column)


def rows_at_fault(table: pd.DataFrame, wrong: np.ndarray) -> str:
    """Where a fault is, for a message: 'line 7' or '12 rows, the first at line 7'."""
    first = f"{table.index.name or 'row'} {table.index[wrong.argmax()]}"
    count = np.count_nonzero(wrong)
    return f"1 row, at {first}" if count == 1 else f"{count:,} rows, the first at {first}"


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a CSV file atomically, such that no text runs as a formula in a spreadsheet."""
    write_parts([frame], path)


def write_parts(parts: Iterable[pd.DataFrame], path: str | Path) -> None:
    """`write_table` for one table that comes in one or more runs of rows."""
    parts = iter(parts)
    first = next(parts)
    with atomic_path(path) as scratch, open(scratch, "wb") as handle:
        handle.write(",".join(csv_field(str(name)) for name in first.columns).encode() + b"\n")
        for part in itertools.chain([first], parts):
            columns = [_fields(column) for _, column in part.items()]
            for start in range(0, len(part), _ROWS_AT_ONCE):
                rows = slice(start, start + _ROWS_AT_ONCE)
                handle.write(_lines([fields.take(codes[rows]) for fields, codes in columns]))


def _fields(column: pd.Series) -> tuple[pa.Array, np.ndarray]:
    """The distinct fields as they are written, and which of them each row has."""
    # As objects, 1, 1.0 and True would count as one value.
    codes, values = pd.factorize(column.astype("str") if column.dtype == object else column)
    fields = [csv_field(v) if isinstance(v, str) else str(v) for v in np.asarray(values)]
    return pa.array([*fields, ""], pa.string()), np.where(codes < 0, len(fields), codes)


def _lines(columns: list[pa.Array]) -> bytes:
    lines = pc.binary_join_element_wise(*columns, ",")
    # Readers skip a row of bare commas, so a record of blanks quotes its first field.
    commas = "," * (len(columns) - 1)
    lines = pc.if_else(pc.equal(lines, commas), '""' + commas, lines)
    return ("\n".join(lines.to_pylist()) + "\n").encode()
