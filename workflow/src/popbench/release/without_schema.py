"""A release folder that has no schema.json: its values and regions are read from its rows."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from popbench.data.hierarchy import Hierarchy
from popbench.data.labels import bin_edges, meaning
from popbench.data.population import Population
from popbench.data.schema import Feature, Schema
from popbench.errors import PopbenchError, suggestion
from popbench.queries.conditions import BLANK
from popbench.queries.workload import Workload, make_query
from popbench.release.contents import Contents
from popbench.release.stored import (
    COUNTS,
    RECORDS,
    header_of,
    nodes_in,
    read_figures,
    read_records,
    read_texts,
)

_NEXT_CONDITION = re.compile(r" & (?=(?:(?! & ).)+? = )", re.DOTALL)
_MOST_IN_A_HOUSEHOLD = 10  # on average; larger groups of rows are taken for regions

Texts = dict[str, pd.Categorical]


class _Counts(Contents):
    def __init__(self, workload: Workload, answers: np.ndarray) -> None:
        super().__init__(workload)
        self._answers = answers

    @property
    def answers(self) -> np.ndarray:
        return self._answers


def inferred_contents(folder: Path, files: Collection[str], regions: Sequence[str]) -> Contents:
    """`regions` names the region columns, where only synthetic.csv is there to guess them from."""
    people: Texts = {}
    if RECORDS in files:
        people = read_texts(folder / RECORDS, header_of(folder / RECORDS))
    if COUNTS in files:
        _, *regions, query, count = header_of(folder / COUNTS)
        rows = read_texts(folder / COUNTS, [*regions, query])
        asked = _conditions(rows[query].categories)
    elif people:
        for name in regions:
            if name not in people:
                hint = suggestion(name, people)
                raise PopbenchError(f"{folder / RECORDS} has no column '{name}'. {hint}")
        regions, rows, asked = regions or _region_columns(people), people, []
    else:
        raise PopbenchError(f"{folder} has neither {RECORDS} nor {COUNTS}. Get a fresh copy.")

    others = [name for name in people if name not in regions]
    values: dict[str, set[str]] = {name: set(people[name].categories) for name in others}
    if len(others) > 1 and _is_household(people[others[0]]):
        del values[others[0]]
    for conditions in asked:
        for name, labels in conditions.items():
            if name in values or not people:
                values.setdefault(name, set()).update(() if people and _joined(labels) else labels)
    paths = pd.DataFrame({name: rows[name] for name in regions}).drop_duplicates().to_numpy()
    schema = Schema(
        tuple(Feature(name, tuple(sorted(labels, key=_order))) for name, labels in values.items()),
        Hierarchy.from_leaves(regions, (tuple(path) for path in paths if all(path))),
    )
    if not schema.hierarchy.leaves:
        raise PopbenchError(f"{folder / RECORDS} has no rows, so no table can be made from it.")
    if people:
        records: Population = read_records(folder / RECORDS, schema)
        return Contents(Workload(schema, ()), records)

    figures = read_figures(folder / COUNTS, count, len(asked) * schema.hierarchy.n_nodes)
    answers = np.zeros((len(asked), schema.hierarchy.n_nodes), dtype=figures.dtype)
    answers[rows[query].codes, nodes_in(rows, schema, len(figures), folder / COUNTS)] = figures
    index = {feature.name: position for position, feature in enumerate(schema.features)}
    code = {(f.name, label): c for f in schema.features for c, label in enumerate(f.labels)}
    queries = tuple(
        make_query({index[n]: [code[n, x] for x in labels] for n, labels in conditions.items()})
        for conditions in asked
    )
    return _Counts(Workload(schema, queries), answers)


def _conditions(texts: Iterable[str]) -> list[dict[str, list[str]]]:
    """The inverse of `Workload.describe`.

    The "or" in a value such as "Black or African American" stays, unless a part of that text
    turns up in another condition on the same feature.
    """
    queries = [
        dict(part.partition(" = ")[::2] for part in _NEXT_CONDITION.split(text) if " = " in part)
        for text in texts
    ]
    distinct = {condition for query in queries for condition in query.items()}
    uses = Counter((name, part) for name, text in distinct for part in set(text.split(" or ")))

    def labels(name: str, text: str) -> list[str]:
        parts = text.split(" or ")
        apart = any(uses[name, part] > 1 for part in parts)
        return ["" if part == BLANK else part for part in (parts if apart else [text])]

    return [{name: labels(name, text) for name, text in query.items()} for query in queries]


def _joined(labels: list[str]) -> bool:
    """Whether this may be several values, which must not become a row beside the records' own."""
    return len(labels) > 1 or " or " in labels[0]


def _region_columns(people: Texts) -> list[str]:
    """Records are grouped by region and otherwise shuffled, and the regions' columns come first."""
    names, regions = list(people), 0
    group, groups = np.zeros(len(people[names[0]]), dtype=np.int64), 1
    for position, name in enumerate(names[:-1], start=1):
        cells = people[name]
        group, keys = pd.factorize(group * len(cells.categories) + cells.codes)
        if (np.diff(group) < 0).any() or "" in cells.categories or _is_household(cells):
            break
        # A column that splits nothing is a region only if a later one is.
        regions, groups = position if len(keys) > groups else regions, len(keys)
    return names[:regions]


def _is_household(cells: pd.Categorical) -> bool:
    """Households are numbered 1, 2, 3 down the file."""
    group, firsts = pd.factorize(cells)
    numbered = list(firsts) == [str(number + 1) for number in range(len(firsts))]
    small = len(cells) <= _MOST_IN_A_HOUSEHOLD * len(firsts)
    return numbered and small and bool((np.diff(group) >= 0).all())


def _order(label: str) -> tuple[int, float, str]:
    """Bins, then numbers, then words, then blank."""
    if edges := bin_edges(label):
        return 0, edges[0], label
    if not isinstance(number := meaning(label), str):
        return 1, float(str(number)), label
    return 2, 0 if label else math.inf, label
