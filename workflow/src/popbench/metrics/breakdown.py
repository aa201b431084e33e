"""Errors of empty and other queries, and of small and large regions."""

from collections.abc import Iterator

import numpy as np

from popbench.metrics.comparison import Comparison, Row
from popbench.metrics.errors import summary


def rows(comparison: Comparison) -> Iterator[Row]:
    truth = comparison.truth
    leaf_sizes = truth.sizes[-truth.known.schema.hierarchy.n_leaves :]
    for split, errors in comparison.errors.items():
        for row in by_group(errors, truth.counts[split], leaf_sizes):
            yield {"k": truth.known.k, "split": split, **row}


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
