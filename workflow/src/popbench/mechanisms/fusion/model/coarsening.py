"""The model sees fewer levels and values than the schema has, where it could not learn them all."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from popbench.data.hierarchy import Hierarchy
from popbench.data.population import Population
from popbench.data.schema import Feature, Query, Schema
from popbench.mechanisms.fusion.design import NEVER_MERGED
from popbench.mechanisms.fusion.model.mixture import Mixture
from popbench.queries.workload import Workload


def down_to(schema: Schema, depth: int) -> Schema:
    """The schema without the levels below `depth`."""
    hierarchy = schema.hierarchy
    if depth == hierarchy.n_levels - 1:
        return schema
    top = Hierarchy(hierarchy.columns[:depth], hierarchy.paths[hierarchy.level(depth)])
    return Schema(schema.features, top, impossible=schema.impossible)


@dataclass(frozen=True, eq=False)
class Coarsening:
    fine: Schema
    depth: int
    groups: tuple[np.ndarray, ...]  # for each feature, the group of each value
    counts: tuple[np.ndarray, ...]  # likewise, positive estimates of the counts

    @classmethod
    def of(cls, fine: Schema, depth: int, counts: list[np.ndarray], most: int) -> "Coarsening":
        """Join neighbouring rare values of large features, until there are about `most` in all."""
        least = 0.0
        while True:
            groups = tuple(_runs(c, least if len(c) > NEVER_MERGED else 0) for c in counts)
            sizes = [group[-1] + 1 for group in groups]
            if sum(sizes) <= most or max(sizes) <= NEVER_MERGED:
                return cls(fine, depth, groups, tuple(counts))
            least = max(1.2 * least, min(c.min() for c in counts))

    @cached_property
    def schema(self) -> Schema:
        features = (Feature("", ("",) * int(group[-1] + 1)) for group in self.groups)
        return Schema(tuple(features), down_to(self.fine, self.depth).hierarchy)

    def people(self, population: Population) -> Population:
        """Also for a prior, which keeps only the levels that both have."""
        hierarchy = population.schema.hierarchy
        depth = min(self.depth, hierarchy.n_levels - 1)
        codes = [g.astype(np.uint16)[c] for g, c in zip(self.groups, population.codes, strict=True)]
        region = hierarchy.ancestors(depth)[population.region]
        return Population(down_to(self.schema, depth), np.array(codes), region)

    def sums(self, by_value: list[np.ndarray]) -> np.ndarray:
        """Each group's sum, for all features end to end."""
        return np.concatenate([*map(np.bincount, self.groups, by_value)])

    def workload(self, queries: tuple[Query, ...]) -> Workload:
        """Those of the queries that split no group."""
        whole = {}
        for feature, codes in {condition for query in queries for condition in query}:
            touched = np.unique(self.groups[feature][list(codes)])
            if np.isin(self.groups[feature], touched).sum() == len(codes):
                whole[feature, codes] = (feature, tuple(touched.tolist()))
        kept = (tuple(map(whole.__getitem__, q)) for q in queries if all(c in whole for c in q))
        return Workload(self.schema, tuple(kept))

    @cached_property
    def splitting(self) -> sparse.csr_array:
        """(values, groups): each value's share of its group, the same everywhere."""
        group = np.concatenate([*map(np.add, self.groups, self.schema.offsets)])
        shares = np.concatenate(self.counts) / self.sums(list(self.counts))[group]
        return sparse.csr_array((shares.astype(np.float32), group, np.arange(len(group) + 1)))

    def refine(self, model: Mixture) -> Mixture:
        return Mixture(down_to(self.fine, self.depth), self.splitting @ model.chances, model.people)


def _runs(counts: np.ndarray, least: float) -> np.ndarray:
    """Number runs of values that hold `least` people. A value that large stands alone."""
    groups, group, held = [], -1, np.inf
    for count in counts.tolist():
        if held >= least or count >= least:
            group, held = group + 1, 0.0
        groups.append(group)
        held += count
    return np.array(groups)
