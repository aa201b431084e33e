"""AIM's private loop: select a marginal, measure it, refit, and anneal the noise."""

import math

import numpy as np

from popbench.data.population import Population
from popbench.mechanisms.aim.candidates import Candidates
from popbench.mechanisms.graphical.elimination import adjacency, cells_with_each
from popbench.mechanisms.graphical.marginals import NoisyMarginal
from popbench.mechanisms.graphical.native import NativeModel
from popbench.mechanisms.totals import noisy_total
from popbench.privacy.ledger import Ledger
from popbench.progress import Progress
from popbench.queries.counting import one_way_marginals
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
) -> tuple[NativeModel, list[NoisyMarginal], float]:
    """The last round's model, every measurement, and the noisy number of people."""
    sizes = population.schema.column_sizes
    rho = ledger.total / (max(rounds_per_column, 2) * len(sizes))
    noisy = [
        ledger.gaussian(counts, _TO_MEASURE * rho, f"column {column}")
        for column, counts in enumerate(one_way_marginals(population))
    ]
    measured = [NoisyMarginal((c,), m.counts, m.sigma) for c, m in enumerate(noisy)]
    total = noisy_total(noisy)
    model = NativeModel(sizes, measured, total).fit(3 * steps)
    candidates = Candidates(population, workload, max_model_cells)
    progress, is_last = Progress("AIM"), False
    while not is_last:
        if is_last := ledger.remaining < 2 * rho:
            rho = ledger.remaining
        noise = _MEAN_ABSOLUTE_NOISE * ledger.sigma_for(_TO_MEASURE * rho) * candidates.cells
        cap = max(max_model_cells * (ledger.spent + rho) / ledger.total, model.cells)
        allowed = _allowed(candidates, measured, sizes, cap, noise <= total)
        # One set of rounded records gives all the candidates' marginals at once.
        errors = candidates.errors(model.generate(round(total), rng), allowed)
        weights, label = candidates.weights[allowed], f"round {len(measured) - len(sizes) + 1}"
        scores = weights / weights.max() * (errors - noise[allowed])
        chosen = allowed[ledger.select(scores, (1 - _TO_MEASURE) * rho, f"{label}: choose")]
        clique = candidates.cliques[chosen]
        counts = population.marginal(clique)
        noisy.append(ledger.gaussian(counts, _TO_MEASURE * rho, f"{label}: columns {clique}"))
        measured.append(NoisyMarginal(clique, noisy[-1].counts, noisy[-1].sigma))
        total = noisy_total(noisy)
        model = NativeModel(sizes, measured, total, start=model).fit(0)
        before = model.marginal(clique)
        # A measurement that moves the model by less than its own noise was too coarse.
        if np.abs(model.fit(steps).marginal(clique) - before).sum() <= noise[chosen]:
            rho *= 4
        progress.update(ledger.spent / ledger.total)
    return model, measured, total


def _allowed(
    candidates: Candidates,
    measured: list[NoisyMarginal],
    sizes: tuple[int, ...],
    cap: float,
    informative: np.ndarray,
) -> np.ndarray:
    """Candidates that keep the model under its cap, and whose noise would not outweigh them."""
    linked = adjacency(len(sizes), (marginal.clique for marginal in measured))
    one_way = candidates.padded[:, 1] < 0
    worthwhile = np.flatnonzero(informative | one_way)
    cells = cells_with_each(linked, np.array(sizes, dtype=float), candidates.padded[worthwhile])
    return worthwhile[(cells <= cap) | one_way[worthwhile]]
