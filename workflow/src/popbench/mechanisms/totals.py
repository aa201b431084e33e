"""The number of people, from noisy tables or from totals that are published exactly."""

from collections.abc import Iterable

import numpy as np

from popbench import limits
from popbench.data.population import Population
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
    what = f"the population of each {hierarchy.columns[depth - 1]}" if depth else "the population"
    return ledger.disclose(totals, what)
