"""Noisy populations of regions, and noisy sums of their people along the planned directions."""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit

from popbench.data.population import Population
from popbench.mechanisms.fusion.counts.planning import Plan
from popbench.mechanisms.fusion.counts.tracking import Tracked
from popbench.mechanisms.fusion.incidence import incidence
from popbench.privacy.ledger import Ledger
from popbench.queries.counting import one_way_marginals
from popbench.queries.workload import Workload

ONE = 1 << 22  # a whole person's weight; weights and measured sums are integers
_LEAST_SHARE = 1e-4  # of the budget, below which a measurement is not worth taking


@dataclass(frozen=True, eq=False)
class Heard:
    """Unbiased estimates for each level, as (nodes, columns), with their precisions."""

    values: list[np.ndarray]
    precisions: list[np.ndarray]  # 0 where nothing was measured


def measure_sizes(population: Population, rhos: np.ndarray, ledger: Ledger) -> Heard:
    hierarchy = population.schema.hierarchy
    exact = hierarchy.aggregate(one_way_marginals(population)[-1])
    values, precisions = [], []
    for depth, rho in enumerate(rhos):
        sizes, precision = np.zeros(hierarchy.level(depth).stop - hierarchy.level(depth).start), 0.0
        if rho > _LEAST_SHARE * rhos.sum() and rho > 1e-9 * ledger.total:
            purpose = f"populations at level {depth}"
            found = ledger.gaussian(exact[hierarchy.level(depth)], rho, purpose)
            sizes, precision = found.counts, found.sigma**-2
        values.append(sizes.astype(np.float64)[:, None])
        precisions.append(np.full((len(sizes), 1), precision))
    return Heard(values, precisions)


def clipped_sums(population: Population, workload: Workload, finest: int, plan: Plan) -> np.ndarray:
    """(nodes down to `finest`, queries) counts, with each person's weight at most ONE."""
    hierarchy, gains = population.schema.hierarchy, plan.precisions.sum(axis=0)
    sums = np.zeros((hierarchy.level(finest).stop, len(workload)), dtype=np.int64)
    node_of = hierarchy.level(finest).start + hierarchy.ancestors(finest)
    limit = 2 * plan.rho
    for rows, regions in incidence(population, workload):
        squares = plan.directions.squared_lengths(rows, gains)
        weights = (ONE * np.sqrt(limit / np.maximum(squares, limit))).astype(np.int64)
        _add_rows(rows.indptr, rows.indices, weights, node_of[regions], sums)
    for depth in range(finest, 0, -1):
        np.add.at(sums, hierarchy.parents[hierarchy.level(depth)], sums[hierarchy.level(depth)])
    return sums


def measure_sums(population: Population, tracked: Tracked, plan: Plan, ledger: Ledger) -> Heard:
    """All levels are one measurement, so a person is clipped once for all of them."""
    hierarchy = population.schema.hierarchy
    levels = [hierarchy.level(depth) for depth in range(tracked.depth + 1)]
    values = [np.zeros((level.stop - level.start, len(plan.spread))) for level in levels]
    precisions = [np.zeros((1, len(plan.spread))) for _ in levels]
    rho = ledger.remaining
    if not plan.precisions.any() or rho < 1e-9 * ledger.total:
        return Heard(values, precisions)
    sums = clipped_sums(population, tracked.workload, tracked.depth, plan)
    gains = np.sqrt(plan.precisions / (2 * plan.rho))
    parts = [
        (plan.directions.project(sums[level]) * gain)[:, gain > 0]
        for level, gain in zip(levels, gains, strict=False)
    ]
    exact = np.rint(np.concatenate([part.ravel() for part in parts])).astype(np.int64)
    # Rounding moves the difference between neighbours by at most 1 in each cell;
    # the thousandth covers floating-point error.
    sensitivity = 1.001 * ONE + math.sqrt(exact.size)
    found = ledger.gaussian(exact, rho, "sketch of the known queries by region", sensitivity)
    noisy = np.split(found.counts, np.cumsum([part.size for part in parts])[:-1])
    for depth, part in enumerate(parts):
        taken = gains[depth] > 0
        values[depth][:, taken] = noisy[depth].reshape(part.shape) / (ONE * gains[depth, taken])
        precisions[depth][0] = (ONE * gains[depth] / found.sigma) ** 2
    return Heard(values, precisions)


@njit(cache=True)
def _add_rows(
    starts: np.ndarray, queries: np.ndarray, weights: np.ndarray, nodes: np.ndarray, out: np.ndarray
) -> None:
    for person in range(len(weights)):
        line = out[nodes[person]]
        for query in queries[starts[person] : starts[person + 1]]:
            line[query] += weights[person]
