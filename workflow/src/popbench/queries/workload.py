"""Counting queries. Each one is answered at every node of the hierarchy."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from popbench.data.households import without_head
from popbench.data.schema import Condition, Query, Schema, query_from_json
from popbench.queries.tables import Table


def make_query(allowed: Mapping[int, Iterable[int]]) -> Query:
    """The one spelling of a query, so that equal queries compare equal."""
    return tuple((int(f), tuple(sorted({int(v) for v in allowed[f]}))) for f in sorted(allowed))


@dataclass(frozen=True, eq=False)
class Workload:
    schema: Schema
    queries: tuple[Query, ...]
    tables: tuple[Table, ...] = ()  # every cell of each is among the queries
    names: Mapping[Query, str] = field(default_factory=dict)  # those that a query file gave
    # Facts that follow from the queries alone and are slow to work out.
    cache: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.queries)

    @cached_property
    def k(self) -> int:
        """The most conditions in any query."""
        return max(map(len, self.queries), default=0)

    @cached_property
    def conditions(self) -> tuple[Condition, ...]:
        """The distinct conditions, in order of feature."""
        return tuple(sorted({condition for query in self.queries for condition in query}))

    @cached_property
    def terms(self) -> np.ndarray:
        """(queries, k) indices into `conditions`; `len(conditions)` pads and means 'anyone'."""
        index = {condition: i for i, condition in enumerate(self.conditions)}
        terms = np.full((len(self), max(self.k, 1)), len(index), dtype=np.int64)
        for row, query in enumerate(self.queries):
            terms[row, : len(query)] = [index[condition] for condition in query]
        return terms

    @cached_property
    def feature_sets(self) -> tuple[tuple[int, ...], ...]:
        return tuple(dict.fromkeys(tuple(f for f, _ in query) for query in self.queries))

    @cached_property
    def position(self) -> dict[Query, int]:
        return {query: row for row, query in enumerate(self.queries)}

    def cells_of(self, table: Table) -> np.ndarray:
        """Where a table's cells stand among the queries."""
        return np.array([self.position[cell] for cell in table.cells], dtype=np.int64)

    @cached_property
    def depths(self) -> np.ndarray:
        """The finest level at which each query is published, which only tables can limit."""
        depths = np.full(len(self), -1, dtype=np.int64)
        for table in self.tables:
            np.maximum.at(depths, self.cells_of(table), table.finest(self.schema))
        return np.where(depths < 0, self.schema.hierarchy.n_levels - 1, depths)

    def describe(self, index: int) -> str:
        """One query in the user's own words."""
        parts, query = [], self.queries[index]
        of_households = query in self._cells_of_households
        for position, codes in without_head(self.schema, query) if of_households else query:
            feature = self.schema.features[position]
            labels = " or ".join(feature.labels[code] or "(blank)" for code in codes)
            parts.append(f"{feature.name} = {labels}")
        if of_households:
            return f"households with {' & '.join(parts)}" if parts else "households"
        return " & ".join(parts) or "everyone"

    @cached_property
    def _cells_of_households(self) -> set[Query]:
        return {cell for t in self.tables if t.counts == "households" for cell in t.cells}

    def to_json(self) -> dict[str, Any]:
        """Everything but the schema."""
        return {
            "queries": self.queries,
            "tables": [asdict(table) for table in self.tables],
            "names": list(self.names.items()),
        }

    @classmethod
    def from_json(cls, schema: Schema, stored: dict[str, Any] | list[Any]) -> "Workload":
        """From `to_json`, or from a bare list of queries."""
        if not isinstance(stored, dict):
            stored = {"queries": stored, "tables": [], "names": []}
        return cls(
            schema,
            tuple(map(query_from_json, stored["queries"])),
            tuple(map(Table.from_json, stored["tables"])),
            {query_from_json(query): name for query, name in stored["names"]},
        )
