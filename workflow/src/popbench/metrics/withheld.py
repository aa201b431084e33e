"""How much a release withholds, beside the error of what it prints."""

from collections.abc import Iterator

import numpy as np

from popbench.metrics.comparison import Comparison, Row


def rows(comparison: Comparison) -> Iterator[Row]:
    if comparison.withholds:
        sums = sums_by_level(comparison)
        for level, found in [("all", sums.sum(axis=0)), *enumerate(sums)]:
            if found[0]:
                yield {"level": str(level), **scores(found)}


def sums_by_level(comparison: Comparison) -> np.ndarray:
    """(levels, 6): counts, people in cells and absolute error, each in all and where withheld."""
    truth, hierarchy = comparison.truth, comparison.truth.known.schema.hierarchy
    sums = np.zeros((hierarchy.n_levels, 6))
    for sheet, true, released in comparison.sheets():
        gaps = np.isnan(comparison.printed[truth.published.rows_of(sheet.rows.queries)])
        # A total would count its people a second time.
        cells = set(sheet.table.cells if sheet.table else sheet.rows.queries)
        people = true * np.array([query in cells for query in sheet.rows.queries])[:, None]
        for depth in range(sheet.depth + 1):
            level = np.s_[:, hierarchy.level(depth)]
            parts = np.ones(true[level].shape), people[level], abs(released - true)[level]
            sums[depth] += [each.sum(where=w) for each in parts for w in (True, gaps[level])]
    return sums


def scores(sums: np.ndarray) -> Row:
    counts, gaps, people, hidden, error, guessed = sums.tolist()
    return {
        "counts_withheld": gaps / counts,
        "people_withheld": hidden / people if people else 0.0,
        "error_of_rest": (error - guessed) / (counts - gaps) if gaps < counts else None,
        "mean_abs_error": error / counts,
    }
