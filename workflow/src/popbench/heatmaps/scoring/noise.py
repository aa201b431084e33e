"""The map's noise: Laplace, in thousandths of a count so that it can be drawn exactly."""

import math

import numpy as np

STEPS_PER_COUNT = 1000


def unit_noise(rng: np.random.Generator, cells: int) -> np.ndarray:
    up, down = rng.standard_exponential((2, cells))
    return up - down


def with_noise(counts: np.ndarray, unit: np.ndarray, scale: float) -> np.ndarray:
    """A trial release, for scoring only."""
    return counts + np.rint(unit * (scale * STEPS_PER_COUNT)) / STEPS_PER_COUNT


def noise_interval(scale: float) -> float:
    """The noise is within ± this much 95% of the time."""
    return scale * math.log(20)
