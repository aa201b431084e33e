"""Secondary suppression, compiled. It is greedy, so it withholds more than an optimiser would."""

import numpy as np
from numba import njit


@njit(cache=True)
def withhold_more(
    starts: np.ndarray,
    members: np.ndarray,
    signs: np.ndarray,
    counts: np.ndarray,
    withheld: np.ndarray,
    threshold: int,
) -> None:
    """Add to `withheld` until no sum gives a count away. The sums are the rows of a CSR matrix.

    A withheld total needs a withheld part. Under a printed total, the withheld parts must be two
    or more, reach the threshold together, and not all be 1. A sum that fails loses its smallest
    printed part above zero, or else its total.
    """
    changed = True
    while changed:
        changed = False
        for row in range(len(starts) - 1):
            total, smallest, parts, people = -1, -1, 0, 0
            for entry in range(starts[row], starts[row + 1]):
                cell = members[entry]
                if signs[entry] < 0:
                    total = cell
                elif withheld[cell]:
                    parts, people = parts + 1, people + counts[cell]
                elif counts[cell] and (smallest < 0 or counts[cell] < counts[smallest]):
                    smallest = cell
            if withheld[total]:
                exposed = parts == 0
            else:
                exposed = parts > 0 and (parts == 1 or people < threshold or people == parts)
            if exposed:
                withheld[total if smallest < 0 else smallest] = changed = True
