"""Bins for a column of numbers, and the numbers that must stand apart from them."""

import math
import re

import numpy as np

from popbench.data.labels import plain_number

AGE_EDGES = (5, 18, 25, 35, 45, 55, 65, 75)
OLDEST = 125
_BINS = 8
_MOST_CODES = 10
_NEIGHBOURS = 6
_HEAP = 5  # times as many people as the numbers around it
_MANY_ZEROS = 0.05
_HEAPED_SHARE = 0.005
# 98, 999, 9990, 999.9, 77 and 888, with either sign, and the small negatives.
_CODE = re.compile(r"-?(9[6-9]|99+[0-9]|999+0+|99+\.9*[0-9]|([6-8])\2+(\.\2+)?)|-[1-9]|-10+")
# People round their answers, so a heap among the amounts needs a number that nobody rounds to.
_ODD_CODE = re.compile(r"-?9+[7-9]|-[1-46-9]")


def looks_like_code(number: float) -> bool:
    return _CODE.fullmatch(plain_number(number)) is not None


def no_answer_codes(numbers: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Which of the sorted, distinct numbers are likely codes and not amounts."""
    is_code = np.zeros(len(numbers), dtype=bool)
    is_code[len(numbers) - _codes_at_top(numbers, counts) :] = True
    is_code[: _codes_at_top(-numbers[::-1], counts[::-1], sign=-1)] = True
    negative = numbers[numbers < 0]
    if len(negative) <= min(_MOST_CODES, len(numbers) / 4) and all(map(looks_like_code, negative)):
        is_code[: len(negative)] = True
    # A code can lie among the amounts, as 99999 does among incomes.
    for index in np.flatnonzero(counts >= _HEAPED_SHARE * counts.sum()).tolist():
        if _ODD_CODE.fullmatch(plain_number(numbers[index])) and _is_heaped(counts, index):
            is_code[index] = True
    return is_code | heaped_negatives(numbers, counts)


def heaped_negatives(numbers: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Codes among losses. The Census's API gives 'not asked' the number just below the range."""
    is_code, negative = np.zeros(len(numbers), dtype=bool), counts[numbers < 0]
    for index in np.flatnonzero(negative >= _HEAPED_SHARE * counts.sum()).tolist():
        # Real losses heap at round numbers too, but not at the very end.
        is_odd = numbers[index] % 1 == 0 and (index == 0 or numbers[index] % 5 != 0)
        is_code[index] = is_odd and _is_heaped(negative, index)
    return is_code


def _codes_at_top(numbers: np.ndarray, counts: np.ndarray, sign: int = 1) -> int:
    """How many of the largest numbers are set off from the rest by a gap."""
    found = 0
    for taken in range(1, min(_MOST_CODES, len(numbers) // 2) + 1):
        number, rest = numbers[-taken], numbers[:-taken]
        gap = number - rest[-1]
        is_far = counts[-taken] >= _HEAP and gap > rest[-1] - rest[0]
        if not (is_far or looks_like_code(sign * number)):
            break
        is_long = abs(number) >= 777 and counts[-taken] > 1
        step = np.median(np.diff(rest[-_NEIGHBOURS - 1 :])) if len(rest) > 1 else 0
        if is_far or gap > (1 if is_long else 3) * step:
            found = taken
    return found


def _is_heaped(counts: np.ndarray, index: int) -> bool:
    around = counts[max(index - _NEIGHBOURS, 0) : index + _NEIGHBOURS + 1]
    usual = (around.sum() - counts[index]) / max(len(around) - 1, 1)
    return bool(counts[index] >= _HEAP * (usual + 1))


def has_many_zeros(numbers: np.ndarray, counts: np.ndarray) -> bool:
    for index in np.flatnonzero(numbers == 0).tolist():
        return counts[index] >= _MANY_ZEROS * counts.sum() or _is_heaped(counts, index)
    return False


def age_bins(numbers: np.ndarray, counts: np.ndarray) -> list[float] | None:
    """The usual bands, if these can be ages in years and the bands spread them out."""
    bands = np.bincount(np.searchsorted(AGE_EDGES, numbers, side="right"), counts)
    is_spread = np.count_nonzero(bands) >= 4 and bands.max() <= 0.6 * bands.sum()
    if not (is_spread and numbers.min() >= 0 and numbers.max() <= OLDEST):
        return None
    return [0, *(edge for edge in AGE_EDGES if numbers.min() < edge <= numbers.max()), math.inf]


def round_bins(numbers: np.ndarray, counts: np.ndarray) -> list[float]:
    """Round edges near equal shares. The ends are open, so they name no one's value."""
    shares = np.arange(1, _BINS) / _BINS
    # A value that most people have, such as 40 hours, needs only one bin.
    capped = np.maximum(np.minimum(counts, (counts.sum() - counts.max()) / (_BINS - 1)), 1e-9)
    cuts = np.quantile(numbers, shares, weights=capped, method="inverted_cdf")
    edges = {float(f"{cut:.{_digits(cut, cuts)}g}") for cut in cuts}
    inner = sorted(edge for edge in edges if numbers.min() < edge <= numbers.max())
    return [0 if numbers.min() >= 0 else -math.inf, *inner, math.inf]


def _digits(cut: float, cuts: np.ndarray) -> int:
    """Two significant digits, or more where the cuts lie close together far from zero."""
    spread = np.ptp(cuts) or math.inf
    return 2 + max(0, math.floor(math.log10(max(abs(cut) / spread, 1)) + 0.5))


def ladder(low: float, high: float) -> list[float]:
    """The numbers 1, 2, 5, 10, 20, 50 and so on, from `low` to `high`, which are above 0."""
    powers = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
    rungs = (float(f"{digit}e{power}") for power in powers for digit in (1, 2, 5))
    return [rung for rung in rungs if low <= rung <= high]


def is_wide(low: float, high: float) -> bool:
    """As for money, where most people are far below the top, and many are at 0."""
    return high >= 1000 * max(low, 1)


def edges_within(low: float, high: float) -> list[float]:
    """Round edges for a range of which nothing else is known."""
    if math.isinf(low) or math.isinf(high):
        return [edge for edge in (10.0**power for power in range(7)) if low < edge < high]
    if is_wide(low, high):
        return ladder(high / 500, high / 5)
    if low == high:
        return []
    step = ladder((high - low) / 10, high - low)[0]
    multiples = range(math.floor(low / step) + 1, math.ceil(high / step))
    return [float(f"{multiple * step:.12g}") for multiple in multiples]
