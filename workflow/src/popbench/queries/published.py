"""Every count that a workload puts in print, totals included, and the sums that tie them."""

import itertools
from collections.abc import Iterable, Iterator
from functools import cached_property, reduce

import numpy as np
from scipy import sparse

from popbench.data.schema import Query
from popbench.queries.derivation import tables_among
from popbench.queries.tables import Axis, Table
from popbench.queries.workload import Workload


class Published:
    """A count that stands in two tables is one row here. Arrays are (queries, nodes)."""

    def __init__(self, workload: Workload) -> None:
        self.workload, self.schema = workload, workload.schema
        schema, hierarchy = self.schema, self.schema.hierarchy
        in_tables = {cell for table in workload.tables for cell in table.cells}
        loose = [schema.plainest(query) for query in workload.queries if query not in in_tables]
        depths = dict.fromkeys(loose, hierarchy.n_levels - 1)
        grids = [*tables_among(schema, loose), *itertools.chain(*map(_grids, workload.tables))]
        # The tables and their margins. No two cells of one grid overlap.
        self.grids = list({(grid.cells, grid.depth): grid for grid in grids}.values())
        for grid in self.grids:
            for query in map(schema.plainest, grid.cells):
                depths[query] = max(depths.get(query, 0), grid.finest(schema))
        self.queries = Workload(schema, tuple(depths))
        self.depths = np.array([*depths.values()], dtype=np.int64)

    @classmethod
    def of(cls, workload: Workload) -> "Published":
        if "published" not in workload.cache:
            workload.cache["published"] = cls(workload)
        return workload.cache["published"]

    @cached_property
    def in_print(self) -> np.ndarray:
        """False below a table's `down_to`."""
        return self.depths[:, None] >= self.schema.hierarchy.depths

    def rows_of(self, queries: Iterable[Query]) -> np.ndarray:
        """Where the queries stand here, or −1."""
        position, plainest = self.queries.position, self.schema.plainest
        return np.array([position.get(plainest(query), -1) for query in queries], dtype=np.int64)

    def equations(self, nodes: np.ndarray | None = None) -> sparse.csr_array:
        """E, with E @ counts[:, nodes].ravel() = 0: each row has +1 for parts and −1 for a total.

        They hold within tables, between tables and across regions, among the counts in print.
        `nodes` rise, and hold the parent of each.
        """
        hierarchy = self.schema.hierarchy
        nodes = np.arange(hierarchy.n_nodes) if nodes is None else nodes
        below, eye = np.arange(1, len(nodes)), sparse.eye_array(len(nodes), format="csr")
        above = np.searchsorted(nodes, hierarchy.parents[nodes[1:]])
        families = sparse.csr_array((np.ones(len(below)), (above, below)), shape=eye.shape)
        sizes = np.bincount(hierarchy.parents[1:], minlength=hierarchy.n_nodes)[nodes]
        tree = (families - eye)[(sizes > 0) & (sizes == families.sum(axis=1))]
        parts = [(self._sums, eye), (sparse.eye_array(len(self.queries)), tree)]
        whole = sparse.vstack([sparse.kron(*pair, format="csr") for pair in parts], format="csr")
        return whole[abs(whole) @ ~self.in_print[:, nodes].ravel() == 0]

    @cached_property
    def _sums(self) -> sparse.csr_array:
        """(sums, queries): a row for each count that is the sum of several cells of one grid."""
        admits = [np.ones((len(self.queries), size), dtype=bool) for size in self.schema.sizes]
        for row, query in enumerate(self.queries.queries):
            for feature, codes in query:
                admits[feature][row] = False
                admits[feature][row, codes] = True
        admitted = [codes.sum(axis=1) for codes in admits]
        found: dict[tuple[int, ...], None] = {}
        for grid in (grid for grid in self.grids if grid.size > 1):
            rows, fits, inside = self.rows_of(grid.cells), np.ones(len(self.queries), bool), []
            for feature, size in enumerate(self.schema.sizes):
                groups = grid.partition.get(feature, (tuple(range(size)),))
                held = np.column_stack([admits[feature][:, group].all(axis=1) for group in groups])
                fits &= held @ np.array([*map(len, groups)]) == admitted[feature]
                inside.append(held)
            for total in np.flatnonzero(fits).tolist():
                cells = reduce(np.multiply.outer, (inside[a.feature][total] for a in grid.axes))
                if cells.sum() > 1:
                    found[total, *np.sort(rows[cells.ravel()])] = None
        starts = np.cumsum([0, *map(len, found)])
        signs = np.ones(starts[-1])
        signs[starts[:-1]] = -1
        columns = np.array([*itertools.chain(*found)], dtype=np.int64)
        return sparse.csr_array((signs, columns, starts), shape=(len(found), len(self.queries)))


def _grids(table: Table) -> Iterator[Table]:
    """The table's cells, and each of its margins."""
    yield table
    shown = table.shown
    choices = [
        (axis, Axis(axis.feature, (tuple(sorted(itertools.chain(*axis.groups))),), ("",)))
        for axis in shown.axes
    ]
    for axes in itertools.product(*choices) if shown.margins else [shown.axes]:
        yield Table("", axes, shown.universe, shown.depth)


def with_gaps(counts: np.ndarray) -> np.ndarray:
    """NaN in place of each withheld count, so that any sum which needs one is NaN too."""
    return np.ma.filled(counts.astype(float), np.nan) if np.ma.isMaskedArray(counts) else counts
