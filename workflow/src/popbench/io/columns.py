"""What all readers share: finding columns, and making their cells tidy text.

A typed value's text depends on that value alone.
"""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from popbench.errors import PopbenchError, suggestion
from popbench.io.pins import Pins
from popbench.io.spreadsheet import unguarded
from popbench.io.text import PADDING, clean, fold


def choose_columns(
    names: Sequence[str], wanted: Sequence[str] | None, optional: Sequence[str], path: str | Path
) -> dict[str, int]:
    """Each chosen column's position, under the caller's spelling."""
    chosen: dict[str, int] = {}
    if wanted is None:
        for position, name in enumerate(names):
            if not name or name in chosen:
                name = f"{name} (column {position + 1})".strip()
            chosen[name] = position
        return chosen
    folded = [fold(name) for name in names]
    for name in [*wanted, *optional]:
        key = fold(name)
        alike = [position for position, other in enumerate(folded) if other == key]
        found = [position for position in alike if names[position] == clean(name)] or alike
        if len(found) > 1:
            raise PopbenchError(
                f"{path}: columns {found[0] + 1} and {found[1] + 1} are both called '{name}'. "
                "Rename or delete one."
            )
        if found:
            chosen[name] = found[0]
        elif name in wanted:
            hint = suggestion(name, [other[:60] for other in names if other])
            raise PopbenchError(f"{path} has no column '{name}'. {hint}")
    return chosen


def check_pinned_columns(names: Sequence[str], pins: Pins, path: str | Path) -> None:
    """A misspelled column would otherwise follow the default without a word."""
    known = {fold(name) for name in choose_columns(names, None, (), path)}
    for name in pins.decimal if isinstance(pins.decimal, Mapping) else ():
        if fold(name) not in known:
            hint = suggestion(name, [other[:60] for other in names if other])
            raise PopbenchError(f"{path} has no column '{name}', which `decimal` names. {hint}")


def holds_lists(path: str | Path, column: str) -> PopbenchError:
    return PopbenchError(
        f"{path}: column '{column}' holds lists or records. Give it one value a row."
    )


def categorical(texts: pa.Array, codes: np.ndarray, *, guarded: bool = False) -> pd.Categorical:
    """`texts[codes]`, tidied. The work is done once for each distinct text."""
    tidy = pc.utf8_trim(texts, PADDING)
    unusual = pc.invert(pc.string_is_ascii(tidy))
    if guarded:
        unusual = pc.or_(unusual, pc.or_(pc.starts_with(tidy, "'"), pc.starts_with(tidy, "=")))
    if pc.any(unusual).as_py():
        fixed = [clean(text) for text in tidy.filter(unusual).to_pylist()]
        fixed = [unguarded(text) for text in fixed] if guarded else fixed
        tidy = pc.replace_with_mask(tidy, unusual, pa.array(fixed, tidy.type))
    distinct = pc.dictionary_encode(tidy)
    if len(distinct.dictionary) < len(tidy):
        codes = distinct.indices.to_numpy()[codes]
    categories = pd.Index(pd.array(distinct.dictionary, dtype="str"))
    return pd.Categorical.from_codes(codes, categories, validate=False)


@lru_cache(maxsize=1 << 16, typed=True)
def cell_text(value: Any, decimal: str | None = None) -> str:
    """Fractions take the `decimal` mark that is pinned for the text around them."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        # By way of its shortest spelling, or a 4-byte 0.7 would fall below a bin's edge at 0.7.
        number = float(str(value)) + 0.0
        # Whole numbers are often codes, stored as floats only because some are blank.
        text = "" if math.isnan(number) else repr(number).removesuffix(".0")
        return text.replace(".", decimal or ".")
    if isinstance(value, Decimal) and value.is_finite():
        text = f"{value:f}" if value else "0"
        return (text.rstrip("0").rstrip(".") if "." in text else text).replace(".", decimal or ".")
    if pd.isna(value):
        return ""
    if isinstance(value, datetime):
        if value.tzinfo:
            return str(value.astimezone(UTC)).replace("+00:00", "Z")
        return str(value).removesuffix(" 00:00:00")
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def values_as_text(values: Iterable[Any], decimal: str | None) -> pd.Categorical:
    texts = pa.array([cell_text(value, decimal) for value in values], pa.large_string())
    encoded = texts.dictionary_encode()
    return categorical(encoded.dictionary, encoded.indices.to_numpy())


def arrow_as_text(values: pa.Array, field: pa.Field, decimal: str | None) -> pd.Categorical:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    frequency = _period_frequency(field)
    if isinstance(values, pa.ExtensionArray):
        if not frequency:
            return values_as_text(values.to_pylist(), decimal)
        values = values.storage
    if pa.types.is_decimal(values.type):
        values = values.cast(pa.decimal256(values.type.precision, values.type.scale))
    encoded = pc.dictionary_encode(values, null_encoding="encode")
    distinct = encoded.dictionary
    if frequency:
        ordinals = distinct.to_pylist()
        texts = ["" if n is None else str(pd.Period(ordinal=n, freq=frequency)) for n in ordinals]
    elif pa.types.is_floating(distinct.type):
        texts = [cell_text(number, decimal) for number in distinct.to_numpy(zero_copy_only=False)]
    elif pa.types.is_decimal(distinct.type):
        texts = [cell_text(number, decimal) for number in distinct.to_pylist()]
    else:
        texts = distinct.cast(pa.large_string()).fill_null("")
        if pa.types.is_timestamp(distinct.type) or pa.types.is_time(distinct.type):
            texts = pc.replace_substring_regex(texts, r"( 00:00:00)?(\.0+)?$", "")
    return categorical(pa.array(texts, pa.large_string()), encoded.indices.fill_null(0).to_numpy())


def _period_frequency(field: pa.Field) -> str | None:
    """pandas stores months as counts from 1970. Arrow knows the type only once pandas used it."""
    if getattr(field.type, "extension_name", None) == "pandas.period":
        return field.type.freq
    if (field.metadata or {}).get(b"ARROW:extension:name") == b"pandas.period":
        return json.loads(field.metadata[b"ARROW:extension:metadata"])["freq"]
    return None
