"""Compiled products of pairs of tables, and their derivatives.

A row of the plan holds where a, b and their product start in `values`; the sizes of the groups of
columns (both, left, summed, right); and where its six runs of `offsets` start. These place each
cell of a group in a (both, left, summed) and in b (both, summed, right).
"""

import numpy as np
from numba import njit

_LOWEST_LOG = -50.0


@njit(cache=True, fastmath=True)
def shift_logs(logs: np.ndarray, starts: np.ndarray, out: np.ndarray) -> None:
    """Each table's logarithms less their largest, so that no product overflows."""
    for table in range(len(starts) - 1):
        own, shifted = logs[starts[table] : starts[table + 1]], out[starts[table] :]
        top = own.max()
        for cell in range(len(own)):
            shifted[cell] = max(own[cell] - top, _LOWEST_LOG)


@njit(cache=True, fastmath=True, error_model="numpy")
def shares_from(
    values: np.ndarray, slopes: np.ndarray, starts: np.ndarray, shares: np.ndarray
) -> None:
    for table in range(len(starts) - 1):
        cells = slice(starts[table], starts[table + 1])
        value, slope, share, mass = values[cells], slopes[cells], shares[cells], 0.0
        for cell in range(len(share)):
            share[cell] = value[cell] * slope[cell]
            mass += share[cell]
        for cell in range(len(share)):
            share[cell] *= 1 / mass


@njit(cache=True, fastmath=True, error_model="numpy")
def contract(plan: np.ndarray, offsets: np.ndarray, values: np.ndarray, slopes: np.ndarray) -> None:
    """Fill in every product, then the derivative of the whole sum in every table, up to scale."""
    scales = np.ones(len(plan))
    block = np.empty((2, (plan[:, 5] * plan[:, 6]).max()))
    for step in range(len(plan)):
        _multiply(plan[step], offsets, values, block[0])
        out = values[plan[step, 2] :][: plan[step, 3] * plan[step, 4] * plan[step, 6]]
        mass = 0.0
        for cell in range(len(out)):
            mass += out[cell]
        if not 1e-15 < mass < 1e15:
            scales[step] = 1 / mass
            for cell in range(len(out)):
                out[cell] *= scales[step]
    for step in range(len(plan) - 1, -1, -1):
        _differentiate(plan[step], offsets, values, slopes, scales[step], block[0], block[1])


@njit(cache=True, fastmath=True)
def _multiply(row: np.ndarray, offsets: np.ndarray, values: np.ndarray, block: np.ndarray) -> None:
    both, left, summed, right = row[3:7].astype(np.uint64)
    a_both, a_left, a_summed, b_both, b_summed, b_right = _runs(row, offsets)
    a, b, out = values[row[0] :], values[row[1] :], values[row[2] :]
    for n in range(both):
        for k in range(summed):
            first = b_both[n] + b_summed[k]
            for r in range(right):
                block[k * right + r] = b[first + b_right[r]]
        for m in range(left):
            line, first = (n * left + m) * right, a_both[n] + a_left[m]
            factor = a[first + a_summed[0]]
            for r in range(right):
                out[line + r] = factor * block[r]
            for k in range(np.uint64(1), summed):
                factor = a[first + a_summed[k]]
                for r in range(right):
                    out[line + r] += factor * block[k * right + r]


@njit(cache=True, fastmath=True)
def _differentiate(
    row: np.ndarray,
    offsets: np.ndarray,
    values: np.ndarray,
    slopes: np.ndarray,
    scale: float,
    block: np.ndarray,
    by_block: np.ndarray,
) -> None:
    both, left, summed, right = row[3:7].astype(np.uint64)
    a_both, a_left, a_summed, b_both, b_summed, b_right = _runs(row, offsets)
    a, b = values[row[0] :], values[row[1] :]
    by_a, by_b, by_out = slopes[row[0] :], slopes[row[1] :], slopes[row[2] :]
    by_a[: a_both.max() + a_left[-1] + a_summed[-1] + 1] = 0.0
    for n in range(both):
        for k in range(summed):
            first = b_both[n] + b_summed[k]
            for r in range(right):
                block[k * right + r] = b[first + b_right[r]]
                by_block[k * right + r] = 0.0
        for m in range(left):
            line, first = (n * left + m) * right, a_both[n] + a_left[m]
            for k in range(summed):
                factor, slope = a[first + a_summed[k]], 0.0
                for r in range(right):
                    slope += by_out[line + r] * block[k * right + r]
                    by_block[k * right + r] += by_out[line + r] * factor
                by_a[first + a_summed[k]] += scale * slope
        for k in range(summed):
            first = b_both[n] + b_summed[k]
            for r in range(right):
                by_b[first + b_right[r]] = scale * by_block[k * right + r]


@njit(cache=True)
def _runs(row: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, ...]:
    both, left, summed, right = row[3:7]
    of_a = offsets[row[7] :]
    of_b = of_a[both + left + summed :]
    return (
        of_a[:both],
        of_a[both : both + left],
        of_a[both + left : both + left + summed],
        of_b[:both],
        of_b[both : both + summed],
        of_b[both + summed : both + summed + right],
    )
