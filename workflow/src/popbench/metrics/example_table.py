"""One table for a few regions, with the true counts beside the released ones."""

from collections.abc import Iterator

import numpy as np

from popbench.metrics.comparison import Comparison, Row, Sheet, Truth, query_title

_MOST_ROWS = 60
_MOST_LOOSE_QUERIES = 12


def rows(comparison: Comparison) -> Iterator[Row]:
    if comparison.seed != 0 or "in" not in comparison.answers:
        return
    truth = comparison.truth
    sheet = max(truth.sheets, key=_fitness)
    true, released = sheet.published(truth.counts["in"]), comparison.released(sheet)
    counts = {"truth": true, "answer": released}
    counts.update(zip(["low", "high"], comparison.bounds(sheet) or (), strict=False))
    labels = _labels(truth, sheet)
    for node in _regions(truth, sheet.depth):
        yield {
            "table": sheet.name,
            "level": str(truth.known.schema.hierarchy.depths[node]),
            "region": truth.region_name(node),
            "population": int(truth.sizes[node]),
            "row": [label[0] for label in labels],
            "column": [", ".join(label[1:]) for label in labels],
            **{name: values[: len(labels), node].tolist() for name, values in counts.items()},
        }


def _fitness(sheet: Sheet) -> tuple[float, ...]:
    """A two-way table that fits on a page, reaches small regions and matters most."""
    if sheet.table is None:
        return (False,)
    too_long = max(len(sheet.rows) - _MOST_ROWS, 0)
    return (True, -too_long, -abs(len(sheet.table.axes) - 2), sheet.depth, sheet.table.priority)


def _labels(truth: Truth, sheet: Sheet) -> list[tuple[str, ...]]:
    if sheet.table is None:
        return [(query_title(truth.known, q),) for q in sheet.rows.queries[:_MOST_LOOSE_QUERIES]]
    return [label or ("Total",) for label in sheet.table.row_labels[:_MOST_ROWS]]


def _regions(truth: Truth, depth: int) -> list[int]:
    """The root, then the largest, the middle and the smallest region where anyone lives."""
    level = truth.known.schema.hierarchy.level(depth)
    nodes = level.start + np.argsort(-truth.sizes[level], kind="stable")
    nodes = nodes[: max(np.count_nonzero(truth.sizes[level]), 1)]
    return list(dict.fromkeys([0, *nodes[[0, len(nodes) // 2, -1]].tolist()]))
