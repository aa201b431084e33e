"""The error of each table in each declared geography, whose counts are sums of the leaves'."""

from collections.abc import Iterator

import numpy as np

from popbench.data.schema import Geography
from popbench.metrics.comparison import Comparison, Row
from popbench.metrics.table_errors import scores, tally


def rows(comparison: Comparison) -> Iterator[Row]:
    schema = comparison.truth.known.schema
    for sheet, true, released in comparison.sheets() if schema.areas else ():
        for geography in schema.areas if sheet.n_nodes == schema.hierarchy.n_nodes else ():
            sums = tally(in_areas(geography, true), in_areas(geography, released), comparison.truth)
            yield {"table": sheet.name, "geography": geography.column, **scores(sums.sum(axis=1))}


def in_areas(geography: Geography, counts: np.ndarray) -> np.ndarray:
    """(rows, areas) from (rows, nodes)."""
    return counts[:, -len(geography.of_leaf) :] @ geography.members.T
