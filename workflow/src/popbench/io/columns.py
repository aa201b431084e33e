"""What all readers share: finding columns, and tidying their text."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from popbench.errors import PopbenchError, suggestion
from popbench.io.names import PADDING, clean, fold
from popbench.io.pins import Pins
from popbench.io.spreadsheet import unguarded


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
