"""Stage 2, measure: noisy counts, which can be stored and used again at no cost in privacy."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.mechanisms.engine.design import Design
from popbench.privacy.ledger import Ledger
from popbench.progress import with_progress
from popbench.queries.counting import count
from popbench.queries.sensitivity import workload_sensitivity


@dataclass(frozen=True, eq=False)
class Measurements:
    """Each count is the true one plus independent noise of mean 0.

    The index after the last tally's stands for the loose queries.
    """

    design: Design
    counts: dict[tuple[int, int], np.ndarray]  # by tally and depth: (slots, regions)
    precisions: np.ndarray  # (tallies + 1, levels): 1/σ², or 0 where nothing was measured
    exact: list[np.ndarray]  # the regions' populations, at each level where they are exact

    def arrays(self) -> dict[str, np.ndarray]:
        """As `np.savez` takes them."""
        design = np.frombuffer(json.dumps(self.design.to_json()).encode(), dtype=np.uint8)
        arrays = {"design": design, "precisions": self.precisions}
        for (index, depth), noisy in self.counts.items():
            smallest = np.min_scalar_type(-np.abs(noisy).max(initial=0) - 1)
            arrays[f"counts_{index}_{depth}"] = noisy.astype(smallest)
        return arrays | {f"exact_{depth}": totals for depth, totals in enumerate(self.exact)}

    @classmethod
    def from_arrays(cls, schema: Schema, arrays: Mapping[str, np.ndarray]) -> "Measurements":
        design = Design.from_json(schema.only_inhabited, json.loads(arrays["design"].tobytes()))
        counts = {
            (index, depth): arrays[f"counts_{index}_{depth}"].astype(np.int64)
            for index, depth in np.argwhere(arrays["precisions"]).tolist()
        }
        n_exact = 0 if schema.exact_depth is None else schema.exact_depth + 1
        exact = [arrays[f"exact_{depth}"] for depth in range(n_exact)]
        return cls(design, counts, arrays["precisions"], exact)


def measure(
    population: Population,
    design: Design,
    costs: np.ndarray,
    exact: list[np.ndarray],
    ledger: Ledger,
) -> Measurements:
    """Spend `costs[tally, level]` of ρ.

    A person is in one region of a level, and there in one slot of a tally, so the sensitivity is
    1. For the loose queries it is √m, where nobody can satisfy more than m of them.
    """
    regions, counts, precisions = design.regions, {}, np.zeros(costs.shape)
    for index in with_progress(np.flatnonzero(costs.any(axis=1)).tolist(), "Measuring tables"):
        if index < len(design.tallies):
            tally = design.tallies[index]
            truths = regions.sums_above(tally.count(population), tally.depth)
            what, sensitivity = f"table '{tally.table.name}'", 1.0
        else:
            people = population.down_to(design.loose_levels - 1)
            truths = regions.by_level(count(people, design.loose))
            what = "the queries that are in no table"
            sensitivity = math.sqrt(max(workload_sensitivity(design.loose).bound, 1))
        for depth in np.flatnonzero(costs[index]).tolist():
            purpose = f"{what} for {place_name(design.schema, depth)}"
            noisy = ledger.gaussian(truths[depth], costs[index, depth], purpose, sensitivity)
            counts[index, depth], precisions[index, depth] = noisy.counts, noisy.sigma**-2
    return Measurements(design, counts, precisions, exact)


def place_name(schema: Schema, depth: int) -> str:
    return f"each {schema.hierarchy.columns[depth - 1]}" if depth else "the whole"
