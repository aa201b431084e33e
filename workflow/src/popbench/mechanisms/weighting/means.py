"""Each band's mean weight, and the part of the budget that pays for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from popbench import limits
from popbench.data.population import Population
from popbench.mechanisms.weighting.bands import band_of
from popbench.privacy.budget import rho_for
from popbench.privacy.ledger import Ledger

_TOKENS = 2**16
_PRIOR_SPREAD = 0.2  # of a mean, as a share of its band's width


def measure_means(population: Population, ledger: Ledger, cost: float) -> np.ndarray:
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
    measure = ledger.gaussian if ledger.accounting == "zcdp" else ledger.laplace
    noisy = measure(tokens.astype(np.int64), cost, "mean weight of each band", _TOKENS)

    # A band too small to measure falls back on the geometric mean of its edges, since weights
    # thin out upward; one that starts at 0, on its middle.
    guess = np.where(lows > 0, (np.sqrt(lows * (lows + widths)) - lows) / widths, 0.5)
    both = np.maximum(noisy.counts.sum(axis=0), 0).astype(np.float64)
    doubt = (noisy.sigma / _PRIOR_SPREAD) ** 2 + 1e-12
    along = (both * noisy.counts[1] + doubt * guess) / (both**2 + doubt)
    return lows + widths * np.clip(along, 0, 1)


@contextmanager
def setting_aside(ledger: Ledger, share: float) -> Iterator[float]:
    """Show a mechanism a smaller budget, whichever way it reads it. Yields what is kept back."""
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
        yield total - ledger.total
    finally:
        ledger.budget, ledger.total = budget, total
