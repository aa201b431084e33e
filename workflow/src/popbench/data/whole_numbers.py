"""Rounding that keeps sums: running totals are rounded, so any run of amounts is within one."""

import numpy as np

# A running total that ends in exactly .5 must round alike in whatever order it was summed.
_HALF = 0.5 + 1e-6


def whole_numbers(amounts: np.ndarray) -> np.ndarray:
    """Round along the last axis. Zeros and whole numbers stay as they are."""
    running = np.floor(np.cumsum(amounts, axis=-1) + _HALF).astype(np.int64)
    return np.diff(running, axis=-1, prepend=0)


def apportion(
    amounts: np.ndarray, group: np.ndarray, totals: np.ndarray, offset: float = 0.5
) -> np.ndarray:
    """Share each group's total among its members in proportion to their amounts.

    Members whose amounts are all zero share equally. An `offset` drawn from [0, 1) makes every
    share right on average.
    """
    if not len(group):
        return np.zeros(0, dtype=np.int64)
    order = np.argsort(group, kind="stable")
    amounts = np.where(np.bincount(group, amounts)[group] > 0, amounts, 1.0)
    running, group = np.append(0, np.cumsum(amounts[order])), group[order]
    before, after = (running[np.searchsorted(group, group, side)] for side in ("left", "right"))
    ends = [(part - before) / (after - before) for part in (running[:-1], running[1:])]
    start, stop = (np.floor(end * totals[group] + offset).astype(np.int64) for end in ends)
    shares = np.empty(len(group), dtype=np.int64)
    shares[order] = stop - start
    return shares
