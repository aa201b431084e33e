"""Counts that are known without noise, and the number of people."""

from collections.abc import Iterable

import numpy as np

from popbench import limits
from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.privacy.ledger import Ledger, Measurement
from popbench.queries.counting import one_way_marginals


def noisy_total(tables: Iterable[Measurement]) -> float:
    """The least-variance mean of the tables' sums, kept between 1 and the limit on rows."""
    sums, precisions = zip(
        *((table.counts.sum(), 1 / (table.sigma**2 * table.counts.size)) for table in tables),
        strict=True,
    )
    return float(np.clip(np.average(sums, weights=precisions), 1, limits.ROWS))


def exact_totals(population: Population, ledger: Ledger) -> np.ndarray | None:
    """The population of each node down to the schema's `exact_depth`, if it has one."""
    hierarchy, depth = population.schema.hierarchy, population.schema.exact_depth
    if depth is None:
        return None
    totals = hierarchy.aggregate(one_way_marginals(population)[-1])[: hierarchy.level(depth).stop]
    what = "the population" if population.weight is None else "the weighted population"
    return ledger.disclose(
        totals, f"{what} of each {hierarchy.columns[depth - 1]}" if depth else what
    )


def adding_up_to(totals: np.ndarray, leaves: np.ndarray, schema: Schema) -> np.ndarray:
    """The nearest counts by leaf, in L2, that have the exact totals."""
    assert schema.exact_depth is not None
    node = schema.hierarchy.ancestors(schema.exact_depth)
    short = totals[schema.hierarchy.level(schema.exact_depth)] - np.bincount(node, leaves)
    return leaves + schema.inhabited * (short / np.bincount(node, schema.inhabited).clip(1))[node]


def measure_possible(
    ledger: Ledger,
    counts: np.ndarray,
    possible: np.ndarray,
    rho: float,
    purpose: str,
    sensitivity: float = 1.0,
) -> Measurement:
    """Only the possible cells get noise; the others are known to be empty."""
    noisy, table = (
        ledger.gaussian(counts[possible], rho, purpose, sensitivity),
        np.zeros_like(counts),
    )
    table[possible] = noisy.counts
    return Measurement(table, noisy.sigma)
