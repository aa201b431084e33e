"""The queries that fusion tracks in every region, and how much each one matters."""

from dataclasses import dataclass

import numpy as np

from popbench.data.rules import rules_of
from popbench.data.schema import Query
from popbench.mechanisms.fusion.design import MOST_COUNTS
from popbench.mechanisms.fusion.incidence import value_queries
from popbench.queries.workload import Workload

_MOST_QUERIES = 100_000


@dataclass(frozen=True, eq=False)
class Tracked:
    """Everyone comes first, then each value of each feature, then the known queries."""

    workload: Workload
    importance: np.ndarray  # (levels, queries)
    depth: int  # finer regions have only their populations tracked

    @property
    def n_nodes(self) -> int:
        return self.workload.schema.hierarchy.level(self.depth).stop


def track(known: Workload, values_importance: float, rng: np.random.Generator) -> Tracked:
    schema, hierarchy = known.schema, known.schema.hierarchy
    wanted: dict[Query, np.ndarray] = {}

    def want(query: Query, importance: float, depth: int | None = None) -> None:
        by_level = wanted.setdefault(schema.plainest(query), np.zeros(hierarchy.n_levels))
        by_level[: None if depth is None else depth + 1] += importance

    cells = {cell for table in known.tables for cell in table.cells}
    loose = [query for query in known.queries if query not in cells]
    published = len(loose) + sum(table.priority * len(table.rows) for table in known.tables)
    # Values carry what the release knows of queries that nobody has asked yet.
    each = min(values_importance * published / schema.offsets[-1], 1) if published else 1
    for query in [(), *value_queries(schema)]:
        want(query, each)
    for table in known.tables:
        for row in table.rows:
            want(row, table.priority, table.depth)
    for query in loose:
        want(query, 1)
    rules = rules_of(schema)
    queries = [query for query in wanted if rules.allows(query)]
    if len(queries) > _MOST_QUERIES:
        first = int(schema.offsets[-1]) + 1
        chosen = first + rng.choice(len(queries) - first, _MOST_QUERIES - first, replace=False)
        queries = queries[:first] + [queries[index] for index in np.sort(chosen)]
    fitting = np.cumsum(np.bincount(hierarchy.depths)) * len(queries) <= MOST_COUNTS
    importance = np.array([wanted[query] for query in queries]).T
    return Tracked(Workload(schema, tuple(queries)), importance, int(fitting.sum()) - 1)
