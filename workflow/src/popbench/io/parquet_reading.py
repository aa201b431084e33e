"""Read the chosen columns of a Parquet file as the text that a CSV export would hold."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from popbench import limits
from popbench.errors import PopbenchError
from popbench.io.columns import categorical, choose_columns
from popbench.io.text import clean, open_input


def read_parquet(
    path: str | Path, wanted: Sequence[str] | None, optional: Sequence[str]
) -> pd.DataFrame:
    try:
        with open_input(path) as handle:
            file = pq.ParquetFile(handle, pre_buffer=False)
            rows = file.metadata.num_rows
            limits.check(f"Rows in {path}", rows, limits.ROWS, "Use a part of it.")
            fields = [f for f in file.schema_arrow if not f.name.startswith("__index_level_")]
            if wanted is None:
                fields = [field for field in fields if not pa.types.is_nested(field.type)]
            chosen = choose_columns([clean(f.name) for f in fields], wanted, optional, path)
            columns = {}
            for name, position in chosen.items():
                field = fields[position]
                if pa.types.is_nested(field.type):
                    raise PopbenchError(
                        f"{path}: column '{name}' holds lists or records. Give it one value a row."
                    )
                columns[name] = _as_text(file.read([field.name], use_threads=False).column(0))
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise
        raise PopbenchError(
            f"{path} is a damaged or cut-off Parquet file ({str(error).strip()}). "
            "Copy or export it again."
        ) from None
    return pd.DataFrame(columns, index=pd.RangeIndex(1, rows + 1, name="row"))


def _as_text(column: pa.ChunkedArray) -> pd.Categorical:
    values = column.combine_chunks()
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if isinstance(values, pa.ExtensionArray):
        values = pa.array([None if v is None else str(v) for v in values.to_pylist()], pa.string())
    encoded = pc.dictionary_encode(values, null_encoding="encode")
    distinct = encoded.dictionary
    if pa.types.is_floating(distinct.type):
        # Whole numbers are often codes, stored as floats only because some are blank.
        numbers = distinct.to_numpy(zero_copy_only=False)
        texts = pa.array(["" if n != n else str(n + 0).removesuffix(".0") for n in numbers], "str")
    else:
        texts = distinct.cast(pa.large_string()).fill_null("")
        if pa.types.is_timestamp(distinct.type):
            texts = pc.replace_substring_regex(texts, r"( 00:00:00)?(\.0+)?$", "")
    return categorical(texts, encoded.indices.fill_null(0).to_numpy())
