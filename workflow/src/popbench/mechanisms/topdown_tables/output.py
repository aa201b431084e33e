"""Released tables, and the records behind them where there are any."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from popbench.data.population import Population
from popbench.data.schema import Query
from popbench.mechanisms.base import Output
from popbench.mechanisms.topdown_tables.design import Design
from popbench.mechanisms.topdown_tables.integers import Counts
from popbench.queries.counting import count
from popbench.queries.workload import Workload


class RowFinder:
    """Finds queries among the rows of the published tables."""

    def __init__(self, design: Design) -> None:
        self._schema = design.schema
        self._tallies = design.published
        self._rows = [
            {self._schema.plainest(query): row for row, query in enumerate(tally.table.rows)}
            for tally in design.published
        ]

    def gather(self, workload: Workload, rows_of: Callable[[int], np.ndarray]) -> np.ndarray | None:
        """Each query's entry of `rows_of(table)`, or None if a query is in no table.

        Tables may differ by rounding on a margin that they share, so each answers for its own rows.
        """
        queries = [self._schema.plainest(query) for query in workload.queries]
        asked = set(queries)
        if whole := [index for index, rows in enumerate(self._rows) if rows.keys() == asked]:
            index = max(whole, key=lambda i: (self._tallies[i].depth, i))
            return rows_of(index)[[self._rows[index][query] for query in queries]]
        held = [[i for i, query in enumerate(queries) if query in rows] for rows in self._rows]
        if len(set().union(*held)) < len(queries):
            return None
        answers = None if queries else rows_of(0)[:0]
        for index, positions in self._owners(queries, held).items():
            values = rows_of(index)[[self._rows[index][queries[i]] for i in positions]]
            if answers is None:
                answers = np.zeros((len(queries), *values.shape[1:]), dtype=values.dtype)
            answers[positions] = values
        return answers

    def _owners(self, queries: Sequence[Query], held: list[list[int]]) -> dict[int, list[int]]:
        """A query goes to a table that has it as a cell, and among those to the deepest."""
        best: dict[int, tuple[bool, int, int]] = {}
        for index, (tally, found) in enumerate(zip(self._tallies, held, strict=True)):
            cells = set(map(self._schema.plainest, tally.table.cells))
            for i in found:
                claim = queries[i] in cells, tally.depth, index
                best[i] = max(best.get(i, claim), claim)
        owners: dict[int, list[int]] = {}
        for position, (_, _, index) in best.items():
            owners.setdefault(index, []).append(position)
        return owners


class ReleasedTables(Output):
    def __init__(self, counts: Counts) -> None:
        self.counts, self.finder = counts, RowFinder(counts.design)

    def answer(self, workload: Workload) -> np.ndarray | None:
        found = self.finder.gather(workload, self.counts.rows)
        if found is None and self.records is not None:
            return count(self.records, workload)
        return found

    @cached_property
    def records(self) -> Population | None:  # type: ignore[override]
        """Only if the tables tell every value and leaf apart, so that none has to be made up."""
        if self.counts.joint is None:
            return None
        (joint, people), schema = self.counts.joint, self.counts.design.schema
        features = range(len(schema.sizes))
        detailed = all(len(set(joint.group_of(f).tolist())) == schema.sizes[f] for f in features)
        deepest = max(tally.depth for tally in self.counts.design.published)
        if not detailed or joint.has_outside or deepest < schema.hierarchy.n_levels - 1:
            return None
        leaves, slots = np.nonzero(people.T)
        repeats = people[slots, leaves]
        codes = np.array([joint.example_codes(feature) for feature in features], dtype=np.uint16)
        region = np.flatnonzero(schema.inhabited)[leaves]
        return Population(schema, codes[:, slots].repeat(repeats, axis=1), region.repeat(repeats))
