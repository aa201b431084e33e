"""First records for annealing to start from, in order of region."""

import numpy as np

from popbench.data.population import Population
from popbench.data.rules import rules_of
from popbench.data.schema import Query, Schema
from popbench.mechanisms.engine.design import Design
from popbench.mechanisms.engine.model.mixture import Mixture
from popbench.mechanisms.engine.top_down import Estimates
from popbench.mechanisms.engine.whole_tables import linked_tables
from popbench.mechanisms.rounding import draw

_TRIES = 10


def draw_from_model(
    model: Mixture, schema: Schema, sizes: np.ndarray, rng: np.random.Generator
) -> tuple[Population, np.ndarray]:
    """`sizes` people in the leaves, and each one's component."""
    region = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    zone = schema.hierarchy.ancestors(model.schema.hierarchy.n_levels - 1)[region]
    component = draw(zone, model.people, rng)
    return Population(schema, draw_valid(model, schema, component, rng), region), component


def draw_valid(
    model: Mixture, schema: Schema, component: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """(features, people) codes. A record that breaks a rule is drawn again, a few times."""
    codes, rules = model.values_for(component, rng), rules_of(schema)
    again = np.flatnonzero(rules.first_broken(codes) >= 0)
    for _ in range(_TRIES if len(again) else 0):
        codes[:, again] = model.values_for(component[again], rng)
        again = again[rules.first_broken(codes[:, again]) >= 0]
    return codes


def draw_from_tables(design: Design, estimates: Estimates, rng: np.random.Generator) -> Population:
    """Each table in turn is dealt out to the people, within the margin that it shares."""
    sizes = estimates.totals[-1]
    region = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    codes = np.zeros((len(design.schema.sizes), len(region)), dtype=np.uint16)
    for index, (anchor, ours, theirs) in linked_tables(design):
        tally, rows = (
            design.tallies[index],
            theirs[design.tallies[anchor].slots(codes, len(region))],
        )
        node, slot = design.regions.ancestors(tally.depth)[region], np.zeros(len(region), dtype=int)
        order, ends = np.argsort(rows, kind="stable"), np.cumsum(np.bincount(rows))[:-1]
        for row, people in enumerate(np.split(order, ends)):
            slots = np.flatnonzero(ours == row)
            slot[people] = slots[draw(node[people], estimates.means[index][-1][slots].T, rng)]
        inside = np.flatnonzero(slot < len(tally.cells))
        for feature, groups in tally.coordinates.items():
            moved = inside[tally.group_of(feature)[codes[feature, inside]] != groups[slot[inside]]]
            codes[feature, moved] = tally.example_codes(feature)[slot[moved]]
    return Population(design.schema, codes, region)


def one_in_each(records: Population, queries: list[Query], rng: np.random.Generator) -> np.ndarray:
    """(features, queries) codes: a possible record for each query, made from one of `records`."""
    rules = rules_of(records.schema)
    codes = records.codes[:, rng.integers(len(records), size=len(queries))]

    def confine(person: int, feature: int, allowed: tuple[int, ...] | list[int]) -> None:
        if codes[feature, person] not in allowed:
            codes[feature, person] = allowed[int(rng.random() * len(allowed))]

    for person, query in enumerate(queries):
        for condition in query:
            confine(person, *condition)
    for person in np.flatnonzero(rules.first_broken(codes) >= 0).tolist():
        for feature, allowed in (rules.example(queries[person]) or {}).items():
            confine(person, feature, allowed)
    return codes
