"""Randomised rounding: records whose counts are within one of a model's."""

import numpy as np
from numba import njit


@njit(cache=True)
def draw_by_group(group: np.ndarray, chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A value for each row, from its group's row of `chances` (which need not sum to 1).

    Each group's counts are rounded without bias, then dealt out in random order, so that no
    correlation with earlier columns is invented.
    """
    left = np.zeros(len(chances), dtype=np.int64)
    for g in group:
        left[g] += 1
    first = np.empty(len(chances), dtype=np.int64)
    pool = np.empty(len(group), dtype=np.int32)
    filled = 0
    for g in range(len(chances)):
        first[g] = filled
        if left[g] == 0:
            continue
        mass = running = 0.0
        for chance in chances[g]:
            mass += chance
        offset = rng.random()
        for value in range(chances.shape[1]):
            running += chances[g, value]
            share = running / mass if mass > 0 else (value + 1) / chances.shape[1]
            stop = first[g] + min(int(share * left[g] + offset), left[g])
            while filled < stop:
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
    """`draw_by_group` with one set of types, so that it is compiled once."""
    return draw_by_group(
        np.ascontiguousarray(group, dtype=np.int32),
        np.ascontiguousarray(chances, dtype=np.float64),
        rng,
    )
