"""Cap what each person adds to a map."""

import numpy as np
import pandas as pd


def bounded_counts(
    person: np.ndarray, period: np.ndarray, cell: np.ndarray, count: np.ndarray, cap: int
) -> np.ndarray:
    """What each row keeps, such that a person keeps at most `cap` in each period.

    A person's units are laid out by cell and `cap` of them are taken at even steps, from a start
    that is a hash of the person's name. The choice depends on that person's rows alone, so
    removing someone changes nobody else's counts, and no cell or row order is favoured.
    """
    if not len(person):
        return count
    codes, names = pd.factorize(person)
    order = np.lexsort((cell, period, codes))
    codes, period, units = codes[order], period[order], count[order].astype(np.int64)
    is_first = np.concatenate([[True], (codes[1:] != codes[:-1]) | (period[1:] != period[:-1])])
    starts, group = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    running = np.cumsum(units)
    through = running - (running - units)[starts][group]
    total = np.maximum(np.add.reduceat(units, starts), 1)[group]
    hashes = pd.util.hash_array(np.asarray(names, dtype=object)) >> np.uint64(1)
    start = hashes.astype(np.int64)[codes] % total
    keep = np.minimum(total, cap)
    kept = np.empty_like(units)
    kept[order] = (through * keep + start) // total - ((through - units) * keep + start) // total
    return kept
