"""Share a parent's counts among its children, with a prior that suits small counts."""

import math

import numpy as np
from numba import njit
from scipy.special import ndtri

CHANCES = np.array([0.001, 0.03, 0.15, 0.3, 0.5, 0.65, 0.77, 0.86, 0.93, 0.98, 0.999])
NORMAL = ndtri(CHANCES)
_LARGEST = 200


@njit(cache=True, fastmath=True, error_model="numpy")
def share_out(
    means: np.ndarray,
    variances: np.ndarray,
    prior_means: np.ndarray,
    prior_variances: np.ndarray,
    local_variances: np.ndarray,
    people: np.ndarray,
    firsts: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Turn (children, queries) Gaussian posteriors into counts that add up, in place.

    Small counts are skewed and often zero, so their Gaussian prior is swapped for a negative
    binomial. Siblings then take the same quantile of their posteriors, the one at which they add
    up, which gives the least absolute error. Without `totals`, they take their medians.
    """
    chances = np.empty(_LARGEST + 2)
    for parent in range(len(firsts) - 1):
        children = range(firsts[parent], firsts[parent + 1])
        quantiles = np.empty((len(children), len(CHANCES)))
        sums = np.empty(len(CHANCES))
        for query in range(means.shape[1]):
            sums[:] = 0
            for child in children:
                row = quantiles[child - firsts[parent]]
                variances[child, query] = _quantiles(
                    means[child, query], variances[child, query], prior_means[child, query],
                    prior_variances[child, query], local_variances[child, query], chances, row,
                )  # fmt: skip
                for step in range(len(row)):
                    row[step] = min(max(row[step], 0.0), people[child])
                    sums[step] += row[step]
            total = totals[parent, query] if len(totals) else sums[4]
            upper = min(max(np.searchsorted(sums, total), 1), len(sums) - 1)
            part = min(
                max((total - sums[upper - 1]) / (sums[upper] - sums[upper - 1] + 1e-12), 0), 1
            )
            for child in children:
                row = quantiles[child - firsts[parent]]
                means[child, query] = (1 - part) * row[upper - 1] + part * row[upper]


@njit(cache=True, fastmath=True, error_model="numpy", inline="always")
def _quantiles(
    mean: float,
    variance: float,
    prior_mean: float,
    prior_variance: float,
    local_variance: float,
    chances: np.ndarray,
    out: np.ndarray,
) -> float:
    """Fill `out` with one posterior's quantiles, and return its variance."""
    centre = max(prior_mean, 1e-4)
    spread = max(local_variance, 1.2 * centre)
    # What the measurements alone say of this count.
    heard = max(1 / variance - 1 / prior_variance, 1e-3 / prior_variance)
    seen = prior_mean + (mean - prior_mean) / variance / heard
    sigma, widest = 1 / math.sqrt(heard), centre + 6 * math.sqrt(spread) + 8 * spread / centre
    reach = min(
        max(seen, 0) + 5 * sigma, max(widest, mean + 5 * math.sqrt(variance), seen * (sigma < 9))
    )
    if not reach < _LARGEST:
        for step in range(len(out)):
            out[step] = mean + math.sqrt(variance) * NORMAL[step]
        return variance
    last, ratio = int(reach) + 1, 1 - centre / spread
    shape, nearest = centre * (1 - ratio) / ratio, min(max(round(seen), 0), last)
    chance, mass, first, second = 1.0, 1e-300, 0.0, 0.0
    for count in range(last + 1):
        closeness = 0.5 * heard * (nearest - count) * (nearest + count - 2 * seen)
        weight = chances[count] = chance * math.exp(closeness) if closeness > -60 else 0.0
        mass, first, second = mass + weight, first + weight * count, second + weight * count**2
        chance *= ratio * (count + shape) / (count + 1)
    count, below = 0, 0.0
    for step in range(len(out)):
        while count < last and below + chances[count] < CHANCES[step] * mass:
            below += chances[count]
            count += 1
        # A whole number stands for the unit around it, narrowed to keep sure counts whole.
        within = min((CHANCES[step] * mass - below) / (chances[count] + 1e-300), 1.0) - 0.5
        out[step] = count + within * (1 - chances[count] / mass)
    return max(second / mass - (first / mass) ** 2, 1e-9)
