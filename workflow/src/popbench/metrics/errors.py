"""The paper's errors: over every query and node, and level by level."""

from collections.abc import Iterator

import numpy as np

from popbench.data.hierarchy import Hierarchy
from popbench.metrics.comparison import Comparison, Row

# Inclusive upper edges: every integer at first, then steps of 12%. CDFs are exact at the edges.
ERROR_EDGES = np.unique(np.concatenate([np.arange(20), np.rint(20 * 1.12 ** np.arange(290))]))
DIFFERENCE_EDGES = np.concatenate([-ERROR_EDGES[:0:-1], ERROR_EDGES])


def rows(comparison: Comparison) -> Iterator[Row]:
    known = comparison.truth.known
    for split in comparison.truth.splits:
        for row in by_level(comparison.errors.get(split), known.schema.hierarchy):
            yield {"k": known.k, "split": split, **row}


def summary(errors: np.ndarray) -> Row:
    return {"mean_abs_error": float(errors.mean()), "accuracy": float((errors == 0).mean())}


def by_level(errors: np.ndarray | None, hierarchy: Hierarchy) -> Iterator[Row]:
    """`errors` is (queries, nodes), or None where the release has no answers."""
    levels = {str(depth): hierarchy.level(depth) for depth in range(hierarchy.n_levels)}
    for level, nodes in {"all": slice(None), **levels}.items():
        if errors is None:
            yield {"level": level, "mean_abs_error": None, "accuracy": 0.0}
        else:
            yield {"level": level, **summary(errors[:, nodes])}


def histogram(values: np.ndarray, edges: np.ndarray) -> Iterator[Row]:
    """The non-empty bins; each holds the values above the edge before its own."""
    at_most = np.searchsorted(np.sort(values, axis=None), edges, side="right")
    counts = np.diff(at_most, prepend=0)
    for index in np.flatnonzero(counts):
        yield {"at_most": int(edges[index]), "count": int(counts[index])}
