"""Each region's population: settled at the root, then shared out level by level."""

import numpy as np
from scipy.special import ndtri

from popbench import limits
from popbench.data.schema import Schema
from popbench.mechanisms.fusion.counts.family import Family, from_below
from popbench.mechanisms.fusion.counts.measuring import Heard

_CERTAIN = 1e12  # the precision of an exact count
_FEWEST_TO_LEARN_FROM = 300  # regions
_GRID, _STEPS_IN_SIGMA = 160, 4
_QUANTILES = np.linspace(0, 1, 41)[1:-1]


class Sizes:
    """`people` add up, and are filled in by `settle`, one level after another."""

    def __init__(
        self,
        schema: Schema,
        heard: Heard,
        exact: np.ndarray | None,
        modelled: np.ndarray,
        doubt: np.ndarray,
    ) -> None:
        """`modelled` has the model's sizes for the first levels, and `doubt` their variances."""
        self._hierarchy = hierarchy = schema.hierarchy
        self._possible = schema.inhabited_nodes
        self._known = np.where(self._possible, np.nan, 0)
        if exact is not None:
            self._known[: len(exact)] = exact
        self._values, self._precisions = list(heard.values), list(heard.precisions)
        for depth in range(hierarchy.n_levels):
            here = self._known[hierarchy.level(depth), None]
            self._values[depth] = np.where(np.isnan(here), self._values[depth], here)
            self._precisions[depth] = np.where(np.isnan(here), self._precisions[depth], _CERTAIN)
        from_below(hierarchy, self._values, self._precisions)
        self._modelled, self._doubt = modelled, doubt
        self.people = np.zeros(hierarchy.n_nodes, dtype=np.int64)
        self.variances = np.zeros(hierarchy.n_nodes)

    def settle(
        self, depth: int, pull: np.ndarray | float = 0, more: np.ndarray | float = 0
    ) -> None:
        """Other evidence comes as its precision, `more`, and that times its estimate, `pull`."""
        precision = self._precisions[depth][:, 0]
        noise = 1 / (precision + more + 1e-100)
        means = (precision * self._values[depth][:, 0] + pull) * noise
        level = self._hierarchy.level(depth)
        free = np.isnan(self._known[level])
        if depth == 0:
            if noise[0] > 1e50:
                means, noise = self._modelled[:1], self._doubt[:1]
            self.people[0], self.variances[0] = np.rint(np.clip(means[0], 0, limits.ROWS)), noise[0]
            return
        family, parents = Family(self._hierarchy, depth), self._hierarchy.level(depth - 1)
        totals = self.people[parents]
        if level.stop <= len(self._modelled):
            shares = family.shares(self._modelled[level] * self._possible[level])
            means, noise = _with_guess(
                means, noise, shares * totals[family.parent], self._doubt[depth], free
            )
        elif free.any() and np.sqrt(np.median(noise[free])) > 30 * (totals.sum() / free.sum() + 1):
            means = family.shares(1.0 * free) * totals[family.parent]
            noise = means**2 + means
        elif free.sum() >= _FEWEST_TO_LEARN_FROM:
            means, noise = _like_the_others(means, noise, free, family, totals)
        means = np.where(free, np.maximum(means, 0), self._known[level])
        noise = np.where(free, noise + 1e-9, 0)
        self.people[level] = family.round(family.reconcile(means, noise, totals), totals)
        self.variances[level] = family.given_parents(noise, self.variances[parents])


def _with_guess(
    means: np.ndarray, noise: np.ndarray, guess: np.ndarray, doubt: float, free: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Weigh measurements against the model, whose error is learned from how far they differ."""
    shape = doubt * (0.5 + 0.5 * guess / (guess.mean() + 1e-9))
    multiples = np.geomspace(0.1, 1e4, 41)[:, None]
    both = multiples * shape[free] + noise[free]
    cost = np.sum((means - guess)[free] ** 2 / both + np.log(both), axis=1)
    prior = multiples[np.argmin(cost + np.log(multiples[:, 0]) ** 2)] * shape
    trust = prior / (prior + noise)
    return guess + trust * (means - guess), trust * noise


def _like_the_others(
    means: np.ndarray, noise: np.ndarray, free: np.ndarray, family: Family, totals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Empirical Bayes for small regions: many are empty, and a few are large.

    Siblings all take the same quantile of their posteriors, the one at which they add up. That
    gives the least absolute error, and leaves a region empty where it most likely is.
    """
    sigma = np.sqrt(np.median(noise[free]))
    step = max(round(sigma / _STEPS_IN_SIGMA), 1)
    normal = ndtri(_QUANTILES)
    quantiles = np.maximum(means[:, None] + np.sqrt(noise)[:, None] * normal, 0) * free[:, None]
    noise = noise.copy()
    # Regions in crowded parents are unlike those in sparse ones, so each kind has its own prior.
    crowding = (totals / np.maximum(family.sum(1.0 * free), 1))[family.parent]
    kinds = np.array_split(
        np.flatnonzero(free)[np.argsort(crowding[free], kind="stable")],
        min(free.sum() // _FEWEST_TO_LEARN_FROM, 12),
    )
    grid, seen = step * np.arange(_GRID), step * np.arange(-5 * _STEPS_IN_SIGMA, _GRID)
    likelihood = np.exp(-0.5 * (seen[:, None] - grid) ** 2 / (sigma**2 + (step**2 - 1) / 12 + 1e-2))
    likelihood = likelihood / likelihood.sum(axis=0) + 1e-300
    for kind in kinds:
        place = np.maximum(np.rint((means[kind] - seen[0]) / step).astype(np.int64), 0)
        histogram = np.bincount(place[place < len(seen)], minlength=len(seen))
        prior = 1 / (np.arange(_GRID) + 1.0)
        prior[0] *= 3
        for _ in range(40):  # stopping early keeps the prior smooth
            prior = prior * ((histogram / (likelihood @ prior)) @ likelihood) + 1e-6
        posterior = likelihood * prior
        posterior /= posterior.sum(axis=1, keepdims=True)
        below = np.cumsum(posterior, axis=1)
        table = np.array([np.interp(_QUANTILES, row, grid + (step - 1) / 2, 0) for row in below])
        small = place < len(seen) - 10 * _STEPS_IN_SIGMA
        quantiles[kind[small]] = table[place[small]]
        noise[kind[small]] = (posterior @ grid**2.0 - (posterior @ grid) ** 2)[place[small]]
    sums = family.sum(quantiles)
    upper = np.clip(np.sum(sums < totals[:, None], axis=1), 1, len(_QUANTILES) - 1)
    low, high = (sums[np.arange(len(sums)), column] for column in (upper - 1, upper))
    part = np.clip((totals - low) / np.maximum(high - low, 1e-9), 0, 1)[family.parent]
    rows, upper = np.arange(len(means)), upper[family.parent]
    return (1 - part) * quantiles[rows, upper - 1] + part * quantiles[rows, upper], noise
