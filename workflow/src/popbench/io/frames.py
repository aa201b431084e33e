"""Read a pandas DataFrame as the text that its Parquet file would give."""

from collections.abc import Sequence

import pandas as pd
import pyarrow as pa

from popbench import limits
from popbench.errors import PopbenchError
from popbench.io.columns import choose_columns, holds_lists
from popbench.io.names import clean
from popbench.io.pins import Pins
from popbench.io.reading_notes import ReadingNotes
from popbench.io.typed_cells import arrow_as_text, values_as_text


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
