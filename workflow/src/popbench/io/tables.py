"""The one place that reads and writes users' tables."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from popbench.errors import PopbenchError
from popbench.io.csv_reading import read_csv
from popbench.io.files import atomic_path
from popbench.io.formats import format_of
from popbench.io.numerals import both_readings, is_doubtful, marks_shown, parse_numbers
from popbench.io.parquet_reading import read_parquet
from popbench.io.pins import PUBLIC, Pins, Variable, notes_of
from popbench.io.spreadsheet import csv_field
from popbench.io.statistical_reading import read_statistical
from popbench.io.text import read_text
from popbench.io.workbook_reading import read_workbook

__all__ = [
    "infer_pins",
    "parse_cells",
    "read_numbers",
    "read_table",
    "read_text",
    "rows_at_fault",
    "variables_of",
    "write_parquet",
    "write_parts",
    "write_table",
]

_ROWS_AT_ONCE = 200_000


def read_table(
    path: str | Path,
    columns: Sequence[str] | None = None,
    *,
    optional: Sequence[str] = (),
    pins: Pins = PUBLIC,
    values_are_declared: bool = False,
) -> pd.DataFrame:
    """Read a table in any of the formats as categorical text, with '' for blank.

    With `columns`, only those (and any of `optional` that exist) are returned, under the
    caller's spelling. The index is each row's line in a text file, or else its number.
    A private file needs `columns` and `pins`, even if empty: without them, its rows together
    decide how each is read. Text that seems garbled is refused, unless `values_are_declared`:
    the config's values then tell, with no guess.
    """
    kind = format_of(path)
    readers = {"text": read_csv, "parquet": read_parquet, "workbook": read_workbook}
    if kind not in readers:
        return read_statistical(path, kind, columns, optional, pins)
    table = readers[kind](path, columns, optional, pins)
    if (doubt := notes_of(table).encoding_doubt) and not values_are_declared:
        raise PopbenchError(doubt)
    return table


def infer_pins(path: str | Path, columns: Sequence[str] = (), **given: Any) -> dict[str, Any]:
    """The `source` keys for whatever is not as in a plain CSV file, with those `given`.

    `columns` are names that the header is known to have.
    """
    given = {key: value for key, value in given.items() if value is not None}
    pins = Pins(**given, use="draft")
    given = {key: getattr(pins, key) for key in given}
    table = read_table(path, optional=columns, pins=pins)
    decimal = _decimal_marks(table)
    return notes_of(table).found | ({"decimal": decimal} if decimal else {}) | given


def _decimal_marks(table: pd.DataFrame) -> str | dict[str, str]:
    separator = notes_of(table).separator
    marks, unsettled = {}, False
    for name, column in table.items():
        texts = column.cat.categories.astype("str")
        texts = texts[texts.str.contains("[.,．，]") & (texts.str.len() < 50)]
        by_point, by_comma = both_readings(texts)
        shown = marks_shown(texts, by_point, by_comma)
        if len(shown) == 1:
            marks[str(name)] = next(iter(shown))
        unsettled |= len(shown) > 1 or (not shown and any(is_doubtful(by_point, by_comma)))
    # Answers such as "1,2" look like decimals, so alone they do not speak for other columns.
    if separator in (",", None):
        return {name: mark for name, mark in marks.items() if mark == ","}
    shared = set(marks.values())
    if len(shared) == 1 and (not unsettled or (separator == ";" and shared == {","})):
        return shared.pop()
    return marks


def variables_of(table: pd.DataFrame) -> dict[str, Variable]:
    """Each column's labels and missing codes, if the table is from Stata, SPSS or SAS."""
    return notes_of(table).variables


def parse_cells(table: pd.DataFrame, column: str, texts: pd.Index, place: str) -> np.ndarray:
    """A column's distinct `texts` as floats, by the table's pins; NaN for what is no number."""
    notes = notes_of(table)
    return parse_numbers(texts, notes.separator, place, notes.pins, column)


def read_numbers(table: pd.DataFrame, column: str, path: str | Path) -> pd.Series:
    """One column of `read_table`'s result as floats, with NaN for blank."""
    cells = table[column].astype("category").cat.remove_unused_categories().array
    texts = cells.categories.astype("str")
    numbers = parse_cells(table, column, texts, f"{path}: column '{column}'")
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
    count = table.index[wrong].nunique()  # a row that stands for several people is one row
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


def write_parquet(parts: Iterable[pd.DataFrame | pa.Table], path: str | Path) -> None:
    """As `write_parts`. Categories are written as plain text."""
    tables = (part if isinstance(part, pa.Table) else _in_arrow(part) for part in parts)
    first = next(tables)
    with (
        atomic_path(path) as scratch,
        pq.ParquetWriter(scratch, first.schema, compression="zstd") as file,
    ):
        for table in itertools.chain([first], tables):
            file.write_table(table)


def _in_arrow(frame: pd.DataFrame) -> pa.Table:
    columns = {str(name): pa.array(column) for name, column in frame.items()}
    as_text = {n: c.cast(pa.string()) for n, c in columns.items() if pa.types.is_dictionary(c.type)}
    return pa.table(columns | as_text)


def _fields(column: pd.Series) -> tuple[pa.Array, np.ndarray]:
    """The distinct fields as they are written, and which of them each row has."""
    if isinstance(column.dtype, pd.CategoricalDtype) and len(column.cat.categories) <= len(column):
        codes, values = column.array.codes.astype(np.int32), column.cat.categories
    else:
        # As objects, 1, 1.0 and True would count as one value.
        codes, values = pd.factorize(column.astype("str") if column.dtype == object else column)
    fields = [csv_field(v) if isinstance(v, str) else str(v) for v in np.asarray(values)]
    return pa.array([*fields, ""], pa.string()), np.where(codes < 0, len(fields), codes)


def _lines(columns: list[pa.Array]) -> pa.Buffer:
    lines = pc.binary_join_element_wise(*columns, ",")
    # Readers skip a row of bare commas, so a record of blanks quotes its first field.
    commas = "," * (len(columns) - 1)
    lines = pc.if_else(pc.equal(lines, commas), '""' + commas, lines)
    lines = pc.binary_join_element_wise(lines, "", "\n")
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]
