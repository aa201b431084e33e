"""The only step that reads the people."""

from dataclasses import dataclass

import numpy as np

from popbench.data.population import Population
from popbench.mechanisms.topdown_tables.design import Design
from popbench.mechanisms.totals import exact_totals
from popbench.privacy.ledger import Ledger
from popbench.progress import with_progress


@dataclass(frozen=True, eq=False)
class Measured:
    counts: dict[tuple[int, int], np.ndarray]  # by tally and depth: noisy (slots, regions)
    precisions: np.ndarray  # (tallies, levels): 1/σ², or 0 where nothing was measured
    exact: list[np.ndarray]  # the regions' populations, at each level where they are exact


def measure(population: Population, design: Design, costs: np.ndarray, ledger: Ledger) -> Measured:
    """Spend `costs[tally, level]` of ρ. A person is in one slot of one region at each level."""
    levels, hierarchy = design.levels, design.schema.hierarchy
    counts, precisions = {}, np.zeros(costs.shape)
    for index in with_progress(np.flatnonzero(costs.any(axis=1)).tolist(), "Measuring tables"):
        tally = design.tallies[index]
        inhabited = levels.nodes[tally.depth] - hierarchy.level(tally.depth).start
        truths = levels.totals(tally.count(population)[:, inhabited], tally.depth)
        for depth in np.flatnonzero(costs[index]).tolist():
            place = f"each {hierarchy.columns[depth - 1]}" if depth else "the whole"
            noisy = ledger.gaussian(
                truths[depth], costs[index, depth], f"table '{tally.table.name}' for {place}"
            )
            counts[index, depth], precisions[index, depth] = noisy.counts, noisy.sigma**-2
    totals = exact_totals(population, ledger)
    return Measured(counts, precisions, [] if totals is None else levels.split(totals))
