"""Numbers and lists as they are printed."""

import math
from collections.abc import Iterable

import numpy as np

# A share's interval that is wider than this says nothing of use.
_WIDEST_USEFUL = 0.5


def number(value: float) -> str:
    """Three significant digits, without an exponent for any size that a count can have."""
    if math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    text = f"{value:,.0f}" if 99.95 <= abs(value) < 1e12 else f"{value + 0.0:.3g}"
    return text.replace("-", "−", 1) if value < 0 else text


def in_full(value: float, digits: int = 6) -> str:
    """With thousands marked, and never as a power of ten."""
    if abs(value) >= 1000 and (value == round(value) or abs(value) >= 10 ** (digits - 1)):
        return f"{value:,.0f}"
    if abs(value) >= 1000:
        return f"{value:,.{digits}g}"
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def percent(share: float) -> str:
    """Only a whole is 100%."""
    if math.isnan(share):
        return "undefined"
    return f"{math.floor(share * 1000) / 10:g}%" if 0.995 <= share < 1 else f"{share:.0%}"


def too_wide(low: float, high: float) -> bool:
    """Whether a share's interval is unknown or too wide to be of use."""
    return not high - low <= _WIDEST_USEFUL


def score(mean: float, low: float = math.nan, high: float = math.nan, runs: str = "seeds") -> str:
    """A score of at most 1, with its interval where it has one."""
    if math.isnan(mean):
        return "undefined"
    if math.isnan(low):
        return f"{mean:.3f}"
    doubt = f"too few {runs} to tell" if too_wide(low, high) else f"{low:.3f} to {high:.3f}"
    return f"{mean:.3f} ({doubt})"


def listed(items: Iterable[str]) -> str:
    *others, last = [*items] or [""]
    return f"{', '.join(others)} and {last}" if others else last


def epsilons(values: Iterable[float]) -> str:
    return "ε = " + listed(f"{value:g}" for value in values)


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def ways(k: int) -> str:
    """In words, since it often follows a number."""
    return f"{dict(enumerate(['one', 'two', 'three', 'four', 'five'], start=1)).get(k, k)}-way"


def shortened(text: str, room: int) -> str:
    """Keeps both ends, since long names tend to differ at the last."""
    text = " ".join(text.split())
    return text if len(text) <= room else f"{text[: room // 2]}…{text[-(room // 2 - 1) :]}"
