"""Rounding that keeps sums: running totals are rounded, so any run of amounts is within one."""

import numpy as np

# A running total that ends in exactly .5 must round alike in whatever order it was summed.
_HALF = 0.5 + 1e-6


def whole_numbers(amounts: np.ndarray) -> np.ndarray:
    """Round along the last axis. Zeros and whole numbers stay as they are."""
    running = np.floor(np.cumsum(amounts, axis=-1) + _HALF).astype(np.int64)
    return np.diff(running, axis=-1, prepend=0)
