"""MST (McKenna, Miklau and Sheldon 2021), with the region as one more column."""

import itertools
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from popbench import limits
from popbench.data.population import Population
from popbench.mechanisms.base import Mechanism, SyntheticRecords
from popbench.mechanisms.graphical.engines import Engine, estimate
from popbench.mechanisms.graphical.marginals import NoisyMarginal, as_population
from popbench.mechanisms.graphical.merging import Merging
from popbench.mechanisms.graphical.support import Support, measure_columns, people_in
from popbench.privacy.ledger import Ledger
from popbench.progress import with_progress
from popbench.queries.counting import pair_marginals
from popbench.queries.workload import Workload

Pair = tuple[int, int]

_QUICK_CELLS = 500_000


class MST(Mechanism):
    engine: Engine = "native"
    steps: PositiveInt = 2500

    label: ClassVar[str] = "MST"
    uses_workload: ClassVar[bool] = False
    seconds_per_release: ClassVar[float] = 0.3

    def run(
        self, population: Population, workload: Workload, ledger: Ledger, rng: np.random.Generator
    ) -> SyntheticRecords:
        schema, tree = population.schema, measure_tree(population, ledger)
        model = estimate(self.engine, tree.sizes, tree.measured, tree.total, self.steps)
        columns = model.generate(round(tree.total), rng)
        leaves_are_exact = schema.exact_depth == schema.hierarchy.n_levels - 1
        for column, merging in enumerate(tree.mergings):
            exact = leaves_are_exact and column == schema.region_column
            columns[column] = merging.undo(columns[column], rng, exact)
        return SyntheticRecords(as_population(schema, columns))


@dataclass(frozen=True)
class MeasuredTree:
    mergings: list[Merging]
    sizes: list[int]  # after merging
    measured: list[NoisyMarginal]
    total: float


def measure_tree(population: Population, ledger: Ledger) -> MeasuredTree:
    """All that MST learns from the data, in three equal parts of the budget."""
    schema, third, d = population.schema, ledger.total / 3, len(population.schema.column_sizes)
    one_way = measure_columns(population, ledger, third / d)
    total, unmerged = people_in(one_way, schema), Support(schema)
    mergings = [Merging(noisy, unmerged.kinds(c)) for c, noisy in enumerate(one_way)]
    support = Support(schema, [merging.examples for merging in mergings])
    sizes, measured = support.sizes, [merging.marginal() for merging in mergings]

    independent = estimate("native", sizes, measured, total, steps=500)
    alone = [independent.marginal((column,)) for column in range(d)]
    # A large table takes minutes to fit, which is wasted if its noise outweighs all the people.
    informative = total / ledger.sigma_for(third / (d - 1))
    most_cells, errors = min(max(informative, _QUICK_CELLS), limits.MODEL_CELLS), {}
    for a, b in with_progress(list(itertools.combinations(range(d), 2)), "MST's pairs"):
        if sizes[a] * sizes[b] <= most_cells:
            expected = _unrelated(alone[a], alone[b], total, support.possible((a, b)))
            errors[a, b] = float(np.abs(_table(population, mergings, a, b) - expected).sum())
    edges = _spanning_forest(errors, sizes, ledger, third)
    for a, b in edges:
        table, rho = _table(population, mergings, a, b), third / len(edges)
        measured.append(support.measure(ledger, table, (a, b), rho, f"columns {a} × {b}"))
    return MeasuredTree(mergings, sizes, measured + support.rule_tables(edges), total)


def _table(population: Population, mergings: list[Merging], a: int, b: int) -> np.ndarray:
    """A pair's merged counts. Small schemas keep all their pairs, for the next release."""
    schema, first, second = population.schema, mergings[a], mergings[b]
    if sum(schema.sizes) * sum(schema.column_sizes) <= limits.MODEL_CELLS:
        return second.merge(first.merge(pair_marginals(population)[a, b], 0), 1)
    rows, columns = (
        first.merged_code[population.column(a)],
        second.merged_code[population.column(b)],
    )
    cells = np.bincount(rows * second.size + columns, minlength=first.size * second.size)
    return cells.reshape(first.size, second.size)


def _unrelated(
    rows: np.ndarray, columns: np.ndarray, total: float, possible: np.ndarray | None
) -> np.ndarray:
    """The table that two columns would have if only the rules related them.

    No edge is then chosen merely to learn a rule. The margins are met by proportional fitting.
    """
    table = np.outer(rows, columns) / total
    if possible is not None:
        table *= possible
        for _ in range(50):
            table *= (rows / table.sum(axis=1).clip(1e-9))[:, None]
            table *= columns / table.sum(axis=0).clip(1e-9)
    return table


def _spanning_forest(
    errors: dict[Pair, float], sizes: list[int], ledger: Ledger, rho: float
) -> list[Pair]:
    """Kruskal's algorithm, with the exponential mechanism choosing each edge.

    It is one tree, unless a column is too large to be paired even with the smallest.
    """
    pairs, scores = np.array(list(errors)), np.array(list(errors.values()))
    part, count = np.arange(len(sizes)), len(np.unique(pairs)) - 1
    edges = []
    for number in range(1, count + 1):
        allowed = np.flatnonzero(part[pairs[:, 0]] != part[pairs[:, 1]])
        choice = ledger.select(scores[allowed], rho / count, f"choose edge {number}")
        a, b = pairs[allowed[choice]].tolist()
        part[part == part[b]] = part[a]
        edges.append((a, b))
    return edges
