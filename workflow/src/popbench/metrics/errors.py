"""Errors of counts: their means, their breakdowns and their histograms."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from popbench.data.hierarchy import Hierarchy

Row = dict[str, Any]

# Inclusive upper edges: every integer at first, then steps of 12%. CDFs are exact at the edges.
ERROR_EDGES = np.unique(np.concatenate([np.arange(20), np.rint(20 * 1.12 ** np.arange(290))]))
DIFFERENCE_EDGES = np.concatenate([-ERROR_EDGES[:0:-1], ERROR_EDGES])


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


def by_group(errors: np.ndarray, truth: np.ndarray, leaf_sizes: np.ndarray) -> Iterator[Row]:
    """Queries that no one satisfies against the rest, and leaves by quarter of population."""
    empty = truth[:, 0] == 0
    groups = {"zero_total": (empty, slice(None)), "positive_total": (~empty, slice(None))}
    leaves = errors.shape[1] - len(leaf_sizes) + np.argsort(leaf_sizes, kind="stable")
    for quarter, nodes in enumerate(np.array_split(leaves, 4), start=1):
        groups[f"size_q{quarter}"] = (slice(None), nodes)  # type: ignore[assignment]
    for group, cells in groups.items():
        if (chosen := errors[cells]).size:
            size = {"answers": chosen.size, "mean_count": float(truth[cells].mean())}
            yield {"group": group, **summary(chosen), **size}


def histogram(values: np.ndarray, edges: np.ndarray) -> Iterator[Row]:
    """The non-empty bins; each holds the values above the edge before its own."""
    at_most = np.searchsorted(np.sort(values, axis=None), edges, side="right")
    counts = np.diff(at_most, prepend=0)
    for index in np.flatnonzero(counts):
        yield {"at_most": int(edges[index]), "count": int(counts[index])}
