"""Constraints on answers that have no records behind them."""

from collections.abc import Iterator

import numpy as np

from popbench.data.rules import rules_of
from popbench.data.whole_numbers import apportion
from popbench.mechanisms.outputs import Output, adds_up
from popbench.queries.tables import Table
from popbench.queries.workload import Workload


class RepairedAnswers(Output):
    """Zero where nobody can be, and tables of everyone scaled to the exact totals."""

    def __init__(self, output: Output, totals: np.ndarray | None) -> None:
        self._output, self._totals = output, totals

    def answer(self, workload: Workload) -> np.ndarray | None:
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
