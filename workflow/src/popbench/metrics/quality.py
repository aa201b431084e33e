"""Ind, Pair and Corr (Tao et al. 2021). The region counts as a column in all three."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from popbench.data.population import Population
from popbench.metrics.comparison import Comparison, Row
from popbench.queries.counting import one_way_marginals, pair_marginals

BAND_CUTS = (0.1, 0.3, 0.5)
_MOST_DENSE_CELLS = 20_000_000


def rows(comparison: Comparison) -> Iterator[Row]:
    if (records := comparison.release.records) is not None:
        # One release may serve several workloads.
        if "quality" not in records.cache:
            records.cache["quality"] = quality(comparison.truth.population, records)
        yield {"k": comparison.truth.known.k, **records.cache["quality"]}


def quality(real: Population, synthetic: Population) -> dict[str, float]:
    one_way = map(total_variation, one_way_marginals(real), one_way_marginals(synthetic))
    pairs = map(total_variation, _pairs(real), _pairs(synthetic))
    return {
        "ind": float(np.mean(list(one_way))),
        "pair": float(np.mean(list(pairs))),
        "corr": float(np.mean(_bands(real) == _bands(synthetic))),
    }


def total_variation(first: np.ndarray, second: np.ndarray) -> float:
    """Between two tables of counts. An empty table is as far as can be from any other."""
    a, b = first.sum(), second.sum()
    if not (a and b):
        return float(a != b)
    return float(abs(first / a - second / b).sum() / 2)


def cramers_v(table: np.ndarray) -> float:
    """With Bergsma's bias correction, over the values that occur. A constant column has 0."""
    rows, columns = table.sum(axis=1), table.sum(axis=0)
    n, r, c = int(rows.sum()), int(np.count_nonzero(rows)), int(np.count_nonzero(columns))
    if min(r, c) < 2 or max(r, c) >= n:
        return 0.0
    squares = table.astype(float) ** 2
    phi_squared = (1 / np.maximum(rows, 1)) @ squares @ (1 / np.maximum(columns, 1)) - 1
    corrected = max(phi_squared - (r - 1) * (c - 1) / (n - 1), 0.0)
    freedom = min(size - 1 - (size - 1) ** 2 / (n - 1) for size in (r, c))
    return min(float(np.sqrt(corrected / freedom)), 1.0)


def _pairs(population: Population) -> Iterable[Any]:
    """Every two-way table. With many regions or values they are sparse, and made one by one."""
    sizes = population.schema.column_sizes
    pairs = list(itertools.combinations(range(len(sizes)), 2))
    if sum(sizes[a] * sizes[b] for a, b in pairs) <= _MOST_DENSE_CELLS:
        return pair_marginals(population).values()
    from scipy.sparse import csr_array

    people = np.ones(len(population)) if population.weight is None else population.weight
    column = population.column
    return (csr_array((people, (column(a), column(b))), (sizes[a], sizes[b])) for a, b in pairs)


def _bands(population: Population) -> np.ndarray:
    if "bands" not in population.cache:
        strengths = [cramers_v(table) for table in _pairs(population)]
        population.cache["bands"] = np.digitize(strengths, BAND_CUTS)
    return population.cache["bands"]
