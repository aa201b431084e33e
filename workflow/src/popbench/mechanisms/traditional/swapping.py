"""Targeted record swapping, after ONS and sdcMicro's `recordSwap`."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import Field

from popbench.data.population import Population
from popbench.mechanisms.base import Range
from popbench.mechanisms.traditional import Traditional
from popbench.queries.counting import count
from popbench.queries.published import Published
from popbench.queries.workload import Workload

_TRIES = 8  # to find a partner at one level, before looking further away


class Swapping(Traditional):
    """Rare households trade places. The records are real, so only their tables are released."""

    rate: float = Field(0.08, gt=0, le=1)

    label: ClassVar[str] = "Swapping"
    strength: ClassVar[str] = "rate"
    strengths: ClassVar[tuple[float, ...]] = (0.02, 0.08, 0.25, 0.5)

    def protect(
        self, population: Population, published: Published, rng: np.random.Generator
    ) -> np.ndarray:
        return count(self.swapped(population, published.workload, rng), published.queries)

    def swapped(
        self, population: Population, workload: Workload, rng: np.random.Generator
    ) -> Population:
        """Households are drawn in proportion to the risk of their rarest member. Each is paired
        with another that was drawn, of its size, in another region that is as near as can be."""
        hierarchy, given = population.schema.hierarchy, population.household
        _, first, household, size = np.unique(
            np.arange(len(population)) if given is None else given,
            return_index=True,
            return_inverse=True,
            return_counts=True,
        )
        region, risk = population.region[first], np.zeros(len(size))
        np.maximum.at(risk, household, _risks(population, workload))
        drawn = np.argsort(rng.exponential(size=len(size)) / risk)[: round(self.rate * len(size))]
        for depth in np.arange(hierarchy.n_levels - 1)[::-1].repeat(_TRIES):
            group = hierarchy.lineages[region[drawn], depth] * (size.max(initial=0) + 1)
            group += size[drawn]
            order = np.lexsort((rng.random(len(drawn)), group))
            a, b = order[:-1:2], order[1::2]
            fit = (group[a] == group[b]) & (region[drawn[a]] != region[drawn[b]])
            a, b = a[fit], b[fit]
            region[drawn[a]], region[drawn[b]] = region[drawn[b]], region[drawn[a]]
            drawn = np.delete(drawn, np.r_[a, b])
        return replace(population, region=region[household])

    def true_range(self, counts: np.ndarray, queries: Workload) -> Range:
        """Counts for the whole population are exact, and so is each region's number of people."""
        exact = np.zeros(counts.shape, dtype=bool)
        exact[:, 0] = True
        exact[[not query and not queries.schema.weight for query in queries.queries]] = True
        return np.where(exact, counts, 0), np.where(exact, counts, np.inf)

    def unprotected(self) -> tuple[str, ...]:
        return ("Households that were not swapped are counted exactly, where they live.",)


def _risks(population: Population, workload: Workload) -> np.ndarray:
    """(people,): 1 over the fewest people in their region who share a table's features with them.
    Without tables, each feature counts alone."""
    sizes, risks = population.schema.sizes, np.zeros(len(population))
    tables = {tuple(table.partition) for table in workload.tables}
    for features in tables or [(feature,) for feature in range(len(sizes))]:
        cell = population.region.astype(np.int64)
        for feature in features:
            cell = cell * sizes[feature] + population.codes[feature]
        _, place, alike = np.unique(cell, return_inverse=True, return_counts=True)
        risks = np.maximum(risks, 1 / alike[place])
    return risks
