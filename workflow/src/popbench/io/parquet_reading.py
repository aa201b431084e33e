"""Read the chosen columns of a Parquet file, a folder of them or a DataFrame, as text."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pandas.api.types import union_categoricals

from popbench import limits
from popbench.errors import PopbenchError
from popbench.io.columns import (
    arrow_as_text,
    categorical,
    choose_columns,
    holds_lists,
    values_as_text,
)
from popbench.io.formats import format_of, table_files
from popbench.io.pins import Pins, ReadingNotes
from popbench.io.text import clean, open_input
from popbench.progress import with_progress

_BLANK_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(
    path: str | Path, wanted: Sequence[str] | None, optional: Sequence[str], pins: Pins
) -> pd.DataFrame:
    files, rows = _parts(path), 0
    for file in files:
        with _opened(file) as part:
            rows += part.metadata.num_rows
        limits.check(f"Rows in {path}", rows, limits.ROWS, "Use a part of it.")
    # Each file is read by its own types, so that none can change how another is read.
    parts = [
        _read_part(file, _partition(file.relative_to(path)), wanted, optional, pins)
        for file in with_progress(files, f"Reading {path}")
    ]
    for file, part in zip(files, parts, strict=True):
        if odd := part.keys() ^ parts[0].keys():
            raise PopbenchError(
                f"Only one of {files[0]} and {file} has the column '{min(odd)}'. "
                "Keep the parts of one table in the folder, and nothing else."
            )
    columns = parts[0]
    if len(parts) > 1:
        columns = {name: union_categoricals([part[name] for part in parts]) for name in columns}
    table = pd.DataFrame(columns, index=pd.RangeIndex(1, rows + 1, name="row"))
    return ReadingNotes(pins).attach(table)


def _parts(path: str | Path) -> list[Path]:
    files = table_files(path)
    others = [file for file in files if format_of(file) != "parquet"]
    if len(others) == len(files):
        raise PopbenchError(f"{path} is a folder with no Parquet files. Name one file.")
    if others:
        raise PopbenchError(
            f"{others[0]} is not a Parquet file, unlike others in {path}. If it is no part of "
            "the table, move it away or start its name with '_'."
        )
    if Path(path, "_delta_log").exists() or Path(path, "_temporary").exists():
        raise PopbenchError(
            f"{path} is a Delta table or an unfinished export, so its files may repeat or lack "
            "rows. Export it again as plain Parquet."
        )
    return files


def _partition(file: Path) -> dict[str, str]:
    """The values in folder names such as state=01. They stay text, with their leading zeros."""
    pairs = [folder.split("=", 1) for folder in file.parts[:-1] if "=" in folder]
    return {
        clean(unquote(name)): "" if value == _BLANK_PARTITION else unquote(value)
        for name, value in pairs
    }


def _read_part(
    path: Path,
    partition: dict[str, str],
    wanted: Sequence[str] | None,
    optional: Sequence[str],
    pins: Pins,
) -> dict[str, pd.Categorical]:
    with _opened(path) as file:
        rows = file.metadata.num_rows
        fields = [f for f in file.schema_arrow if not f.name.startswith("__index_level_")]
        if wanted is None:
            fields = [field for field in fields if not pa.types.is_nested(field.type)]
        names = [clean(field.name) for field in fields]
        names += [name for name in partition if name not in names]
        columns = {}
        for name, position in choose_columns(names, wanted, optional, path).items():
            if position >= len(fields):
                value = pa.array([partition[names[position]]] * bool(rows), pa.large_string())
                columns[name] = categorical(value, np.zeros(rows, dtype=np.int8))
                continue
            field = fields[position]
            if pa.types.is_nested(field.type):
                raise holds_lists(path, name)
            values = file.read([field.name], use_threads=False).column(0).combine_chunks()
            columns[name] = arrow_as_text(values, field, pins.decimal_of(name))
        return columns


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with open_input(path) as handle:
            yield pq.ParquetFile(handle, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise
        raise PopbenchError(
            f"{path} is a damaged or cut-off Parquet file ({str(error).strip()}). "
            "Copy or export it again."
        ) from None


def frame_table(
    frame: pd.DataFrame,
    columns: Sequence[str] | None = None,
    optional: Sequence[str] = (),
    pins: Pins | None = None,
    name: str = "the DataFrame",
) -> pd.DataFrame:
    """As `read_table`, for private rows. Named levels of the index count as columns."""
    if not isinstance(frame, pd.DataFrame):
        raise PopbenchError(f"{name} is a {type(frame).__name__}, not a pandas DataFrame.")
    if frame.columns.nlevels > 1:
        raise PopbenchError(f"{name} has several levels of column names. Give each column one.")
    limits.check(f"Rows in {name}", len(frame), limits.ROWS, "Use a part of it.")
    pins = pins or Pins()
    given = [column for _, column in frame.items()]
    for depth, level in enumerate(frame.index.names):
        if level is not None and level not in frame.columns:
            given.append(pd.Series(frame.index.get_level_values(depth), name=level))
    chosen = choose_columns([clean(str(c.name)) for c in given], columns, optional, name)
    texts = {}
    for column, position in chosen.items():
        try:
            texts[column] = _as_text(given[position], pins.decimal_of(column))
        except TypeError:
            if columns is not None:
                raise holds_lists(name, column) from None
    table = pd.DataFrame(texts, index=pd.RangeIndex(1, len(frame) + 1, name="row"))
    return ReadingNotes(pins).attach(table)


def _as_text(column: pd.Series, decimal: str | None) -> pd.Categorical:
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype.kind == "O":
        column = column.astype(object)
    if column.dtype == object or isinstance(column.dtype, pd.SparseDtype | pd.IntervalDtype):
        # One by one, since a type for the whole column would be a guess from all its rows.
        return values_as_text(column.to_numpy(dtype=object), decimal)
    values = pa.array(column)
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    if pa.types.is_nested(values.type):
        raise TypeError
    return arrow_as_text(values, pa.field("", values.type), decimal)
