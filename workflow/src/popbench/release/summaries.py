"""Means and medians of a binned feature, from counts alone.

Each comes as an estimate and the range that the bins allow. An open-ended bin has no middle, so
an estimate that would need one is NaN, and so is the end of a range that has none.
"""

import math

import numpy as np

Estimate = tuple[np.ndarray, np.ndarray, np.ndarray]  # the value, its least and its greatest


def summarise(statistic: str, counts: np.ndarray, edges: np.ndarray) -> Estimate:
    """`counts` is (bins, ...), and `edges` (bins, 2). With nobody in any bin, all is NaN."""
    flat = np.maximum(counts.reshape(len(edges), -1), 0).astype(float)
    with np.errstate(invalid="ignore", divide="ignore"):
        parts = {"mean": _mean, "median": _median}[statistic](flat, *edges.T)
        widths = np.diff(edges).ravel()
    narrowest = widths[np.isfinite(widths) & (widths > 0)].min(initial=1)
    decimals = 2 - math.floor(math.log10(narrowest))
    value, least, greatest = (
        np.where(np.isfinite(part) & flat.any(axis=0), part.round(decimals), np.nan)
        for part in parts
    )
    shape = counts.shape[1:]
    return value.reshape(shape), least.reshape(shape), greatest.reshape(shape)


def _mean(counts: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> Estimate:
    """Everyone stands at the middle of their bin."""
    least, greatest = (
        np.where(counts > 0, counts * edge[:, None], 0).sum(axis=0) / counts.sum(axis=0)
        for edge in (lows, highs)
    )
    return (least + greatest) / 2, least, greatest


def _median(counts: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> Estimate:
    """As the Census interpolates: people are spread evenly over the bin that holds the middle."""
    half, columns = counts.sum(axis=0) / 2, np.arange(counts.shape[1])

    def middle(key: np.ndarray, reaches: np.ufunc) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(key, kind="stable")
        running = counts[order].cumsum(axis=0)
        place = reaches(running, half).argmax(axis=0)
        return order[place], running[place, columns]

    found, through = middle(lows + highs, np.greater_equal)
    share = 1 - (through - half) / counts[found, columns]
    value = lows[found] + share * (highs - lows)[found]
    least, greatest = lows[middle(lows, np.greater_equal)[0]], highs[middle(highs, np.greater)[0]]
    return np.where(np.isfinite(value), np.clip(value, least, greatest), np.nan), least, greatest
