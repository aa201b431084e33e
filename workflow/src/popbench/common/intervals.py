"""Means over seeds, their differences and ratios, with Student and Welch intervals."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

BySeed = Mapping[int, float]
ALPHA = 0.05


@dataclass(frozen=True)
class Interval:
    """A limit is NaN where one seed leaves it unknown."""

    value: float
    low: float
    high: float
    seeds: int

    @property
    def columns(self) -> tuple[float, float, float]:
        """As result tables store it: mean, low, high."""
        return self.value, self.low, self.high

    def clipped(self, least: float, most: float = math.inf) -> "Interval":
        """Cut to the values that the quantity can take."""
        low, high = np.clip([self.low, self.high], least, most).tolist()
        return Interval(self.value, low, high, self.seeds)


@dataclass(frozen=True)
class SeedStatistic:
    """A mean over seeds, or a difference or a ratio of two, with its standard error."""

    value: float
    error: float  # standard error; of the logarithm, for a ratio
    freedom: float
    seeds: int
    is_ratio: bool = False

    def interval(self, alpha: float = ALPHA) -> Interval:
        reach = self.error * float(stdtrit(self.freedom, 1 - alpha / 2)) if self.error else 0.0
        if self.is_ratio:
            factor = math.exp(min(reach, 700))
            return Interval(self.value, self.value / factor, self.value * factor, self.seeds)
        return Interval(self.value, self.value - reach, self.value + reach, self.seeds)


def average(runs: BySeed) -> float:
    return math.fsum(runs.values()) / len(runs)


def mean(runs: BySeed) -> SeedStatistic:
    values = np.array(list(runs.values()), dtype=float)
    if len(values) < 2:
        return SeedStatistic(average(runs), math.nan, 1, 1)
    error = values.std(ddof=1) / math.sqrt(len(values)) if np.ptp(values) else 0.0
    return SeedStatistic(average(runs), float(error), len(values) - 1, len(values))


def mean_within(draws: Iterable[float], least: float, most: float = math.inf) -> Interval:
    """The mean of the draws that are not NaN, with its interval cut to the quantity's range."""
    runs = dict(enumerate(value for value in draws if not math.isnan(value)))
    if not runs:
        return Interval(math.nan, math.nan, math.nan, 0)
    found = mean(runs).interval().clipped(least, most)
    # Rounding keeps 40 draws of 0.9 from missing a target of 0.9.
    value, low, high = (round(each, 12) if len(runs) > 1 else each for each in found.columns)
    return Interval(value, low, high, len(runs))


def difference(first: BySeed, second: BySeed) -> SeedStatistic:
    a, b = mean(first), mean(second)
    return SeedStatistic(a.value - b.value, *_welch(a.error, a, b.error, b), min(a.seeds, b.seeds))


def ratio(top: BySeed, bottom: BySeed) -> SeedStatistic:
    """Of two means that are not negative, by the delta method on the logarithm. 0/0 is 1."""
    a, b = mean(top), mean(bottom)
    value = a.value / b.value if b.value else (math.inf if a.value else 1.0)
    spread = _welch(a.error / (a.value or 1), a, b.error / (b.value or 1), b)
    return SeedStatistic(value, *spread, min(a.seeds, b.seeds), is_ratio=True)


def smallest(estimates: Sequence[SeedStatistic]) -> Interval:
    """The least of several quantities.

    The true least one lies above its own lower limit, so the lowest lower limit needs no
    correction. Any upper limit may come out too low by chance, so those share ALPHA. A quantity
    with one seed leaves the lower limit unknown, but the others still give an upper one.
    """
    return Interval(
        min(each.value for each in estimates),
        float(np.min([each.interval().low for each in estimates])),
        float(np.fmin.reduce([each.interval(ALPHA / len(estimates)).high for each in estimates])),
        min(each.seeds for each in estimates),
    )


def largest(estimates: Sequence[SeedStatistic]) -> Interval:
    """The mirror image of `smallest`."""
    return Interval(
        max(each.value for each in estimates),
        float(np.fmax.reduce([each.interval(ALPHA / len(estimates)).low for each in estimates])),
        float(np.max([each.interval().high for each in estimates])),
        min(each.seeds for each in estimates),
    )


def _welch(
    error_a: float, a: SeedStatistic, error_b: float, b: SeedStatistic
) -> tuple[float, float]:
    """The standard error of a sum of two independent terms, and its degrees of freedom."""
    error = math.hypot(error_a, error_b)
    if not error > 0:
        return error, 1.0
    return error, 1 / ((error_a / error) ** 4 / a.freedom + (error_b / error) ** 4 / b.freedom)
