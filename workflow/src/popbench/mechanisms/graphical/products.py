"""Compiled products of pairs of tables, and their derivatives.

A product is out[outer, left, right, lane] = Σ a[outer, left, summed, lane] × b[outer, summed,
right, lane], where each name is a group of columns. For each cell of `outer`, both operands are
copied into small blocks, so that the innermost loop runs over neighbours in memory.

A row of the plan holds where a, b and out start in `values`; the sizes of outer, left, summed,
right and lane; and where its `offsets` start, which place outer and the block in a, then in b.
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
    blocks = np.empty((4, (np.maximum(plan[:, 4], plan[:, 6]) * plan[:, 5] * plan[:, 7]).max()))
    for step in range(len(plan)):
        row = plan[step]
        out = values[row[2] : row[2] + row[3] * row[4] * row[6] * row[7]]
        _multiply(row, offsets, values, blocks)
        mass = 0.0
        for cell in range(len(out)):
            mass += out[cell]
        if not 1e-15 < mass < 1e15:
            scales[step] = 1 / mass
            for cell in range(len(out)):
                out[cell] *= scales[step]
    for step in range(len(plan) - 1, -1, -1):
        _differentiate(plan[step], offsets, values, slopes, scales[step], blocks)


@njit(cache=True, fastmath=True)
def _multiply(row: np.ndarray, offsets: np.ndarray, values: np.ndarray, blocks: np.ndarray) -> None:
    outer, left, summed, right, lane = row[3:8].astype(np.uint64)
    a_outer, a_block, b_outer, b_block = _runs(row, offsets)
    a, b, out, width = blocks[0], blocks[1], values[row[2] :], right * lane
    all_a, all_b = values[row[0] :], values[row[1] :]
    for n in range(outer):
        _gather(all_a, a_outer[n], a_block, a)
        _gather(all_b, b_outer[n], b_block, b)
        for m in range(left):
            line = (n * left + m) * width
            for r in range(width):
                out[line + r] = 0.0
            for k in range(summed):
                of_a, of_b = (m * summed + k) * lane, k * width
                if lane == 1:
                    factor = a[of_a]
                    for r in range(right):
                        out[line + r] += factor * b[of_b + r]
                    continue
                for r in range(right):
                    for i in range(lane):
                        out[line + r * lane + i] += a[of_a + i] * b[of_b + r * lane + i]


@njit(cache=True, fastmath=True)
def _differentiate(
    row: np.ndarray,
    offsets: np.ndarray,
    values: np.ndarray,
    slopes: np.ndarray,
    scale: float,
    blocks: np.ndarray,
) -> None:
    outer, left, summed, right, lane = row[3:8].astype(np.uint64)
    a_outer, a_block, b_outer, b_block = _runs(row, offsets)
    a, b, by_a, by_b, width = blocks[0], blocks[1], blocks[2], blocks[3], right * lane
    all_a, all_b = values[row[0] :], values[row[1] :]
    by_all_a, by_all_b, by_out = slopes[row[0] :], slopes[row[1] :], slopes[row[2] :]
    # A cell of a can lie in several blocks; a cell of b lies in one.
    by_all_a[: a_outer.max() + a_block.max() + 1] = 0.0
    for n in range(outer):
        _gather(all_a, a_outer[n], a_block, a)
        _gather(all_b, b_outer[n], b_block, b)
        for cell in range(len(a_block)):
            by_a[cell] = 0.0
        for cell in range(len(b_block)):
            by_b[cell] = 0.0
        for m in range(left):
            line = (n * left + m) * width
            for k in range(summed):
                of_a, of_b = (m * summed + k) * lane, k * width
                if lane == 1:
                    factor, slope = a[of_a], 0.0
                    for r in range(right):
                        slope += by_out[line + r] * b[of_b + r]
                        by_b[of_b + r] += by_out[line + r] * factor
                    by_a[of_a] = slope
                    continue
                for r in range(right):
                    for i in range(lane):
                        slope = by_out[line + r * lane + i]
                        by_a[of_a + i] += slope * b[of_b + r * lane + i]
                        by_b[of_b + r * lane + i] += slope * a[of_a + i]
        for cell in range(len(a_block)):
            by_all_a[a_outer[n] + a_block[cell]] += scale * by_a[cell]
        for cell in range(len(b_block)):
            by_all_b[b_outer[n] + b_block[cell]] = scale * by_b[cell]


@njit(cache=True, inline="always")
def _gather(table: np.ndarray, first: int, places: np.ndarray, block: np.ndarray) -> None:
    for cell in range(len(places)):
        block[cell] = table[first + places[cell]]


@njit(cache=True)
def _runs(row: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, ...]:
    outer, left, summed, right, lane = row[3:8]
    of_a = offsets[row[8] :][: outer + left * summed * lane]
    of_b = offsets[row[8] + len(of_a) :][: outer + summed * right * lane]
    return of_a[:outer], of_a[outer:], of_b[:outer], of_b[outer:]
