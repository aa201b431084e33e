"""The distribution of absolute errors on known queries."""

from collections.abc import Iterator

from popbench.metrics.comparison import Comparison, Row
from popbench.metrics.errors import ERROR_EDGES, histogram


def rows(comparison: Comparison) -> Iterator[Row]:
    if "in" in comparison.errors:
        for row in histogram(comparison.errors["in"], ERROR_EDGES):
            yield {"k": comparison.truth.known.k, **row}
