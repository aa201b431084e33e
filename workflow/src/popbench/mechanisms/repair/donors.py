"""The compiled search for the donor that mends a record most cheaply."""

import numpy as np
from numba import njit

from popbench.queries.bitsets import popcount

_DONORS = 24
_PER_AGREEMENT = 0.05  # among equal mends, the donor most like the record wins


@njit(cache=True)
def copy_from_donors(
    people: np.ndarray,
    broken: np.ndarray,
    sound: np.ndarray,
    free: np.ndarray,
    offsets: np.ndarray,
    meets: np.ndarray,
    drift: np.ndarray,
    step: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Mend (people, features) codes in place, and return which of `broken` no donor suited.

    A change costs 1, plus the `drift` of the new value, less that of the old one. Drift is what
    mending has so far added to a value's count, so the one-way tables stay close to what they were.
    """
    left = np.ones(len(broken), dtype=np.bool_)
    trial, best = np.empty((2, people.shape[1]), dtype=people.dtype)
    for index in range(len(broken) if len(sound) else 0):
        record, least = people[broken[index]], np.inf
        for _ in range(_DONORS):
            donor = people[sound[int(rng.random() * len(sound))]]
            cost = 0.0
            for feature in range(len(record)):
                trial[feature] = record[feature]
                cost -= _PER_AGREEMENT * (donor[feature] == record[feature])
            cost += _borrow(trial, donor, free, offsets, meets, drift)
            if cost < least:
                least = cost
                best[:] = trial
        if least < np.inf:
            left[index] = False
            for feature in free:
                old, new = offsets[feature] + record[feature], offsets[feature] + best[feature]
                drift[old] -= step[old]
                drift[new] += step[new]
                record[feature] = best[feature]
    return left


@njit(cache=True)
def _borrow(
    record: np.ndarray,
    donor: np.ndarray,
    free: np.ndarray,
    offsets: np.ndarray,
    meets: np.ndarray,
    drift: np.ndarray,
) -> float:
    """Copy the donor's values until no rule is broken. The cost is infinite if that fails."""
    cost = 0.0
    word, breaks = _first_broken(record, offsets, meets)
    while word >= 0:
        chosen, chosen_price, least = -1, 0.0, np.inf
        for feature in free:
            old, new = offsets[feature] + record[feature], offsets[feature] + donor[feature]
            mended, price = popcount(breaks & ~meets[new, word]), 1 + drift[new] - drift[old]
            if mended > 0 and price - mended < least:
                chosen, chosen_price, least = feature, price, price - mended
        if chosen < 0:
            return np.inf
        record[chosen] = donor[chosen]
        cost += chosen_price
        word, breaks = _first_broken(record, offsets, meets)
    return cost


@njit(cache=True)
def _first_broken(
    record: np.ndarray, offsets: np.ndarray, meets: np.ndarray
) -> tuple[int, np.uint64]:
    """The first word of rules that has any broken, and their bits; −1 if there is none."""
    for word in range(meets.shape[1]):
        breaks = meets[record[0], word]
        for feature in range(1, len(record)):
            breaks &= meets[offsets[feature] + record[feature], word]
        if breaks:
            return word, breaks
    return -1, np.uint64(0)
