"""How often a margin of error holds the true count."""

from collections.abc import Iterator

import numpy as np

from popbench.metrics.comparison import Comparison, Row

# Classes go by the released count, which is all that a reader of the table can see.
SIZE_CLASSES = (0, 1, 10, 100, 1_000, 10_000)


def rows(comparison: Comparison) -> Iterator[Row]:
    hierarchy = comparison.truth.known.schema.hierarchy
    shape = (hierarchy.n_levels, len(SIZE_CLASSES))
    sums = np.zeros((4, shape[0] * shape[1]))
    for sheet, true, released in comparison.sheets():
        if (bounds := comparison.bounds(sheet)) is None:
            continue
        low, high = bounds
        size = np.searchsorted(SIZE_CLASSES[1:], released, side="right")
        group = (hierarchy.depths[: sheet.n_nodes] * shape[1] + size).ravel()
        parts = [(low <= true) & (true <= high), (high - low) / 2, np.abs(released - true)]
        for total, weights in zip(sums, [None, *map(np.ravel, parts)], strict=True):
            total += np.bincount(group, weights, minlength=len(total))
    for (depth, size_class), found in zip(np.ndindex(shape), sums.T.tolist(), strict=True):
        counts, covered, half_width, error = found
        if counts:
            yield {
                "level": str(depth),
                "at_least": SIZE_CLASSES[size_class],
                "counts": int(counts),
                "covered": int(covered),
                "mean_half_width": half_width / counts,
                "mean_abs_error": error / counts,
            }
