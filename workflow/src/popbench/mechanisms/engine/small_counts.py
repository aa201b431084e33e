"""What a count probably is, given a guess and a noisy reading: empirical Bayes.

    rate ~ Σ_k weight_k × Gamma(mean = guess, variance = spread_k)
    count | rate has mean `rate` and variance `guess`, as a Poisson count would
    reading | count ~ Normal(count, σ²)

So nothing is assumed about how good the guesses are. The weights are fitted by EM to the readings
themselves (Efron and Morris 1975), apart for guesses of each size. A gamma with a small mean is
nearly always near zero and now and then large, as small counts are. All tables are in units of
√(σ² + guess), the standard deviation of a reading about its rate.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage, special

_GUESSES = 2.0 ** np.arange(-12, 7.5, 0.5)
_RESIDUALS = np.arange(-8, 8.1, 0.25)  # reading − guess
_SPREADS = 4.0 ** np.arange(-3, 5)  # times the guess, where that is under 1
_EDGES = np.arange(-12, 12.1, 0.125)  # of the bins of rate − guess, for integration
_EM_STEPS = 200
_POOLING = 2.0  # guesses within about this many steps of `_GUESSES` share their weights


class Posterior(NamedTuple):
    means: np.ndarray
    variances: np.ndarray
    log_evidence: float  # of all the readings, to compare guesses by


def posterior(readings: np.ndarray, noise: np.ndarray, guesses: np.ndarray) -> Posterior:
    """All arrays have one shape, and `noise` is σ²."""
    unit = np.sqrt(noise + guesses)
    log_guesses = np.log2(np.maximum(guesses / unit, _GUESSES[0]))
    places = np.array(
        [_place(log_guesses, np.log2(_GUESSES)), _place((readings - guesses) / unit, _RESIDUALS)]
    )
    shape = len(_GUESSES), len(_RESIDUALS)
    nearest = np.ravel_multi_index(tuple(np.rint(places).astype(np.int64)), shape)
    seen = np.bincount(nearest.ravel(), minlength=np.prod(shape)).reshape(shape)

    moments = _moments()
    density, first, second = np.einsum("gk,mgkr->mgr", _fitted_weights(seen, moments[0]), moments)
    shift, spread = (
        ndimage.map_coordinates(table, places, order=1, mode="nearest")
        for table in (first / density, second / density - (first / density) ** 2)
    )
    # Past the table's edge, a reading pulls the rate along with it.
    beyond = (
        readings - guesses - unit * np.interp(places[1], [0, shape[1] - 1], _RESIDUALS[[0, -1]])
    )
    rates = np.maximum(guesses + unit * shift + beyond, 0)
    own = guesses / unit**2  # the reading's weight, were the rate known
    means = (1 - own) * rates + own * readings
    variances = (1 - own) ** 2 * unit**2 * np.maximum(spread, 1e-6) + own * noise
    return Posterior(means, variances, float((seen * np.log(density)).sum() - np.log(unit).sum()))


def _place(values: np.ndarray, grid: np.ndarray) -> np.ndarray:
    return np.clip((values - grid[0]) / (grid[1] - grid[0]), 0, len(grid) - 1)


def _fitted_weights(seen: np.ndarray, densities: np.ndarray) -> np.ndarray:
    """(guesses, spreads), from (guesses, residuals) counts. Each spread starts with one vote."""
    weights = np.full(densities.shape[:2], 1 / len(_SPREADS))
    apart = np.subtract.outer(np.arange(len(seen)), np.arange(len(seen))) / _POOLING
    pooling = np.exp(-(apart**2) / 2) / np.sqrt(2 * np.pi)
    # Few readings settle the weights in few steps.
    for _ in range(min(_EM_STEPS, 3 * int(np.sqrt(seen.sum())))):
        mixed = (weights[:, None] @ densities)[:, 0]
        votes = weights * (densities @ (seen / mixed)[..., None])[..., 0]
        votes = pooling @ votes + 1 / len(_SPREADS)
        weights = votes / votes.sum(axis=1, keepdims=True)
    return weights


@cache
def _moments() -> np.ndarray:
    """(3, guesses, spreads, residuals): ∫ (rate − guess)^j × prior × likelihood, j = 0, 1, 2."""
    guess = _GUESSES[:, None, None]
    scale = _SPREADS[:, None] / np.maximum(guess, 1)
    shape, edges = guess / scale, np.maximum(guess + _EDGES, 0) / scale
    mass = np.diff(special.gammainc(shape, edges))
    moment = guess * np.diff(special.gammainc(shape + 1, edges))
    centres = np.clip(moment / np.maximum(mass, 1e-300) - guess, _EDGES[:-1], _EDGES[1:])
    likelihood = np.exp(-0.5 * (centres[..., None] - _RESIDUALS) ** 2)
    return np.array([np.einsum("gkb,gkbr->gkr", mass * centres**j, likelihood) for j in range(3)])
