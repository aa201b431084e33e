"""The cell key method of the ABS, ONS and Eurostat."""

import math
from dataclasses import replace
from functools import cache
from typing import ClassVar

import numpy as np
from pydantic import Field

from popbench.data.population import Population
from popbench.mechanisms.base import Range
from popbench.mechanisms.traditional import Traditional
from popbench.queries.counting import count
from popbench.queries.published import Published
from popbench.queries.workload import Workload

KEYS = 4096


class CellKey(Traditional):
    """A cell's change is looked up from its count and from the sum of its records' keys."""

    variance: float = Field(1, ge=0.01, le=100)
    largest_change: int | None = Field(None, ge=1, le=30)

    label: ClassVar[str] = "Cell keys"
    strength: ClassVar[str] = "variance"
    strengths: ClassVar[tuple[float, ...]] = (0.25, 1, 3, 10)

    @property
    def reach(self) -> int:
        """Unless it is given, 2 for a variance of 1 and 5 for 3, as in ptable's examples."""
        return self.largest_change or max(math.ceil(3 * math.sqrt(self.variance) - 1), 1)

    def protect(
        self, population: Population, published: Published, rng: np.random.Generator
    ) -> np.ndarray:
        keys = rng.integers(KEYS, size=len(population))
        records, key_sums = (
            count(replace(population, weight=weight), published.queries) for weight in (None, keys)
        )
        table = perturbation_table(self.reach, self.variance)
        perturbed = records + table[np.minimum(records, self.reach), key_sums % KEYS]
        if population.weight is None:
            return perturbed
        mean_weights = count(population, published.queries) / np.maximum(records, 1)
        return np.rint(perturbed * mean_weights).astype(np.int64)

    def true_range(self, counts: np.ndarray, queries: Workload) -> Range:
        """Zeros stay zero, so any other count shows that someone is there."""
        reach = np.inf if queries.schema.weight else self.reach
        return np.maximum(counts - reach, counts > 0), counts + reach

    def unprotected(self) -> tuple[str, ...]:
        return (
            "Zeros are never changed, so any other count shows that someone is there.",
            "The records' keys are drawn anew for each release, so two releases can be averaged.",
        )


@cache
def perturbation_table(reach: int, variance: float) -> np.ndarray:
    """The change for each (count, cell key). The last row serves all larger counts too."""
    table = np.zeros((reach + 1, KEYS), dtype=np.int64)
    for true in range(1, reach + 1):
        changes = np.arange(-true, reach + 1)
        ends = np.cumsum(_chances(changes, variance))[:-1]
        table[true] = changes[np.searchsorted(ends, (np.arange(KEYS) + 0.5) / KEYS)]
    return table


def _chances(changes: np.ndarray, variance: float) -> np.ndarray:
    """As in sdcTools' ptable: the most entropy with mean 0 and at most this variance, where no
    change is likelier than a smaller one in its direction."""
    from scipy.optimize import LinearConstraint, minimize

    steps = np.diff(np.eye(len(changes)), axis=0) * np.where(changes[1:] > 0, -1, 1)[:, None]
    rules = [
        LinearConstraint([changes**0, changes], [1, 0], [1, 0]),
        LinearConstraint(changes**2 / variance, ub=1),
        LinearConstraint(steps, lb=0),
    ]
    start = np.exp(-np.abs(changes) / math.sqrt(variance))
    return minimize(
        lambda p: (p @ np.log(p), np.log(p) + 1),
        start / start.sum(),
        jac=True,
        method="SLSQP",
        bounds=[(1e-12, 1)] * len(changes),
        constraints=rules,
        options={"ftol": 1e-10, "maxiter": 1000},
    ).x
