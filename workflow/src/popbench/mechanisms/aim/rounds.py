"""AIM's private loop: select a marginal, measure it, refit, and anneal the noise."""

import math

import numpy as np

from popbench.data.population import Population
from popbench.mechanisms.aim.candidates import Candidates
from popbench.mechanisms.graphical.contracted import ContractedModel
from popbench.mechanisms.graphical.elimination import adjacency, cells_with_each, model_cells
from popbench.mechanisms.graphical.marginals import Clique, NoisyMarginal
from popbench.mechanisms.graphical.support import Support, measure_columns, people_in
from popbench.privacy.ledger import Ledger
from popbench.progress import Progress
from popbench.queries.workload import Workload

_TO_MEASURE = 0.9  # of each round's budget; the rest selects
_MEAN_ABSOLUTE_NOISE = math.sqrt(2 / math.pi)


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
