"""AIM's private loop: select a marginal, measure it, refit, and anneal the noise."""

import itertools
import math

import numpy as np
from numba import njit

from popbench.data.population import Population
from popbench.data.rules import rules_of
from popbench.data.schema import Schema
from popbench.mechanisms.aim.demand import MOST_COLUMNS, demand
from popbench.mechanisms.graphical.contracted import ContractedModel
from popbench.mechanisms.graphical.elimination import adjacency, cells_with_each, model_cells
from popbench.mechanisms.graphical.marginals import Clique, NoisyMarginal
from popbench.mechanisms.graphical.support import Support, measure_columns, people_in
from popbench.privacy.ledger import Ledger
from popbench.progress import Progress
from popbench.queries.workload import Workload

_TO_MEASURE = 0.9  # of each round's budget; the rest selects
_MEAN_ABSOLUTE_NOISE = math.sqrt(2 / math.pi)


class Candidates:
    """Every subset of a workload feature set plus the region, up to a size."""

    def __init__(self, population: Population, workload: Workload, most_cells: float) -> None:
        schema = population.schema
        sizes, asked = schema.column_sizes, demand(workload)
        subsets = {
            subset
            for columns in asked
            for order in range(1, min(len(columns), MOST_COLUMNS) + 1)
            for subset in itertools.combinations(columns, order)
        }
        cells = {clique: math.prod(sizes[column] for column in clique) for clique in subsets}
        self.cliques = sorted(c for c in subsets if cells[c] <= most_cells or len(c) == 1)
        self.cells = np.array([cells[clique] for clique in self.cliques])
        self.padded = np.array([[*c, *[-1] * (MOST_COLUMNS - len(c))] for c in self.cliques])
        self.possible = self.cells.copy()  # the cells that get noise
        if schema.impossible or schema.uninhabited:
            self.possible[:] = [_possible_cells(schema, clique) for clique in self.cliques]
        # A candidate's weight is its overlap with the workload, summed over the queries.
        wanted = np.zeros(len(sizes))
        for columns, weight in asked.items():
            wanted[list(columns)] += weight
        self.weights = np.append(wanted, 0)[self.padded].sum(axis=1)
        self._sizes = np.array(sizes)
        self._real = np.vstack([population.codes, population.region], dtype=np.int32)
        self._truth: list[np.ndarray | None] = [None] * len(self.cliques)

    def errors(self, synthetic: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """The L1 distance of each chosen marginal of the synthetic columns from the truth."""
        new = np.array([index for index in chosen if self._truth[index] is None], dtype=int)
        for index, table in zip(new, self._tables(self._real, new), strict=False):
            self._truth[index] = table
        tables = zip(chosen, self._tables(synthetic, chosen), strict=True)
        return np.array([np.abs(table - self._truth[index]).sum() for index, table in tables])

    def _tables(self, columns: np.ndarray, chosen: np.ndarray) -> list[np.ndarray]:
        starts = np.cumsum([0, *self.cells[chosen]])
        return np.split(_count(columns, self._sizes, self.padded[chosen], starts), starts[1:-1])


def _possible_cells(schema: Schema, clique: Clique) -> int:
    features = [column for column in clique if column != schema.region_column]
    regions = schema.inhabited.sum() if schema.region_column in clique else 1
    return int(rules_of(schema).possible_cells(features).sum() * regions)


@njit(cache=True)
def _count(
    columns: np.ndarray, sizes: np.ndarray, cliques: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    """All tables end to end. Sorted cliques share the work on their common first columns."""
    counts = np.zeros(starts[-1], dtype=np.int32)
    block = 8192  # rows at a time, so that the columns stay in the cache
    cell = np.zeros((cliques.shape[1] + 1, block), dtype=np.uint32)
    for first in range(0, columns.shape[1], block):
        for row in range(len(cliques)):
            depth, shared = 0, row > 0
            rows = min(block, columns.shape[1] - first)
            while depth < cliques.shape[1] and cliques[row, depth] >= 0:
                column = cliques[row, depth]
                shared = shared and column == cliques[row - 1, depth]
                if not shared:
                    size, codes = np.uint32(sizes[column]), columns[column][first : first + rows]
                    before, after = cell[depth], cell[depth + 1]
                    for i in range(rows):
                        after[i] = before[i] * size + np.uint32(codes[i])
                depth += 1
            table, found = counts[starts[row] : starts[row + 1]], cell[depth]
            for i in range(rows):
                table[found[i]] += 1
    return counts


def measure_adaptively(
    population: Population,
    workload: Workload,
    ledger: Ledger,
    rng: np.random.Generator,
    max_model_cells: int,
    rounds_per_column: int,
    steps: int,
) -> tuple[ContractedModel, list[NoisyMarginal], float]:
    """The last round's model, every measurement, and the noisy number of people."""
    schema, sizes = population.schema, population.schema.column_sizes
    rho, support = ledger.total / (max(rounds_per_column, 2) * len(sizes)), Support(schema)
    measured = measure_columns(population, ledger, _TO_MEASURE * rho)
    total, zeros = people_in(measured, schema), support.rule_tables([], max_model_cells // 10)
    model = ContractedModel(sizes, measured + zeros, total).fit(3 * steps)
    candidates = Candidates(population, workload, max_model_cells)
    progress, is_last = Progress("AIM"), False
    while not is_last:
        if is_last := ledger.remaining < 2 * rho:
            rho = ledger.remaining
        noise = _MEAN_ABSOLUTE_NOISE * ledger.sigma_for(_TO_MEASURE * rho) * candidates.possible
        cliques = [marginal.clique for marginal in measured + zeros]
        cap = max(
            max_model_cells * (ledger.spent + rho) / ledger.total, model_cells(sizes, cliques)
        )
        allowed = _allowed(candidates, cliques, sizes, cap, noise <= total)
        # One set of rounded records gives all the candidates' marginals at once.
        errors = candidates.errors(model.generate(round(total), rng), allowed)
        weights, label = candidates.weights[allowed], f"round {len(measured) - len(sizes) + 1}"
        scores = weights / weights.max() * (errors - noise[allowed])
        chosen = allowed[ledger.select(scores, (1 - _TO_MEASURE) * rho, f"{label}: choose")]
        clique = candidates.cliques[chosen]
        counts, purpose = population.marginal(clique), f"{label}: columns {clique}"
        measured.append(support.measure(ledger, counts, clique, _TO_MEASURE * rho, purpose))
        total = people_in(measured, schema)
        model = ContractedModel(sizes, measured + zeros, total, start=model).fit(0)
        before = model.marginal(clique)
        # A measurement that moves the model by less than its own noise was too coarse.
        if np.abs(model.fit(steps).marginal(clique) - before).sum() <= noise[chosen]:
            rho *= 4
        progress.update(ledger.spent / ledger.total)
    return model, measured + zeros, total


def _allowed(
    candidates: Candidates,
    cliques: list[Clique],
    sizes: tuple[int, ...],
    cap: float,
    informative: np.ndarray,
) -> np.ndarray:
    """Candidates that keep the model under its cap, and whose noise would not outweigh them."""
    linked = adjacency(len(sizes), cliques)
    one_way = candidates.padded[:, 1] < 0
    worthwhile = np.flatnonzero(informative | one_way)
    cells = cells_with_each(linked, np.array(sizes, dtype=float), candidates.padded[worthwhile])
    return worthwhile[(cells <= cap) | one_way[worthwhile]]
