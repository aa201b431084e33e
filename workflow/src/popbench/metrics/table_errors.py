"""The error of each table at each level at which it is published."""

from collections.abc import Iterator

from popbench.metrics.comparison import Comparison, Row
from popbench.metrics.tallies import scores, tallies


def rows(comparison: Comparison) -> Iterator[Row]:
    hierarchy = comparison.truth.known.schema.hierarchy
    for sheet, by_node in tallies(comparison).items():
        for depth in range(sheet.depth + 1):
            sums = by_node[:, hierarchy.level(depth)].sum(axis=1)
            yield {"table": sheet.name, "level": str(depth), **scores(sums)}
