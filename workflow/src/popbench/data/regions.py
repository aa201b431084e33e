"""Match a column's cells to public labels, and a row's region columns to a leaf."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from popbench.data.hierarchy import PATH_JOINER, Hierarchy
from popbench.data.labels import Matcher, meaning
from popbench.errors import PopbenchError, suggestion
from popbench.io.pins import notes_of
from popbench.io.tables import rows_at_fault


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


def encode_regions(
    table: pd.DataFrame, hierarchy: Hierarchy, path: str | Path, fix: str
) -> np.ndarray:
    """Each row's leaf. A code is looked up among the children of the row's parent."""
    of_row = np.zeros(len(table), dtype=np.int32)
    zeros = notes_of(table).pins.ignore_leading_zeros
    for depth, column in enumerate(hierarchy.columns, start=1):
        codes, labels = pd.factorize(hierarchy.codes[depth])
        labels, starts = pd.Index(labels, dtype="str"), hierarchy.family_starts[depth]
        # A pair (parent, label) as one number; the spare label is for unknown text.
        base = np.int64(len(labels) + 1)
        nodes = pd.Index(hierarchy.parent_places[depth] * base + codes)
        cells = cells_for(table, column, labels)
        texts = cells.categories.astype("str")
        # Known labels come first, so one pass numbers the texts too.
        numbered = np.minimum(pd.factorize(labels.append(texts))[0][len(labels) :], len(labels))
        parents = of_row
        of_row = nodes.get_indexer(parents * base + numbered[cells.codes]).astype(np.int32)
        if (of_row < 0).any():
            children = hierarchy.codes[depth].tolist()
            of_row = _match_loosely(parents, cells.codes, texts.tolist(), children, starts, zeros)
        if (wrong := of_row < 0).any():
            row = wrong.argmax()
            above = hierarchy.path(depth - 1, parents[row])
            under = f" under '{PATH_JOINER.join(above)}'" if above else ""
            siblings = children[starts[parents[row]] : starts[parents[row] + 1]]
            found = repr(cells[row][:60]) if cells[row] else "a blank"
            raise PopbenchError(
                f"{path}: column '{column}' has regions outside the hierarchy in "
                f"{rows_at_fault(table, wrong)}: {found}{under}. "
                f"{spelling_hint(table, cells[row], siblings[:5000])} {fix}"
            )
    return of_row


def _match_loosely(
    parents: np.ndarray,
    text_codes: np.ndarray,
    texts: list[str],
    children: list[str],
    starts: np.ndarray,
    ignore_leading_zeros: bool,
) -> np.ndarray:
    """Each row's node or −1, where the nodes under parent p run from starts[p] to starts[p+1]."""
    of_row, pairs = pd.factorize(parents * np.int64(len(texts)) + text_codes, sort=True)
    nodes = np.empty(len(pairs), dtype=np.int64)
    runs = np.searchsorted(pairs // len(texts), np.arange(len(starts)))
    for parent in np.flatnonzero(np.diff(runs)):
        run = slice(runs[parent], runs[parent + 1])
        matcher = Matcher(children[starts[parent] : starts[parent + 1]])
        found = [texts[i] for i in (pairs[run] % len(texts)).tolist()]
        codes = np.array(matcher.codes(found, ignore_leading_zeros))
        nodes[run] = np.where(codes < 0, -1, starts[parent] + codes)
    return nodes[of_row]
