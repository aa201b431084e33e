"""A reader's estimate of the counts that a release does not give."""

import numpy as np
from numba import njit
from scipy import sparse

_SWEEPS = 30
_LEAST = 1e-9


def raked(counts: np.ndarray, equations: sparse.csr_array) -> np.ndarray:
    """`counts` with each NaN filled in, by iterative proportional fitting to all the sums."""
    values, unknown = np.nan_to_num(counts, nan=1).ravel(), np.isnan(counts).ravel()
    if unknown.any():
        sums = equations[abs(equations) @ unknown > 0]
        _rake(sums.indptr, sums.indices, sums.data, values, unknown)
    return values.reshape(counts.shape)


@njit(cache=True)
def _rake(
    starts: np.ndarray,
    members: np.ndarray,
    signs: np.ndarray,
    values: np.ndarray,
    unknown: np.ndarray,
) -> None:
    """Each sum in turn is met: its unknown parts grow by t, and an unknown total shrinks by t."""
    for _ in range(_SWEEPS):
        for row in range(len(starts) - 1):
            known, parts, total = 0.0, 0.0, 0.0
            for entry in range(starts[row], starts[row + 1]):
                value = values[members[entry]]
                if not unknown[members[entry]]:
                    known += signs[entry] * value
                elif signs[entry] > 0:
                    parts += value
                else:
                    total = value
            # known + parts · t = total / t
            root = np.sqrt(known**2 + 4 * parts * total)
            if known < 0 and parts > 0:
                t = (root - known) / (2 * parts)
            else:
                t = 2 * total / max(root + known, _LEAST)
            for entry in range(starts[row], starts[row + 1]):
                cell = members[entry]
                if unknown[cell]:
                    factor = t if signs[entry] > 0 else 1 / max(t, _LEAST)
                    values[cell] = max(values[cell] * factor, _LEAST)
