"""MST (McKenna, Miklau and Sheldon 2021), with the region as one more column."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from popbench.data.population import Population
from popbench.mechanisms.base import Mechanism, SyntheticRecords
from popbench.mechanisms.graphical.engines import Engine, estimate
from popbench.mechanisms.graphical.marginals import NoisyMarginal, as_population
from popbench.mechanisms.graphical.merging import Merging
from popbench.mechanisms.totals import noisy_total
from popbench.privacy.ledger import Ledger
from popbench.queries.counting import one_way_marginals, pair_marginals
from popbench.queries.workload import Workload

Pair = tuple[int, int]


class MST(Mechanism):
    engine: Engine = "native"
    steps: PositiveInt = 2500

    label: ClassVar[str] = "MST"
    uses_workload: ClassVar[bool] = False
    seconds_per_release: ClassVar[float] = 0.3

    def run(
        self, population: Population, workload: Workload, ledger: Ledger, rng: np.random.Generator
    ) -> SyntheticRecords:
        tree = measure_tree(population, ledger)
        model = estimate(self.engine, tree.sizes, tree.measured, tree.total, self.steps)
        columns = model.generate(round(tree.total), rng)
        for column, merging in enumerate(tree.mergings):
            columns[column] = merging.undo(columns[column], rng)
        return SyntheticRecords(as_population(population.schema, columns))


@dataclass(frozen=True)
class MeasuredTree:
    mergings: list[Merging]
    sizes: list[int]  # after merging
    measured: list[NoisyMarginal]
    total: float


def measure_tree(population: Population, ledger: Ledger) -> MeasuredTree:
    """All that MST learns from the data, in three equal parts of the budget."""
    third, exact = ledger.total / 3, one_way_marginals(population)
    d = len(exact)
    one_way = [ledger.gaussian(exact[c], third / d, f"column {c}") for c in range(d)]
    total, mergings = noisy_total(one_way), [Merging(noisy) for noisy in one_way]
    sizes = [merging.size for merging in mergings]
    measured = [merging.marginal(column) for column, merging in enumerate(mergings)]

    independent = estimate("native", sizes, measured, total, steps=500)
    alone = [independent.marginal((column,)) for column in range(d)]
    tables = {
        (a, b): mergings[b].merge(mergings[a].merge(table, 0), 1)
        for (a, b), table in pair_marginals(population).items()
    }
    errors = {
        (a, b): float(np.abs(table - np.outer(alone[a], alone[b]) / total).sum())
        for (a, b), table in tables.items()
    }
    for pair in _spanning_tree(errors, d, ledger, third / (d - 1)):
        noisy = ledger.gaussian(tables[pair], third / (d - 1), f"columns {pair[0]} × {pair[1]}")
        measured.append(NoisyMarginal(pair, noisy.counts, noisy.sigma))
    return MeasuredTree(mergings, sizes, measured, total)


def _spanning_tree(errors: dict[Pair, float], d: int, ledger: Ledger, rho: float) -> list[Pair]:
    """Kruskal's algorithm, with the exponential mechanism choosing each edge."""
    pairs, scores = np.array(list(errors)), np.array(list(errors.values()))
    part = np.arange(d)
    edges = []
    for number in range(1, d):
        allowed = np.flatnonzero(part[pairs[:, 0]] != part[pairs[:, 1]])
        a, b = pairs[allowed[ledger.select(scores[allowed], rho, f"choose edge {number}")]].tolist()
        part[part == part[b]] = part[a]
        edges.append((a, b))
    return edges
