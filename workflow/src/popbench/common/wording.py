"""Numbers and lists as they are printed."""

import math
from collections.abc import Iterable


def number(value: float) -> str:
    """Three significant digits, without an exponent for any size that a count can have."""
    if math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    text = f"{value:,.0f}" if 99.95 <= abs(value) < 1e12 else f"{value + 0.0:.3g}"
    return text.replace("-", "−", 1) if value < 0 else text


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
