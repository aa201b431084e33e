"""The number of people, from noisy tables alone."""

from collections.abc import Iterable

import numpy as np

from popbench import limits
from popbench.privacy.ledger import Measurement


def noisy_total(tables: Iterable[Measurement]) -> float:
    """The least-variance mean of the tables' sums, kept between 1 and the limit on rows."""
    sums, precisions = zip(
        *((table.counts.sum(), 1 / (table.sigma**2 * table.counts.size)) for table in tables),
        strict=True,
    )
    return float(np.clip(np.average(sums, weights=precisions), 1, limits.ROWS))
