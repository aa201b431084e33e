"""Draw each region's people from the model."""

import numpy as np

from popbench.data.population import Population
from popbench.data.rules import rules_of
from popbench.data.schema import Schema
from popbench.mechanisms.fusion.model.mixture import Mixture
from popbench.mechanisms.rounding import draw

_TRIES = 10


def draw_people(
    model: Mixture, schema: Schema, sizes: np.ndarray, rng: np.random.Generator
) -> tuple[Population, np.ndarray]:
    """`sizes` people in the leaves of `schema`, in order of region, and each one's component."""
    region = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    zone = schema.hierarchy.ancestors(model.schema.hierarchy.n_levels - 1)[region]
    component = draw(zone, model.people, rng)
    codes, rules = model.values_for(component, rng), rules_of(schema)
    again = np.flatnonzero(rules.first_broken(codes) >= 0)
    for _ in range(_TRIES if len(again) else 0):
        codes[:, again] = model.values_for(component[again], rng)
        again = again[rules.first_broken(codes[:, again]) >= 0]
    return Population(schema, codes, region), component


def into_leaves(
    people: Population, schema: Schema, sizes: np.ndarray, rng: np.random.Generator
) -> Population:
    """Deal each region's people out at random to the leaves below it, which take `sizes`."""
    codes = people.codes
    if people.schema.hierarchy.n_levels < schema.hierarchy.n_levels:
        codes = codes[:, np.argsort(people.region + rng.random(len(people)))]
    return Population(schema, codes, np.repeat(np.arange(len(sizes), dtype=np.int32), sizes))
