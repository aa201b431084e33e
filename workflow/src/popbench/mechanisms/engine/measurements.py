"""Stage 2, measure: noisy counts, which can be stored and used again at no cost in privacy."""

import itertools
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.mechanisms.engine.design import Design
from popbench.privacy.ledger import Ledger, Measurement
from popbench.progress import with_progress
from popbench.queries.counting import count
from popbench.queries.sensitivity import workload_sensitivity
from popbench.queries.tallies import Tally

# Given a tally, its true (slots, places), each leaf's place, the cost and the purpose.
Gauge = Callable[[Tally, np.ndarray, np.ndarray, float, str], Measurement]


@dataclass(frozen=True, eq=False)
class Measurements:
    """Each count is the true one plus independent noise of mean 0.

    The index after the last tally's stands for the loose queries.
    """

    design: Design
    counts: dict[tuple[int, int], np.ndarray]  # by tally and depth: (slots, regions)
    precisions: np.ndarray  # (tallies + 1, levels): 1/σ², or 0 where nothing was measured
    exact: list[np.ndarray]  # the regions' populations, at each level where they are exact
    area_counts: dict[tuple[int, int], np.ndarray]  # by tally and geography: (slots, areas)
    area_precisions: np.ndarray  # (tallies + 1,), the same in each geography
    given: int = -1  # in a part of a release, the depth whose counts the part above has released

    def arrays(self) -> dict[str, np.ndarray]:
        """As `np.savez` takes them."""
        design = np.frombuffer(json.dumps(self.design.to_json()).encode(), dtype=np.uint8)
        return {
            "design": design,
            "precisions": self.precisions,
            "area_precisions": self.area_precisions,
            "given": np.array(self.given),
            **{f"counts_{i}_{depth}": noisy for (i, depth), noisy in self.counts.items()},
            **{f"areas_{i}_{number}": noisy for (i, number), noisy in self.area_counts.items()},
            **{f"exact_{depth}": totals for depth, totals in enumerate(self.exact)},
        }

    @classmethod
    def from_arrays(cls, schema: Schema, arrays: Mapping[str, np.ndarray]) -> "Measurements":
        design = Design.from_json(schema.only_inhabited, json.loads(arrays["design"].tobytes()))
        precisions = arrays["precisions"]
        of_areas = arrays.get("area_precisions", np.zeros(len(precisions)))
        measured = itertools.product(np.flatnonzero(of_areas).tolist(), range(len(schema.areas)))
        n_exact = 0 if schema.exact_depth is None else schema.exact_depth + 1
        return cls(
            design,
            {(i, d): arrays[f"counts_{i}_{d}"] for i, d in np.argwhere(precisions).tolist()},
            precisions,
            [arrays[f"exact_{depth}"] for depth in range(n_exact)],
            {(i, number): arrays[f"areas_{i}_{number}"] for i, number in measured},
            of_areas,
            int(arrays.get("given", -1)),
        )


def measure(
    population: Population,
    design: Design,
    costs: np.ndarray,
    exact: list[np.ndarray],
    ledger: Ledger,
    area_costs: np.ndarray | None = None,
    gauge: Gauge | None = None,
) -> Measurements:
    """Spend `costs[tally, level]` of ρ, and `area_costs[tally]` in each declared geography.

    A person is in one region of a level, and there in one slot of a tally, so the sensitivity is
    1. For the loose queries it is √m, where nobody can satisfy more than m of them. A `gauge`
    measures the tallies instead, where it knows their sensitivity better.
    """
    regions, geographies = design.regions, design.schema.areas
    area_costs = np.zeros(len(costs)) if area_costs is None or not geographies else area_costs
    found = Measurements(design, {}, np.zeros(costs.shape), exact, {}, np.zeros(len(costs)))
    measured = np.flatnonzero(costs.any(axis=1) | (area_costs > 0)).tolist()
    for index in with_progress(measured, "Measuring tables"):
        if index < len(design.tallies):
            tally = design.tallies[index]
            truths = regions.sums_above(tally.count(population), tally.depth)
            what, sensitivity = f"table '{tally.table.name}'", 1.0
        else:
            people = population.down_to(design.loose_levels - 1)
            truths = regions.by_level(count(people, design.loose))
            what = "the queries that are in no table"
            sensitivity = math.sqrt(max(workload_sensitivity(design.loose).bound, 1))
        own = gauge if index < len(design.tallies) else None
        for depth in np.flatnonzero(costs[index]).tolist():
            paid = costs[index, depth], f"{what} for {place_name(design.schema, depth)}"
            if own:
                noisy = own(tally, truths[depth], regions.ancestors(depth), *paid)
            else:
                noisy = ledger.gaussian(truths[depth], *paid, sensitivity)
            found.counts[index, depth] = _compact(noisy.counts)
            found.precisions[index, depth] = noisy.sigma**-2
        sigmas = []
        for number, geography in enumerate(geographies if area_costs[index] else ()):
            sums = truths[-1] @ geography.members.T
            paid = area_costs[index], f"{what} for each {geography.column}"
            noisy = (
                own(tally, sums, geography.of_leaf, *paid) if own else ledger.gaussian(sums, *paid)
            )
            found.area_counts[index, number] = _compact(noisy.counts)
            sigmas.append(noisy.sigma)
        found.area_precisions[index] = max(sigmas, default=math.inf) ** -2
    return found


def _compact(counts: np.ndarray) -> np.ndarray:
    if counts.dtype.kind == "f":
        return counts
    largest = max(counts.max(initial=0), -counts.min(initial=0))
    return counts.astype(np.min_scalar_type(-largest - 1))


def place_name(schema: Schema, depth: int) -> str:
    return f"each {schema.hierarchy.columns[depth - 1]}" if depth else "the whole"
