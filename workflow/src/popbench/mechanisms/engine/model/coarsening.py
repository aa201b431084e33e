"""The model joins rare values of large features, since it could not learn them all."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from popbench.data.population import Population
from popbench.data.schema import Feature, Schema
from popbench.mechanisms.engine.model.mixture import Mixture
from popbench.mechanisms.engine.model.settings import NEVER_MERGED
from popbench.queries.workload import Workload


@dataclass(frozen=True, eq=False)
class Coarsening:
    fine: Schema
    groups: tuple[np.ndarray, ...]  # for each feature, the group of each value
    counts: tuple[np.ndarray, ...]  # likewise, positive estimates of the counts

    @classmethod
    def of(cls, fine: Schema, counts: list[np.ndarray], most: int) -> "Coarsening":
        """Join neighbouring rare values of large features, until there are about `most` in all."""
        least = 0.0
        while True:
            groups = tuple(_runs(c, least if len(c) > NEVER_MERGED else 0) for c in counts)
            sizes = [group[-1] + 1 for group in groups]
            if sum(sizes) <= most or max(sizes) <= NEVER_MERGED:
                return cls(fine, groups, tuple(counts))
            least = max(1.2 * least, min(c.min() for c in counts))

    @cached_property
    def schema(self) -> Schema:
        features = (Feature("", ("",) * int(group[-1] + 1)) for group in self.groups)
        return Schema(tuple(features), self.fine.hierarchy)

    @cached_property
    def values(self) -> Workload:
        """A query for each group, on the fine schema."""
        queries = (
            ((feature, tuple(np.flatnonzero(groups == group).tolist())),)
            for feature, groups in enumerate(self.groups)
            for group in range(groups[-1] + 1)
        )
        return Workload(self.fine, tuple(queries))

    def people(self, population: Population) -> Population:
        codes = [groups[c] for groups, c in zip(self.groups, population.codes, strict=True)]
        schema = Schema(self.schema.features, population.schema.hierarchy)
        return Population(schema, np.array(codes), population.region)

    def sums(self, by_value: np.ndarray) -> np.ndarray:
        """Each group's sum, for all features end to end."""
        return np.bincount(self._group_of, by_value)

    @cached_property
    def splitting(self) -> sparse.csr_array:
        """(values, groups): each value's share of its group, the same everywhere."""
        counts, group = np.concatenate(self.counts), self._group_of
        shares = (counts / self.sums(counts)[group]).astype(np.float32)
        return sparse.csr_array((shares, group, np.arange(len(group) + 1)))

    def refine(self, model: Mixture) -> Mixture:
        return Mixture(self.fine, self.splitting @ model.chances, model.people)

    @cached_property
    def _group_of(self) -> np.ndarray:
        return np.concatenate([*map(np.add, self.groups, self.schema.offsets)])


def _runs(counts: np.ndarray, least: float) -> np.ndarray:
    """Number runs of values that hold `least` people. A value that large stands alone."""
    groups, group, held = [], -1, np.inf
    for count in counts.tolist():
        if held >= least or count >= least:
            group, held = group + 1, 0.0
        groups.append(group)
        held += count
    return np.array(groups)
