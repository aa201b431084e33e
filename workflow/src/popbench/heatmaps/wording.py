"""Numbers and metrics in words."""

import math

import numpy as np

CONFIDENTIAL = "Confidential: computed from the true counts. Not for publication."
_METRICS = {
    "band": "band agreement",
    "spearman": "rank correlation",
    "empty": "empty-cell agreement",
    "coloured": "coloured-cell agreement",
}


def number(value: float, digits: int = 6) -> str:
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


def score(mean: float, low: float = math.nan, high: float = math.nan) -> str:
    if math.isnan(mean):
        return "undefined"
    return f"{mean:.3f}" if math.isnan(low) else f"{mean:.3f} ± {max(mean - low, high - mean):.3f}"


def metric_name(metric: str) -> str:
    return _METRICS.get(metric) or f"top-{metric.removeprefix('top_')} overlap"


def listing(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
