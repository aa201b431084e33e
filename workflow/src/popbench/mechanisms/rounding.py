"""Share a whole total out in proportion, by systematic rounding: each share is within one."""

import numpy as np
from numba import njit


@njit(cache=True)
def _share_out(amounts: np.ndarray, total: int, offset: float, shares: np.ndarray) -> None:
    """Running totals are rounded down after adding `offset`. Amounts of all zero share equally."""
    mass = running = 0.0
    for amount in amounts:
        mass += amount
    given = 0
    for member in range(len(amounts)):
        running += amounts[member]
        part = running / mass if mass > 0 else (member + 1) / len(amounts)
        shares[member] = max(min(int(part * total + offset), total) - given, 0)
        given += shares[member]


@njit(cache=True)
def _apportion(
    amounts: np.ndarray, starts: np.ndarray, totals: np.ndarray, offset: float
) -> np.ndarray:
    shares = np.zeros(len(amounts), dtype=np.int64)
    for group in range(len(totals)):
        members = slice(starts[group], starts[group + 1])
        _share_out(amounts[members], totals[group], offset, shares[members])
    return shares


def apportion(
    amounts: np.ndarray, group: np.ndarray, totals: np.ndarray, offset: float = 0.5
) -> np.ndarray:
    """Share each group's total among its members in proportion to their amounts.

    An `offset` drawn from [0, 1) makes every share right on average.
    """
    order = np.argsort(group, kind="stable")
    starts = np.searchsorted(group[order], np.arange(len(totals) + 1))
    shares = np.empty(len(group), dtype=np.int64)
    shares[order] = _apportion(
        amounts[order].astype(float), starts, totals.astype(np.int64), offset
    )
    return shares


@njit(cache=True)
def _draw(group: np.ndarray, chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    left = np.zeros(len(chances), dtype=np.int64)
    for g in group:
        left[g] += 1
    first = np.empty(len(chances), dtype=np.int64)
    pool = np.empty(len(group), dtype=np.int32)
    filled, shares = 0, np.zeros(chances.shape[1], dtype=np.int64)
    for g in range(len(chances)):
        first[g] = filled
        if left[g] == 0:
            continue
        _share_out(chances[g], left[g], rng.random(), shares)
        for value in range(len(shares)):
            for _ in range(shares[value]):
                pool[filled] = value
                filled += 1
    values = np.empty(len(group), dtype=np.int32)
    for row in range(len(group)):
        g = group[row]
        pick = first[g] + int(rng.random() * left[g])
        left[g] -= 1
        values[row] = pool[pick]
        pool[pick] = pool[first[g] + left[g]]
    return values


def draw(group: np.ndarray, chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A value for each row, from its group's row of `chances` (which need not sum to 1).

    Each group's counts are rounded without bias, then dealt out in random order, so that no
    correlation with earlier columns is invented. One set of types means one compilation.
    """
    return _draw(
        np.ascontiguousarray(group, dtype=np.int32),
        np.ascontiguousarray(chances, dtype=np.float64),
        rng,
    )
