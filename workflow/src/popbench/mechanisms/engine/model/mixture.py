"""A mixture of product distributions, with its own weights in each region."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.mechanisms.mixture.queries import MixtureQueries
from popbench.mechanisms.rounding import draw
from popbench.queries.workload import Workload


@dataclass(frozen=True, eq=False)
class Mixture:
    schema: Schema
    chances: np.ndarray  # (values, components)
    people: np.ndarray  # (leaves, components)

    @classmethod
    def mean_of(cls, fits: Sequence["Mixture"]) -> "Mixture":
        chances = np.hstack([fit.chances for fit in fits])
        return cls(fits[0].schema, chances, np.hstack([fit.people for fit in fits]) / len(fits))

    @property
    def mean_row(self) -> np.ndarray:
        """Each value's share of the people."""
        return self.chances @ (self.people.sum(axis=0) / self.people.sum())

    def shares(self, workload: Workload, depth: int) -> np.ndarray:
        """(queries, regions at `depth`): the share of each region's people in each query."""
        people = self._people_at(depth)
        weights = np.ascontiguousarray((people / people.sum(axis=0)).T)
        return MixtureQueries(workload).answers(self.chances, weights).astype(np.float64)

    def marginal(self, features: Sequence[int], depth: int) -> np.ndarray:
        """(cells, regions at `depth`): the expected table of some features."""
        tables, product = (
            np.split(self.chances, self.schema.offsets[1:-1]),
            np.ones_like(self.chances[:1]),
        )
        for feature in features:
            product = (product[:, None] * tables[feature]).reshape(-1, product.shape[1])
        return (product @ self._people_at(depth)).astype(np.float64)

    def _people_at(self, depth: int) -> np.ndarray:
        """(components, regions at `depth`)."""
        hierarchy = self.schema.hierarchy
        return hierarchy.sums_above(self.people.T, hierarchy.n_levels - 1)[depth]

    def sample(self, rows: int, rng: np.random.Generator) -> tuple[Population, np.ndarray]:
        """Records by randomised rounding, and the component that each came from."""
        place = draw(np.zeros(rows), self.people.reshape(1, -1), rng)
        region, component = np.divmod(place, self.people.shape[1])
        return Population(self.schema, self.values_for(component, rng), region), component

    def values_for(self, component: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """(features, people) codes."""
        tables = np.split(self.chances, self.schema.offsets[1:-1])
        return np.array([draw(component, table.T, rng) for table in tables], dtype=np.uint16)


def independent(schema: Schema, counts: np.ndarray, total: float) -> Mixture:
    """Unrelated features with these counts of their values, in regions of one size."""
    sums = np.repeat(np.add.reduceat(counts, schema.offsets[:-1]), schema.sizes)
    people = np.full((schema.hierarchy.n_leaves, 1), total / schema.hierarchy.n_leaves)
    return Mixture(schema, (counts / sums).astype(np.float32)[:, None], people.astype(np.float32))
