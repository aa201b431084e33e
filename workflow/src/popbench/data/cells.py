"""A table's column, made ready for matching against a schema's labels."""

from collections.abc import Iterable, Sequence

import pandas as pd

from popbench.data.labels import Matcher, meaning
from popbench.errors import suggestion
from popbench.io.pins import notes_of


def cells_for(table: pd.DataFrame, column: str, labels: Iterable[str]) -> pd.Categorical:
    """A Stata, SPSS or SAS column holds codes, but a config may list their value labels instead.

    The config and the file's dictionary tell which it does; the rows have no say.
    """
    cells = table[column].astype("category").array
    variable = notes_of(table).variables.get(column)
    if not (variable and variable.value_labels):
        return cells
    declared = set(map(meaning, labels))
    listed = {c: name for c, name in variable.value_labels.items() if meaning(name) in declared}
    if set(map(meaning, listed.values())) <= set(map(meaning, variable.value_labels)):
        return cells
    codes, texts = pd.factorize(cells.categories.map(lambda code: listed.get(code, code)))
    return pd.Categorical.from_codes(codes[cells.codes], texts)


def spelling_hint(table: pd.DataFrame, text: str, labels: Sequence[str]) -> str:
    """Why a text found no label."""
    if (code := Matcher(labels).code(text)) < 0:
        return suggestion(text, labels)
    advice = notes_of(table).pins.advice("If they mean the same", "ignore_leading_zeros", True)
    return f"The column writes '{labels[code]}' both with and without leading zeros.{advice}"
