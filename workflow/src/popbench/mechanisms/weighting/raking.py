"""Rake synthetic records' weights to noisy weighted totals, as surveys rake to known ones.

A mechanism that never sees the workload does not learn that the band matters to every count. MST
ties it to one or two columns, and the other columns would come out as if unweighted.
"""

import numpy as np

from popbench.data.population import Population
from popbench.mechanisms.weighting.means import measure
from popbench.privacy.ledger import Ledger

_SWEEPS = 10
_LIKELY_CHANGE = 0.2  # totals whose noise exceeds this share of them are mostly left alone


def raked_weights(
    made: Population, real: Population, means: np.ndarray, ledger: Ledger, cost: float
) -> np.ndarray:
    """Both populations have the band as their last feature. A person is in one cell of a table."""
    schema, weights = real.schema, means[made.codes[-1]]
    band = schema.region_column - 1
    columns = [*range(band), schema.region_column]
    targets = []
    for column in columns:
        purpose = f"column {column} by band of weight"
        noisy = measure(ledger, real.marginal([column, band]), cost / len(columns), purpose)
        found = np.bincount(made.column(column), weights, schema.column_sizes[column])
        room = (_LIKELY_CHANGE * found) ** 2
        trust = room / (room + noisy.sigma**2 * (means @ means) + 1e-12)
        target = found + trust * (np.maximum(noisy.counts @ means, 0) - found)
        targets.append(target * weights.sum() / max(target.sum(), 1e-12))
    for _ in range(_SWEEPS):
        for column, target in zip(columns, targets, strict=True):
            codes = made.column(column)
            weights = (
                weights * (target / np.bincount(codes, weights, len(target)).clip(1e-12))[codes]
            )
    return weights
