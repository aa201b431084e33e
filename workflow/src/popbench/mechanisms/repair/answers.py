"""Constraints on answers that have no records behind them."""

from collections.abc import Iterator

import numpy as np

from popbench.data.rules import rules_of
from popbench.mechanisms.outputs import Output, adds_up
from popbench.queries.tables import Table
from popbench.queries.tallies import Tally
from popbench.queries.workload import Workload


class RepairedAnswers(Output):
    """Zero where nobody can be, and tables of everyone scaled to the exact totals."""

    def __init__(self, output: Output, totals: np.ndarray | None) -> None:
        self._output, self._totals = output, totals

    def answer(self, workload: Workload) -> np.ndarray | None:
        from popbench.mechanisms.rounding import apportion

        schema, hierarchy = workload.schema, workload.schema.hierarchy
        given = self._output.answer(workload)
        if given is None or given.shape != (len(workload), hierarchy.n_nodes):
            return given
        rules = rules_of(schema)
        possible = np.array([rules.allows(query) for query in workload.queries], dtype=bool)
        inhabited = schema.inhabited_nodes
        answers = given * np.outer(possible, inhabited)
        by_leaf = adds_up(given, hierarchy)
        if self._totals is not None and schema.exact_depth is not None:
            nodes = owners = np.arange(len(self._totals))
            if by_leaf:
                nodes = np.arange(hierarchy.n_nodes)[-hierarchy.n_leaves :]
                first = hierarchy.level(schema.exact_depth).start
                owners = first + hierarchy.ancestors(schema.exact_depth)
            nodes, owners = nodes[inhabited[nodes]], owners[inhabited[nodes]]
            for rows in counting_everyone(workload):
                cells = np.ix_(rows[possible[rows]], nodes)
                amounts = np.maximum(answers[cells], 0)
                groups = np.broadcast_to(owners, amounts.shape).ravel()
                shares = apportion(amounts.ravel(), groups, self._totals)
                answers[cells] = shares.reshape(amounts.shape)
        return hierarchy.aggregate(answers[:, -hierarchy.n_leaves :]) if by_leaf else answers


def counting_everyone(workload: Workload) -> Iterator[np.ndarray]:
    """Sets of queries that every person satisfies exactly one of."""
    sizes = workload.schema.sizes

    def has_everyone(table: Table) -> bool:
        covered = [(axis.feature, sum(map(len, axis.groups))) for axis in table.axes]
        covered += [(feature, len(codes)) for feature, codes in table.universe]
        return all(codes == sizes[feature] for feature, codes in covered)

    yield from (workload.cells_of(table) for table in workload.tables if has_everyone(table))
    for row, query in enumerate(workload.queries):
        if all(len(codes) == sizes[feature] for feature, codes in query):
            yield np.array([row])


def meet_totals(
    answers: np.ndarray, workload: Workload, totals: np.ndarray, rng: np.random.Generator
) -> None:
    """Make each table's cells, and those outside its universe, sum to the exact totals, in place.

    It moves (queries, nodes) answers least in L2, which suits noise of one size in every cell.
    Any other query is a table of one cell. A cell that an earlier table has settled stays as it
    is, unless the totals could then not be met.
    """
    from popbench.mechanisms.consistency.families import whole_table

    schema, settled = workload.schema, np.zeros(len(workload), dtype=bool)
    regions, known = schema.only_inhabited.hierarchy, slice(len(totals))
    cells_of_tables = {cell for table in workload.tables for cell in table.cells}
    loose = [Table("", (), query) for query in workload.queries if query not in cells_of_tables]
    for table in (*workload.tables, *loose):
        tally = Tally(schema, table)
        cells = workload.cells_of(table)[tally.cells]
        free = cells[~settled[cells]]
        left = totals - answers[cells[settled[cells]], known].sum(axis=0)
        nowhere_to_put = not (len(free) or tally.has_outside) and left.any()
        if left.min() < 0 or nowhere_to_put:
            free, left = cells, totals
        settled[cells] = True
        outside = np.zeros((1, answers.shape[1]), dtype=np.int64)
        outside[0, known] = left - answers[free, known].sum(axis=0)
        if not len(free) or (outside.min() >= 0 and (tally.has_outside or not outside.any())):
            continue
        slots = np.vstack([answers[free], outside[: int(tally.has_outside)]])
        targets, sums = schema.in_inhabited_levels(slots), schema.in_inhabited_levels(left)
        answers[free] = schema.in_all_nodes(whole_table(targets, sums, regions, rng))[: len(free)]
