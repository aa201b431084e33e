"""Measure the weights: the mean of each band, and the totals to which records are raked."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from popbench import limits
from popbench.data.population import Population
from popbench.mechanisms.weighting.bands import band_of
from popbench.privacy.budget import rho_for
from popbench.privacy.ledger import Ledger, Measurement

TOKENS = 2**16
_SWEEPS = 10
_LIKELY_CHANGE = 0.2  # totals whose noise exceeds this share of them are mostly left alone


@dataclass(frozen=True)
class Bands:
    means: np.ndarray
    rows: np.ndarray  # noisy
    rows_sigma: float

    def weights_for(self, made: np.ndarray | None) -> np.ndarray:
        """What a row of each band counts for, where a mechanism `made` so many of them.

        Rounding noise up to zero fills a nearly empty band, which a large mean would magnify.
        """
        if made is None:
            return self.means
        is_inflated = made > self.rows + 2 * self.rows_sigma
        return self.means * np.where(is_inflated, self.rows / np.maximum(made, 1), 1)


def measure(
    ledger: Ledger, counts: np.ndarray, cost: float, purpose: str, sensitivity: float = 1.0
) -> Measurement:
    """With the noise that the mechanism's accounting takes. `sensitivity` bounds L1, and so L2."""
    add_noise = ledger.gaussian if ledger.accounting == "zcdp" else ledger.laplace
    return add_noise(counts, cost, purpose, sensitivity)


def split_tokens(along: np.ndarray, slot: np.ndarray, n_slots: int) -> np.ndarray:
    """(2, slots) tokens at the near and the far end, for people who lie `along` from 0 to 1.

    One person adds `TOKENS` in all, in L1 and at most that in L2, wherever they lie.
    """
    far = np.rint(np.clip(along, 0, 1) * TOKENS)
    return np.array([np.bincount(slot, part, n_slots) for part in (TOKENS - far, far)], np.int64)


def measure_means(population: Population, ledger: Ledger, cost: float) -> Bands:
    """Each person splits tokens between their band's edges, more to the one nearer their weight.

    The upper edge's share of a band's tokens is how far along the band its mean lies.
    """
    weighting = population.schema.weight
    assert weighting is not None and population.weight is not None
    weights = population.weight[population.weight > 0]
    lows, widths = np.array(weighting.bins[:-1]), np.diff(weighting.bins)
    band = band_of(weights, weighting)
    tokens = split_tokens((weights - lows[band]) / widths[band], band, len(lows))
    noisy = measure(ledger, tokens, cost, "mean weight of each band", TOKENS)

    # A band too small to measure falls back on a guess: its middle, or less if it is wide, since
    # weights thin out upward.
    guess = np.append(0.5, np.minimum(lows / widths, 1)[1:] / 2)
    both = np.maximum(noisy.counts.sum(axis=0), 0).astype(np.float64)
    doubt = (noisy.sigma / guess) ** 2 + 1e-12
    along = (both * noisy.counts[1] + doubt * guess) / (both**2 + doubt)
    return Bands(lows + widths * along.clip(0, 1), both / TOKENS, 2**0.5 * noisy.sigma / TOKENS)


@contextmanager
def setting_aside(ledger: Ledger, share: float) -> Iterator[None]:
    """Show a mechanism a smaller budget, whichever way it reads it."""
    budget, total = ledger.budget, ledger.total
    ledger.total = total * (1 - share)
    epsilon = ledger.total
    if ledger.accounting == "zcdp":
        epsilon, above = 0.0, budget.epsilon
        for _ in range(40):
            middle = (epsilon + above) / 2
            fits = rho_for(middle, budget.delta) <= ledger.total
            epsilon, above = (middle, above) if fits else (epsilon, middle)
    ledger.budget = replace(budget, epsilon=max(epsilon, limits.MIN_EPSILON))
    try:
        yield
    finally:
        ledger.budget, ledger.total = budget, total


def raked_weights(
    made: Population, real: Population, means: np.ndarray, ledger: Ledger, cost: float
) -> np.ndarray:
    """Rake synthetic records' weights to noisy weighted totals, as surveys rake to known ones.

    A mechanism that never sees the workload does not learn that the band matters to every count.
    MST ties it to one or two columns, and the other columns would come out as if unweighted.
    Both populations have the band as their last feature. A person is in one cell of a table.
    """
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
