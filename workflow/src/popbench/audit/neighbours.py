"""Tiny simulated datasets that differ in one person or household, the target."""

import itertools
from dataclasses import dataclass

import numpy as np

from popbench.data.hierarchy import Hierarchy
from popbench.data.population import Population
from popbench.data.schema import Feature, Schema
from popbench.queries.workload import Workload, make_query

HOUSEHOLD_SIZE = 3
_SIZES = (2, 2, 3)
_TARGET = (1, 1, 2)  # nobody else has the last value, so a domain read from the data shows
_PEOPLE = 40


@dataclass(frozen=True)
class Neighbours:
    name: str
    workload: Workload
    datasets: tuple[Population, Population]  # without the target, and with it


def neighbours(unit: str, levels: int) -> list[Neighbours]:
    """One query puts all of the budget on the target; many show a sensitivity set too low."""
    features = tuple(
        Feature(name, tuple(map(str, range(size))))
        for name, size in zip("abc", _SIZES, strict=True)
    )
    columns = [f"region{depth}" for depth in range(1, levels)]
    leaves = [("r",) * (levels - 2) + (last,) for last in "xy"]
    schema = Schema(features, Hierarchy.from_leaves(columns, leaves), "household", HOUSEHOLD_SIZE)

    household = np.arange(_PEOPLE) // 2
    codes = np.random.default_rng(0).integers(2, size=(len(_SIZES), _PEOPLE))
    region = household % schema.hierarchy.n_leaves
    # A person joins a household, which changes its size; a household comes at its largest.
    homes = [0] if unit == "person" else [_PEOPLE] * HOUSEHOLD_SIZE
    with_target = Population(
        schema,
        np.column_stack([codes, *[_TARGET] * len(homes)]),
        np.append(region, [0] * len(homes)),
        np.append(household, homes),
    )
    datasets = Population(schema, codes, region, household), with_target

    met = [
        make_query({feature: [_TARGET[feature]] for feature in chosen})
        for k in (3, 2, 1)
        for chosen in itertools.combinations(range(len(_SIZES)), k)
    ]
    missed = make_query({0: [0], 1: [0]})
    return [
        Neighbours("one query", Workload(schema, (met[0],)), datasets),
        Neighbours("many queries", Workload(schema, (*met, missed)), datasets),
    ]
