"""Bias, error and coverage by the size of the true count.

Most counts of a small region are 0, so a mean over all of them rewards a release that erases the
others. Classes of the released count cannot show that, since an erased count changes its class.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import astuple, dataclass

import numpy as np

from popbench.common.result_tables import TRUE_SIZES
from popbench.metrics.comparison import Bounds, Comparison, Row

_CLASS_OF = (np.digitize(np.arange(TRUE_SIZES[-1] + 1), TRUE_SIZES) - 1).astype(np.int8)


@dataclass(frozen=True)
class ErrorSums:
    """Sums over some counts, where an error is released − true. Two of these can be added."""

    counts: int = 0
    true: int = 0
    error: int = 0
    absolute: int = 0
    squared: float = 0.0
    with_interval: int = 0
    covered: int = 0

    @classmethod
    def of(
        cls, true: np.ndarray, released: np.ndarray, bounds: Bounds | None = None
    ) -> "ErrorSums":
        """All arrays have one shape. `bounds` are the lower and upper ends of the intervals."""
        errors = released.astype(np.int64) - true
        held = (bounds[0] <= true) & (true <= bounds[1]) if bounds else np.zeros(0, bool)
        sums = (int(each.sum()) for each in (true, errors, np.abs(errors)))
        squared = float(np.square(errors, dtype=float).sum())
        return cls(
            true.size, next(sums), next(sums), next(sums), squared, held.size, int(held.sum())
        )

    def __add__(self, other: "ErrorSums") -> "ErrorSums":
        return ErrorSums(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def scores(self) -> dict[str, float | None]:
        """In people, but for `coverage`, which is a share. None where there is nothing to score."""
        n = self.counts
        return {
            "bias": self.error / n if n else None,
            "mean_abs_error": self.absolute / n if n else None,
            "rms_error": math.sqrt(self.squared / n) if n else None,
            "coverage": self.covered / self.with_interval if self.with_interval else None,
        }


def by_true_size(
    true: np.ndarray, released: np.ndarray, bounds: Bounds | None = None
) -> dict[int, ErrorSums]:
    """For each class that has any counts, by its smallest true count. Arrays have one shape."""
    classes = _CLASS_OF[np.minimum(true, TRUE_SIZES[-1])]
    return {
        size_from: ErrorSums.of(true[chosen], released[chosen], part_of(bounds, chosen))
        for index, size_from in enumerate(TRUE_SIZES)
        if (chosen := classes == index).any()
    }


def part_of(bounds: Bounds | None, index: object) -> Bounds | None:
    return bounds and (bounds[0][index], bounds[1][index])  # type: ignore[call-overload]


def rows(comparison: Comparison) -> Iterator[Row]:
    hierarchy = comparison.truth.known.schema.hierarchy
    sums: dict[tuple[int, int], ErrorSums] = defaultdict(ErrorSums)
    for sheet, true, released in comparison.sheets():
        for depth in range(sheet.depth + 1):
            level = np.s_[:, hierarchy.level(depth)]
            bounds = part_of(comparison.bounds(sheet), level)
            for size_from, found in by_true_size(true[level], released[level], bounds).items():
                sums[depth, size_from] += found
    for (depth, size_from), found in sorted(sums.items()):
        yield {"level": str(depth), "size_from": size_from, "counts": found.counts} | found.scores()
