"""A release's records and counts as rows, in the user's own column names and labels."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from popbench.data.hierarchy import Hierarchy
from popbench.data.households import meets
from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.io.text import fold
from popbench.progress import with_progress
from popbench.queries.conditions import BLANK
from popbench.queries.tables import TOTAL, Table
from popbench.queries.workload import Workload
from popbench.release.contents import Figures, Interval, TableCounts

_ROWS_IN_A_PART = 1_000_000

Labels = Mapping[str, pd.Categorical]


def records_frame(records: Population, rng: np.random.Generator) -> pd.DataFrame:
    """Rows are shuffled and households renumbered, so that neither carries anything over."""
    schema = records.schema
    order = rng.permutation(len(records))
    if schema.households:  # heads first, which is all that tells a head who has only a hidden mark
        is_head = meets(schema, records.codes, schema.households.head)
        order = order[np.argsort(~is_head[order], kind="stable")]
    if records.household is not None:
        numbers, distinct = pd.factorize(records.household)
        order = order[np.argsort(rng.permutation(len(distinct))[numbers[order]], kind="stable")]
    people = records.take(order[np.argsort(records.region[order], kind="stable")])
    nodes = people.region + (schema.hierarchy.n_nodes - schema.hierarchy.n_leaves)
    regions = region_columns(schema.hierarchy, as_read=True)
    columns = {name: codes[nodes] for name, codes in regions.items()}
    if people.household is not None:
        # The first column of its own names a household, so any others hold 1.
        own = [name for name in schema.household_columns if name not in regions]
        columns |= dict.fromkeys(own, np.ones(len(people), dtype=np.int64))
        columns |= dict.fromkeys(own[:1], pd.factorize(people.household)[0] + 1)
    for feature, codes in zip(schema.features, people.codes, strict=True):
        if not feature.hidden or people.household is None:
            columns[feature.name] = _in_order(feature.labels)[codes]
    if schema.weight and people.weight is not None:
        whole = people.weight.astype(np.int64)
        columns[schema.weight.column] = whole if (whole == people.weight).all() else people.weight
    return pd.DataFrame(columns)


def counted_records_frame(records: Population) -> pd.DataFrame:
    """For rows with a `count`, which are in order of region and so carry nothing over."""
    schema, regions = records.schema, records.schema.hierarchy
    nodes = records.region + (regions.n_nodes - regions.n_leaves)
    columns = {name: codes[nodes] for name, codes in region_columns(regions, as_read=True).items()}
    for feature, codes in zip(schema.features, records.codes, strict=True):
        columns[feature.name] = _in_order(feature.labels)[codes]
    return pd.DataFrame(columns | {own_name("count", columns): records.count})


def entries_frame(
    schema: Schema,
    table: Table,
    rows: np.ndarray,
    nodes: np.ndarray,
    numbers: Mapping[str, np.ndarray],
) -> pd.DataFrame:
    """Some of the rows of `table_parts`."""
    hierarchy, labels = schema.hierarchy, row_labels(schema, table)
    theirs = [*hierarchy.columns, *labels]
    columns = {own_name("level", theirs): hierarchy.depths[nodes]}
    columns |= {name: codes[nodes] for name, codes in region_columns(hierarchy).items()}
    columns |= {name: texts[rows] for name, texts in labels.items()}
    columns |= {own_name(name, theirs): values for name, values in numbers.items()}
    return pd.DataFrame(columns, copy=False)


def table_parts(counts: TableCounts | Figures) -> Iterator[pd.DataFrame]:
    """One row for each region and each cell or total, in runs of regions."""
    schema, table = counts.schema, counts.table.shown
    labels = row_labels(schema, table)
    runs = _runs(slice(0, counts.n_nodes), math.prod(counts.table.row_shape))
    for nodes in with_progress(runs, f"Writing the table '{table.name}'"):
        yield _frame(schema.hierarchy, nodes, labels, counts.columns(nodes))


def areas_frame(column: str, names: Sequence[str], figures: Figures) -> pd.DataFrame:
    """One row for each area and each cell or total."""
    labels = row_labels(figures.schema, figures.table.shown)
    n_rows, theirs = math.prod(figures.table.shown.row_shape), [column, *labels]
    columns = {own_name(column, labels): _in_order(names).repeat(n_rows)}
    columns |= {
        name: texts[np.tile(np.arange(n_rows), len(names))] for name, texts in labels.items()
    }
    columns |= {
        own_name(name, theirs): values.T.ravel() for name, values in figures.columns().items()
    }
    return pd.DataFrame(columns)


def row_labels(schema: Schema, table: Table) -> Labels:
    labels = {}
    for position, axis in enumerate(table.axes):
        inner, outer = table.row_shape[position + 1 :], table.row_shape[:position]
        codes = np.repeat(np.arange(table.row_shape[position]), math.prod(inner))
        texts = _in_order(axis.labels + (TOTAL,) * table.margins)
        labels[schema.features[axis.feature].name] = texts[np.tile(codes, math.prod(outer))]
    return labels


def count_parts(
    workload: Workload, answers: np.ndarray, interval: Interval | None
) -> Iterator[pd.DataFrame]:
    """One row for each region and each query that is published at its level."""
    hierarchy = workload.schema.hierarchy
    queries = pd.Categorical([workload.describe(index) for index in range(len(workload))])
    names = pd.Categorical([workload.names.get(query, "") for query in workload.queries])
    numbers = {"count": answers} | ({"low": interval[0], "high": interval[1]} if interval else {})
    runs = [
        (rows, nodes)
        for level, rows in published_queries(workload)
        for nodes in _runs(level, len(rows))
    ]
    query = own_name("query", hierarchy.columns)
    for rows, nodes in with_progress(runs, "Writing counts"):
        columns = {name: values[rows, nodes] for name, values in numbers.items()}
        frame = _frame(hierarchy, nodes, {query: queries[rows]}, columns)
        if workload.names:
            again = np.tile(rows, nodes.stop - nodes.start)
            frame[own_name("name", hierarchy.columns)] = names[again]
        yield frame


def published_queries(workload: Workload) -> list[tuple[slice, np.ndarray]]:
    """The nodes of each level, and the queries that counts.csv gives for them."""
    return [
        (workload.schema.hierarchy.level(depth), np.flatnonzero(workload.depths >= depth))
        for depth in range(workload.depths.max() + 1)
    ]


def own_name(name: str, taken: Iterable[str]) -> str:
    """One of popbench's columns gives way to a user's column of the same name."""
    folded = set(map(fold, taken))
    while fold(name) in folded:
        name += "_"
    return name


def blank_region(hierarchy: Hierarchy) -> str:
    """What is printed for a region without a code, since a blank marks the level above."""
    return own_name(BLANK, {code for level in hierarchy.codes for code in {*level} if "(" in code})


@lru_cache(maxsize=2)
def region_columns(hierarchy: Hierarchy, as_read: bool = False) -> dict[str, pd.Categorical]:
    """Each node's path. Above the finest level, the finer columns are blank.

    Records are all in leaves, so they keep a region without a code `as_read`.
    """
    blank = "" if as_read else blank_region(hierarchy)
    columns = {}
    for depth, column in enumerate(hierarchy.columns, start=1):
        own = hierarchy.codes[depth]
        texts = _in_order(["", *np.where(own == "", blank, own)])
        places = [np.zeros(hierarchy.level(depth).start, dtype=int), np.arange(len(own)) + 1]
        for parents in hierarchy.parent_places[depth + 1 :]:
            places.append(places[-1][parents])
        columns[column] = texts[np.concatenate(places)]
    return columns


def _in_order(texts: Iterable[str]) -> pd.Categorical:
    """So that a pivot keeps the config's order instead of the alphabet's."""
    return pd.Categorical.from_codes(*pd.factorize(pd.Index(list(texts), dtype="str")))


def _runs(nodes: slice, rows: int) -> list[slice]:
    step = max(_ROWS_IN_A_PART // rows, 1)
    return [slice(n, min(n + step, nodes.stop)) for n in range(nodes.start, nodes.stop, step)]


def _frame(
    hierarchy: Hierarchy, nodes: slice, labels: Labels, numbers: Mapping[str, np.ndarray]
) -> pd.DataFrame:
    n_rows, n_nodes = next(iter(numbers.values())).shape
    row = np.tile(np.arange(n_rows), n_nodes)
    theirs = [*hierarchy.columns, *labels]
    columns = {own_name("level", theirs): hierarchy.depths[nodes].repeat(n_rows)}
    for name, codes in region_columns(hierarchy).items():
        # The writer spells out every category, so a run takes only its own regions.
        columns[name] = codes[nodes].remove_unused_categories().repeat(n_rows)
    columns |= {name: texts[row] for name, texts in labels.items()}
    columns |= {own_name(name, theirs): values.T.ravel() for name, values in numbers.items()}
    counts = columns.get(name := own_name("count", theirs))
    if counts is not None and counts.dtype.kind == "f" and not (counts % 1 > 0).any():
        columns[name] = pd.array(counts, dtype="Int64")  # a withheld count is left blank
    return pd.DataFrame(columns, copy=False)
