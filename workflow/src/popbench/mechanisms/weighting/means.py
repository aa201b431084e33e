"""Each band's mean weight, and the part of the budget that pays for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from popbench import limits
from popbench.data.population import Population
from popbench.mechanisms.weighting.bands import band_of
from popbench.privacy.budget import rho_for
from popbench.privacy.ledger import Ledger, Measurement

_TOKENS = 2**16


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


def measure_means(population: Population, ledger: Ledger, cost: float) -> Bands:
    """Each person splits tokens between their band's edges, more to the one nearer their weight.

    One person thus adds `_TOKENS` in all, in L1 and at most that in L2, however large the weight.
    The upper edge's share of a band's tokens is how far along the band its mean lies.
    """
    weighting = population.schema.weight
    assert weighting is not None and population.weight is not None
    weights = population.weight[population.weight > 0]
    lows, widths = np.array(weighting.bins[:-1]), np.diff(weighting.bins)
    band = band_of(weights, weighting)
    upper = np.rint(np.clip((weights - lows[band]) / widths[band], 0, 1) * _TOKENS)
    tokens = np.array([np.bincount(band, part, len(lows)) for part in (_TOKENS - upper, upper)])
    noisy = measure(ledger, tokens.astype(np.int64), cost, "mean weight of each band", _TOKENS)

    # A band too small to measure falls back on a guess: its middle, or less if it is wide, since
    # weights thin out upward.
    guess = np.append(0.5, np.minimum(lows / widths, 1)[1:] / 2)
    both = np.maximum(noisy.counts.sum(axis=0), 0).astype(np.float64)
    doubt = (noisy.sigma / guess) ** 2 + 1e-12
    along = (both * noisy.counts[1] + doubt * guess) / (both**2 + doubt)
    return Bands(lows + widths * along.clip(0, 1), both / _TOKENS, 2**0.5 * noisy.sigma / _TOKENS)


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
