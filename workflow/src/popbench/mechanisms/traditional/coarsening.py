"""Coarsening: fewer features and larger regions, until no count is small."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import Field

from popbench.data.hierarchy import Hierarchy
from popbench.data.population import Population
from popbench.mechanisms.base import Range
from popbench.mechanisms.traditional import Traditional, withholding
from popbench.queries.counting import count
from popbench.queries.published import Published
from popbench.queries.workload import Workload


class Coarsening(Traditional):
    """A region gets a table, or a margin of it, whole or not at all.

    Those without it are merged into one region, the rest of their parent, which a subtraction
    gives. So values are coarsened to their totals, and regions to that rest.
    """

    threshold: int = Field(3, ge=2, le=1_000_000)

    label: ClassVar[str] = "Coarsening"
    strength: ClassVar[str] = "threshold"
    strengths: ClassVar[tuple[float, ...]] = (3, 5, 10)

    def protect(
        self, population: Population, published: Published, rng: np.random.Generator
    ) -> np.ndarray:
        records = count(replace(population, weight=None), published.queries)
        grids = [published.rows_of(grid.cells) for grid in published.grids]
        alone = set(range(len(records))).difference(*grids)
        withheld = np.zeros(records.shape, dtype=bool)
        for rows in [*grids, *np.array([*alone], dtype=int)[:, None]]:
            withheld[rows] |= self._merged(records[rows], population.schema.hierarchy)
        return withholding(count(population, published.queries), withheld)

    def _merged(self, cells: np.ndarray, hierarchy: Hierarchy) -> np.ndarray:
        """(nodes,), from one grid's (cells, nodes). A merged region's parts are merged too."""
        merged = np.array(self._small(cells).any(axis=0))
        for depth in range(1, hierarchy.n_levels):
            level, starts = hierarchy.level(depth), hierarchy.family_starts[depth]
            here, counts = merged[level], cells[:, level]
            above = merged[hierarchy.level(depth - 1)]
            here |= above[hierarchy.parent_places[depth]]
            rests = hierarchy.sum_up(counts * here, depth)
            for parent in np.flatnonzero(self._small(rests).any(axis=0) & ~above):
                family, rest = np.arange(starts[parent], starts[parent + 1]), rests[:, parent]
                # The smallest regions that can help join the rest. All together would do.
                while (short := self._small(rest)).any():
                    helps = family[~here[family] & counts[:, family][short].any(axis=0)]
                    joins = helps[counts[:, helps].sum(axis=0).argmin()]
                    here[joins], rest = True, rest + counts[:, joins]
        return merged

    def _small(self, counts: np.ndarray) -> np.ndarray:
        return (counts > 0) & (counts < self.threshold)

    def true_range(self, counts: np.ndarray, queries: Workload) -> Range:
        return np.nan_to_num(counts, nan=0), np.nan_to_num(counts, nan=np.inf)

    def unprotected(self) -> tuple[str, ...]:
        return ("Printed counts are exact, and together they may give away a withheld one.",)
