"""Decide what one column is: a list of values, numbers to bin, or something to leave out."""

import math
import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from popbench.data.labels import meaning, without_point
from popbench.errors import PopbenchError
from popbench.io.numerals import parse_numbers
from popbench.io.text import fold

MOST_VALUES = 100
MOST_WHOLE_NUMBERS = 25  # more than this are taken for a quantity, not for codes
_MOST_FRACTIONS = 5
_MOST_WORDS_AMONG_NUMBERS = 5
_BINS = 8
_AGE_BINS = [0, 5, 18, 25, 35, 45, 55, 65, 75, math.inf]

_WEIGHT = re.compile(
    r"p?wgtp\d*|(per|hh|final|fnl|sample|sampling|survey|person|household|design|rep)?"
    r"_?(weight|wgt|wght|wt)s?_?\d*"
)
_PERSONAL = re.compile(
    r"((first|last|full|given|family|middle|sur)_?)?name|e_?mail(_address)?|(tele)?phone(_number)?"
    r"|(street_|home_)?address|ssn"
)
_KEY = re.compile(r"(.*_)?(id|uuid|guid|key)|serial_?(no)?|index|column_1")
_POSTAL = re.compile(r"(.*_)?(zip|zip_?code|post(al)?_?code|fips|geoid)")
_AGE = re.compile(r"agep?|age_(in_)?years")
_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?([ T].*)?|\d\d?[-/.]\d\d?[-/.]\d{4}( .*)?"


@dataclass(frozen=True)
class Drafted:
    bins: list[float] = field(default_factory=list)
    values: list[str] = field(default_factory=list)
    missing: bool = False
    note: str = ""


@dataclass(frozen=True)
class LeftOut:
    reason: str


def draft_feature(name: str, cells: pd.Categorical, separator: str | None) -> Drafted | LeftOut:
    key = re.sub(r"\W+", "_", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))).strip("_")
    counts = np.bincount(cells.codes, minlength=len(cells.categories))
    filled = np.asarray(cells.categories != "") & (counts > 0)
    texts, counts = cells.categories[filled].astype("str"), counts[filled]
    missing = bool(counts.sum() < len(cells))
    mostly_distinct = len(texts) > counts.sum() / 2

    if not len(texts):
        return LeftOut("it is empty")
    if _WEIGHT.fullmatch(key):
        return LeftOut("its name suggests a survey weight, and popbench counts rows unweighted")
    if _PERSONAL.fullmatch(key) or (
        _KEY.fullmatch(key) and (mostly_distinct or len(texts) > MOST_WHOLE_NUMBERS)
    ):
        return LeftOut("its name suggests an identifier")
    try:
        numbers = parse_numbers(texts, separator, "it")
    except PopbenchError as error:
        return LeftOut(str(error).removeprefix("it: ").rstrip("."))

    is_number = ~np.isnan(numbers)
    is_code = _POSTAL.fullmatch(key) or texts.str.match(r"0\d").any()
    quantities, words = numbers[is_number], texts[~is_number].tolist()
    if len(words) <= _MOST_WORDS_AMONG_NUMBERS and len(words) < len(quantities):
        distinct = len(np.unique(quantities))
        whole = bool((quantities % 1 == 0).all())
        if _AGE.fullmatch(key) and distinct > MOST_WHOLE_NUMBERS and quantities.min() >= 0:
            return Drafted(_AGE_BINS, sorted(words), missing)
        if not is_code and distinct > (MOST_WHOLE_NUMBERS if whole else _MOST_FRACTIONS):
            if whole and _looks_serial(quantities, counts[is_number]):
                return LeftOut("each row has a number of its own, like an identifier")
            note = "if these are codes, list them under `values` instead" if whole else ""
            return Drafted(_round_bins(quantities, counts[is_number]), sorted(words), missing, note)

    if len(texts) > MOST_WHOLE_NUMBERS and texts.str.fullmatch(_DATE).all():
        return LeftOut("it holds dates; add a column of years or months to use them")
    is_varied = len(texts) > 10 or np.mean(texts.str.count(" ")) > 3
    if mostly_distinct and is_varied and (is_code or not is_number.all()):
        return LeftOut("most rows differ, like free text or an identifier")
    values = _one_spelling_each(texts, counts)
    if len(values) > MOST_VALUES:
        return LeftOut(f"it has over {MOST_VALUES} values; group them, or list them all to use it")
    alike = len(set(map(meaning, values))) < len(values)
    note = "some values differ only in spelling; each counts apart" if alike else ""
    return Drafted([], values, missing, note)


def in_order(labels: list[str]) -> list[str]:
    """Numbers by size, then words; never the order of the private rows."""

    def key(label: str) -> tuple[bool, float, str]:
        is_number = bool(re.fullmatch(r"-?\d+(\.\d+)?", label))
        return not is_number, float(label) if is_number else 0, label

    return sorted(labels, key=key)


def _one_spelling_each(texts: pd.Index, counts: np.ndarray) -> list[str]:
    """'Nurse' and 'nurse' are one word, but the short codes 'a' and 'A' may be two."""
    spellings: dict[str, str] = {}
    for text in map(without_point, texts[np.argsort(-counts, kind="stable")[: 5 * MOST_VALUES]]):
        spellings.setdefault(fold(text) if len(text) > 2 else text, text)
    return in_order(list(spellings.values()))


def _looks_serial(numbers: np.ndarray, counts: np.ndarray) -> bool:
    if counts.max() > 1:
        return False
    low, high = numbers.min(), numbers.max()
    same_length = low >= 1e6 and len(f"{low:.0f}") == len(f"{high:.0f}")
    return bool(high - low < 1.5 * len(numbers) or same_length)


def _round_bins(numbers: np.ndarray, counts: np.ndarray) -> list[float]:
    """Round edges near equal shares. The ends are open, so they name no one's value."""
    shares = np.arange(1, _BINS) / _BINS
    cuts = np.quantile(numbers, shares, weights=counts, method="inverted_cdf")
    if len(np.unique(cuts)) < _BINS / 2:
        # One value, often 0, holds most rows.
        cuts = np.quantile(numbers, shares, method="inverted_cdf")
    edges = {float(f"{cut:.{_digits(cut, cuts)}g}") for cut in cuts}
    inner = sorted(edge for edge in edges if numbers.min() < edge <= numbers.max())
    return [0 if numbers.min() >= 0 else -math.inf, *inner, math.inf]


def _digits(cut: float, cuts: np.ndarray) -> int:
    """Two significant digits, or more where the cuts lie close together far from zero."""
    return 2 + max(0, math.floor(math.log10(max(abs(cut) / np.ptp(cuts), 1)) + 0.5))
