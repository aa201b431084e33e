"""The exact tree solver beside Gurobi and OSQP, each set up once and reused."""

from functools import cache, partial
from pathlib import Path

import numpy as np

import popbench
from benchmarks import inputs
from benchmarks.harness import Row, measure, median_of
from popbench.privacy.noise import SeededNoise


@cache
def run(data: Path) -> list[Row]:
    people = inputs.population(data)
    truth, parents = popbench.count(people, inputs.workload(data)), people.schema.hierarchy.parents
    noisy = SeededNoise(np.random.default_rng(0)).laplace(truth, 4.0)

    def solve(solver: str, queries: slice = slice(None)) -> np.ndarray:
        total, rng = truth[queries, 0], np.random.default_rng(1)
        return popbench.consistent_counts(
            noisy[queries], parents, total=total, solver=solver, rng=rng
        )

    ours = median_of(21, partial(solve, "exact"))
    cost = ((ours.result - noisy) ** 2).sum(axis=1)
    rows = []
    for solver, name in (("osqp", "OSQP and rounding"), ("gurobi", "Gurobi")):
        solve(solver, slice(20))
        peer = measure(partial(solve, solver))
        excess = ((peer.result - noisy) ** 2).sum(axis=1) - cost
        check = f"objective lower on {(excess > 0).sum():,} queries, higher on {(excess < 0).sum()}"
        part = f"exact solver, {len(noisy):,} queries"
        rows.append(Row(part, ours, name, peer, "100×", check, bool((excess >= 0).all())))
    return rows
