"""Bounds on counts that are small beside their noise, by empirical Bayes.

A plain interval is far too wide for a count that is surely near zero, and it misses just those
counts that noise made look large. So each count gets a prior: a mixture of gamma distributions
with a given mean, whose spread is learned from the counts with about the same mean.
Everything here is in standard errors.
"""

import numpy as np
from scipy import special

_PLAIN_FROM = 10.0  # past this, the prior no longer matters
# None is narrow, since the means come from noisy counts themselves.
_SHAPES = 3.0 ** np.arange(-3, 2)
_EDGES = np.concatenate([[0], np.geomspace(1e-5, 0.4, 48), np.arange(0.5, _PLAIN_FROM + 5, 0.1)])
_MIDDLES = (_EDGES[1:] + _EDGES[:-1]) / 2
_READINGS = np.arange(-4, _PLAIN_FROM, 0.05)
_MEANS = np.geomspace(1e-5, 1e3, 73)
_EM_STEPS = 60
# Each shape starts with this many counts, so that a few real ones cannot narrow the prior.
_PSEUDO_COUNTS = 1.0


def bounds(
    estimates: np.ndarray, errors: np.ndarray, expected: np.ndarray, miss: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Lower bounds, upper bounds and means, each bound being passed with chance `miss` / 2.

    `estimates` are unbiased with standard `errors`; `expected` are the priors' means.
    """
    half = special.ndtri(1 - miss / 2) * errors
    low, high, mean = estimates - half, estimates + half, estimates.copy()
    noisy = np.flatnonzero(errors > 0)
    scales = errors[noisy]
    reading = _nearest(estimates[noisy] / scales, _READINGS, len(_READINGS))
    logs = np.log(np.maximum(expected[noisy] / scales, _MEANS[0]))
    stratum = _nearest(logs, np.log(_MEANS), len(_MEANS) - 1)
    seen = np.zeros((len(_MEANS), len(_READINGS) + 1))
    np.add.at(seen, (stratum, reading), 1)
    likelihood = np.exp(-0.5 * (_READINGS[:, None] - _MIDDLES) ** 2)
    likelihood /= likelihood.sum(axis=0).max()
    tables = np.zeros((3, len(_MEANS), len(_READINGS)))
    for index in np.flatnonzero(seen[:, :-1].any(axis=1)):
        posterior = likelihood * _fitted_prior(_MEANS[index], seen[index], likelihood)
        posterior /= posterior.sum(axis=1, keepdims=True)
        below = posterior.cumsum(axis=1)
        tables[0, index] = _EDGES[(below < miss / 2).sum(axis=1)]
        tables[1, index] = _EDGES[(below < 1 - miss / 2).sum(axis=1) + 1]
        tables[2, index] = posterior @ _MIDDLES
    small = reading < len(_READINGS)
    for result, table in zip((low, high, mean), tables, strict=True):
        result[noisy[small]] = table[stratum[small], reading[small]] * scales[small]
    return low, high, mean


def _nearest(values: np.ndarray, grid: np.ndarray, last: int) -> np.ndarray:
    return np.clip(np.rint((values - grid[0]) / (grid[1] - grid[0])), 0, last).astype(np.int64)


def _fitted_prior(mean: float, seen: np.ndarray, likelihood: np.ndarray) -> np.ndarray:
    """The chance of each cell of the grid, given how often each reading was seen."""
    parts = np.diff(special.gammainc(_SHAPES[:, None], _SHAPES[:, None] * _EDGES / mean), axis=1)
    # A faint flat part lets a clear reading overrule any mean.
    parts = parts + 1e-6 * np.diff(_EDGES)
    chances = parts @ likelihood.T
    beyond = np.maximum(1 - chances.sum(axis=1, keepdims=True), 1e-6)
    chances = np.hstack([chances, beyond])
    weights = np.ones(len(_SHAPES))
    for _ in range(_EM_STEPS):
        weights = weights * (chances @ (seen / (weights @ chances))) + _PSEUDO_COUNTS
    return weights @ parts
