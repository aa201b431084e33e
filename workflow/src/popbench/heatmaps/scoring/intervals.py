"""Means over draws, with their intervals."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float


def estimate(metric: str, draws: Sequence[float] | np.ndarray) -> Estimate:
    """The mean and its 95% Student interval, cut to the metric's range. One draw gives none."""
    values = np.asarray(draws, dtype=float)
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return Estimate(float(values[0]) if len(values) else math.nan, math.nan, math.nan)
    mean = float(values.mean())
    half = float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1)) / math.sqrt(len(values))
    least = -1.0 if metric == "spearman" else 0.0
    most = math.inf if metric == "phantoms" else 1.0
    # Rounding keeps 40 draws of 0.9 from missing a target of 0.9.
    bounds = (mean, max(mean - half, least), min(mean + half, most))
    return Estimate(*(round(value, 12) for value in bounds))
