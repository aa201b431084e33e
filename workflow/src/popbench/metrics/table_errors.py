"""The error of each table at each level at which it is published.

Counts are tallied against the target node by node, so that region_errors can add them up too.
"""

from collections.abc import Iterator

import numpy as np

from popbench.metrics.comparison import Comparison, Row, Sheet, Truth

COUNTS, TRUE, ERROR, LARGE, LARGE_ERROR, LARGE_WITHIN = range(6)


def rows(comparison: Comparison) -> Iterator[Row]:
    hierarchy = comparison.truth.known.schema.hierarchy
    for sheet, by_node in tallies(comparison).items():
        for depth in range(sheet.depth + 1):
            sums = by_node[:, hierarchy.level(depth)].sum(axis=1)
            yield {"table": sheet.name, "level": str(depth), **scores(sums)}


def tallies(comparison: Comparison) -> dict[Sheet, np.ndarray]:
    """For each sheet, the six sums above over (6, published nodes)."""
    if "tallies" not in comparison.cache:
        comparison.cache["tallies"] = {
            sheet: tally(true, released, comparison.truth)
            for sheet, true, released in comparison.sheets()
        }
    return comparison.cache["tallies"]


def tally(true: np.ndarray, released: np.ndarray, target: Truth) -> np.ndarray:
    """(6, regions) from (rows, regions)."""
    errors, large = np.abs(released - true), true >= target.min_count
    # A quotient, since 0.29 * 100 falls just short of 29.
    within = errors / np.maximum(true, 1) <= target.within
    parts = [true, errors, large, errors * large, within & large]
    return np.array([[len(true)] * true.shape[1], *(p.sum(axis=0) for p in parts)])


def scores(sums: np.ndarray) -> Row:
    counts, true, error, large, large_error, large_within = sums.tolist()
    return {
        "counts": counts,
        "mean_count": true / counts,
        "mean_abs_error": error / counts,
        "large_counts": large,
        "large_mean_abs_error": large_error / large if large else None,
        "large_within": large_within,
    }
