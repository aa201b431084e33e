"""Whether a release keeps the places where a minority lives: its enclaves and its majorities.

A group is one heading of one of a table's features, summed over the table's other features. Its
share of a region is out of that table's total there. Only groups with less than half of the
table's total in the whole population are scored.
"""

from collections.abc import Iterator

import numpy as np

from popbench.metrics.by_true_size import ErrorSums, part_of
from popbench.metrics.comparison import Comparison, Row, Sheet, Truth
from popbench.queries.tables import Table

LEAST_ENCLAVE, ENCLAVE_RATIO = 10, 5
LEAST_REGION = 20


def minorities(counts: np.ndarray) -> np.ndarray:
    """(groups,): which hold less than half of node 0, the root.

    Here and below, `counts` is (groups, nodes), and each person is in exactly one group.
    """
    return 2 * counts[:, 0] < counts[:, 0].sum()


def enclaves(counts: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """(groups, nodes): a minority's counts of 10 or more, whose share of their region is at least
    five times its share of the rest of the parent region. `parents` is (nodes,), −1 for the root.

    Where the rest of the parent is empty, there is no share to compare with, and no enclave.
    """
    above, totals = np.maximum(parents, 0), counts.sum(axis=0).astype(float)
    rest, rest_totals = counts[:, above] - counts, totals[above] - totals
    concentrated = (counts * rest_totals >= ENCLAVE_RATIO * rest * totals) & (rest_totals > 0)
    return concentrated & (counts >= LEAST_ENCLAVE) & minorities(counts)[:, None]


def majorities(counts: np.ndarray) -> np.ndarray:
    """(groups, nodes): where a minority has more than half of a region of 20 or more people."""
    totals = counts.sum(axis=0)
    return (2 * counts > totals) & (totals >= LEAST_REGION) & minorities(counts)[:, None]


def majorities_kept(true: np.ndarray, released: np.ndarray) -> np.ndarray:
    """(groups, nodes): the true majorities that have more than half of the released total too."""
    return majorities(true) & (2 * released > released.sum(axis=0)) & (released > 0)


def rows(comparison: Comparison) -> Iterator[Row]:
    truth, schema = comparison.truth, comparison.truth.known.schema
    for sheet, table, axis in _groupings(truth) if "in" in comparison.answers else ():
        true, released = (
            _margin(table, axis, answers[sheet.cells, : sheet.n_nodes])
            for answers in (truth.counts["in"], comparison.answers["in"])
        )
        is_enclave = enclaves(true, schema.hierarchy.parents[: sheet.n_nodes])
        is_majority, is_kept = majorities(true), majorities_kept(true, released)
        published = _published_rows(table, axis)
        bounds = None if published is None else part_of(comparison.bounds(sheet), published)
        feature = schema.features[table.axes[axis].feature]
        for depth in range(1, sheet.depth + 1):
            level = schema.hierarchy.level(depth)
            for group in np.flatnonzero((is_enclave | is_majority)[:, level].any(axis=1)):
                at = group, level.start + np.flatnonzero(is_enclave[group, level])
                sums = ErrorSums.of(true[at], released[at], part_of(bounds, at))
                yield {
                    "table": sheet.name,
                    "feature": feature.heading or feature.name,
                    "group": table.axes[axis].labels[group],
                    "overall_share": float(true[group, 0] / true[:, 0].sum()),
                    "level": str(depth),
                    "enclaves": sums.counts,
                    "mean_count": sums.true / sums.counts if sums.counts else None,
                    **sums.scores(),
                    "majorities": int(is_majority[group, level].sum()),
                    "majorities_kept": int(is_kept[group, level].sum()),
                }


def _groupings(truth: Truth) -> Iterator[tuple[Sheet, Table, int]]:
    """Each axis of a table. Where tables share one, the deepest gives it, and then the smallest."""
    seen, sizes = set(), truth.known.schema.sizes
    tables = [(sheet, sheet.table) for sheet in truth.sheets if sheet.table]
    for sheet, table in sorted(tables, key=lambda pair: (-pair[0].depth, pair[1].size)):
        counted = {f: frozenset().union(*groups) for f, groups in table.partition.items()}
        universe = frozenset((f, codes) for f, codes in counted.items() if len(codes) < sizes[f])
        for index, axis in enumerate(table.axes):
            if axis in table.shown.axes and (universe, axis.feature, axis.groups) not in seen:
                seen.add((universe, axis.feature, axis.groups))
                yield sheet, table, index


def _margin(table: Table, axis: int, cells: np.ndarray) -> np.ndarray:
    """(groups, nodes) from (cells, nodes)."""
    others = tuple(index for index in range(len(table.axes)) if index != axis)
    return cells.reshape(*table.shape, -1).sum(axis=others)


def _published_rows(table: Table, axis: int) -> np.ndarray | None:
    """The rows that hold an axis's groups, unless the table is published without them."""
    if not table.margins and len(table.axes) > 1:
        return None
    index = tuple(slice(size) if i == axis else -1 for i, size in enumerate(table.shape))
    return np.arange(len(table.rows)).reshape(table.row_shape)[index]
