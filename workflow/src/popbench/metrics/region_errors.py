"""The error of each region's published counts, beside the region's true size."""

from collections.abc import Iterator

import numpy as np

from popbench.metrics.comparison import Comparison, Row
from popbench.metrics.table_errors import ERROR, LARGE, LARGE_WITHIN, TRUE, scores, tallies

MOST_REGIONS = 200  # of one level
WORST_REGIONS = 10


def rows(comparison: Comparison) -> Iterator[Row]:
    truth, by_sheet = comparison.truth, tallies(comparison)
    for depth in range(max((sheet.depth + 1 for sheet in by_sheet), default=0)):
        level = truth.known.schema.hierarchy.level(depth)
        sums = np.sum([t[:, level] for sheet, t in by_sheet.items() if sheet.depth >= depth], 0)
        sizes = truth.sizes[level]
        for place, stands_for in sorted(_listed(sizes, sums).items()):
            yield {
                "level": str(depth),
                "region": truth.region_name(level.start + place),
                "population": int(sizes[place]),
                "stands_for": stands_for,
                **scores(sums[:, place]),
            }


def _listed(sizes: np.ndarray, sums: np.ndarray) -> dict[int, float]:
    """Regions spread evenly by size, the same in every release, and this release's worst.

    The worst stand for no region, so that they do not tilt an average.
    """
    n = min(len(sizes), MOST_REGIONS)
    ranks = np.linspace(0, len(sizes) - 1, n).round().astype(int)
    spread = np.argsort(sizes, kind="stable")[ranks]
    missed = (sums[LARGE] - sums[LARGE_WITHIN]) / np.maximum(sums[LARGE], 1)
    worst = np.lexsort((-sums[ERROR] / np.maximum(sums[TRUE], 1), -missed))[:WORST_REGIONS]
    return dict.fromkeys(worst.tolist(), 0.0) | dict.fromkeys(spread.tolist(), len(sizes) / n)
