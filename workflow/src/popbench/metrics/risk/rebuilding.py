"""The counts that best fit everything that was printed."""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from popbench.metrics.raking import raked

_STEPS = 100
_SLACK = 1e-5  # weighted counts are rounded, so their sums may miss by 1
_LOOSENESS = 10.0  # the variance of an estimated count, for each person in it


def rebuilt(
    printed: np.ndarray, low: np.ndarray, high: np.ndarray, equations: sparse.csr_array
) -> np.ndarray:
    """Minimise Σ (y − m)² / 2v, with E y = 0 and low ≤ y ≤ high. The arrays have one shape.

    m is the printed count, with v = 1, or where that is NaN a far looser estimate. The dual has
    no constraints, and y(λ) = clip(m − v Eᵀλ), so L-BFGS solves it at the cost of sparse products.
    """
    start = raked(printed, equations).ravel()
    low, high = low.ravel(), high.ravel()
    variance = np.where(np.isnan(printed).ravel(), _LOOSENESS * start, 1) * (low < high)
    spread = abs(equations) @ variance
    # Each equation is scaled to unit variance, which preconditions the dual.
    scaled = sparse.diags_array((spread[spread > 0] + _SLACK) ** -0.5) @ equations[spread > 0]
    back, slack = scaled.T.tocsr(), _SLACK / (spread[spread > 0] + _SLACK)
    start = np.clip(start, low, high)

    def counts(multipliers: np.ndarray) -> np.ndarray:
        return np.clip(start - variance * (back @ multipliers), low, high)

    def negative_dual(multipliers: np.ndarray) -> tuple[float, np.ndarray]:
        fitted = counts(multipliers)
        gaps, moves = scaled @ fitted, fitted - start
        cost = moves @ (moves / np.maximum(variance, 1e-300)) / 2
        give = slack * multipliers
        return multipliers @ (give / 2 - gaps) - cost, give - gaps

    best = np.zeros(scaled.shape[0])
    if len(best):
        options = {"maxiter": _STEPS, "maxcor": 4, "gtol": 0.003, "ftol": 0}
        best = minimize(negative_dual, best, jac=True, method="L-BFGS-B", options=options).x
    return counts(best).reshape(printed.shape)
