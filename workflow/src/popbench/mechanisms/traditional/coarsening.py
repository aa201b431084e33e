"""Coarsening: wider values and larger regions, until no count is small."""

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
    """In each table and margin, rare values are merged into one, and then regions into the rest
    of their parent. What is merged is withheld, and a subtraction gives its sum."""

    threshold: int = Field(3, ge=2, le=1_000_000)

    label: ClassVar[str] = "Coarsening"
    strength: ClassVar[str] = "threshold"
    strengths: ClassVar[tuple[float, ...]] = (3, 5, 10)

    def protect(
        self, population: Population, published: Published, rng: np.random.Generator
    ) -> np.ndarray:
        records = count(replace(population, weight=None), published.queries)
        grids = [published.rows_of(grid.cells).reshape(grid.shape) for grid in published.grids]
        alone = set(range(len(records))).difference(*map(np.ravel, grids))
        withheld = np.zeros(records.shape, dtype=bool)
        for rows in [*grids, *np.array([*alone], dtype=int)[:, None]]:
            rare = self._rare_values(records[rows, 0])
            for axis, values in enumerate(rare):
                withheld[rows.compress(values, axis)] = True
            cells = _with_values_merged(records[rows], rare).reshape(-1, records.shape[1])
            withheld[rows] |= self._merged_regions(cells, population.schema.hierarchy)
        return withholding(count(population, published.queries), withheld)

    def _rare_values(self, table: np.ndarray) -> list[np.ndarray]:
        """For each axis of the whole population's table, the values to merge, rarest first."""
        rare, axes = [np.zeros(size, dtype=bool) for size in table.shape], range(table.ndim)
        people = [np.moveaxis(table, axis, 0).reshape(len(rare[axis]), -1).sum(1) for axis in axes]
        while (small := self._small(_with_values_merged(table, rare))).any():
            choices = []
            for axis, places in enumerate(np.nonzero(np.atleast_1d(small))[: table.ndim]):
                free = np.flatnonzero(~rare[axis])
                # If the merged value itself is too small, any other may join it.
                helps = free if (places == len(free)).any() else free[np.unique(places)]
                choices += [(people[axis][value], axis, value) for value in helps]
            if not choices:
                break
            _, axis, value = min(choices)
            rare[axis][value] = True
        return [values & (values.sum() > 1) for values in rare]

    def _merged_regions(self, cells: np.ndarray, hierarchy: Hierarchy) -> np.ndarray:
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


def _with_values_merged(table: np.ndarray, rare: list[np.ndarray]) -> np.ndarray:
    """Along each of the first axes, the other values and then the sum of the rare ones."""
    for axis, values in enumerate(rare):
        merged = table.compress(values, axis).sum(axis, keepdims=True)
        table = np.concatenate([table.compress(~values, axis), merged], axis)
    return table
