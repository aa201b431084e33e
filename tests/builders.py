"""Small schemas and populations for tests."""

import itertools
from dataclasses import replace

import numpy as np

from popbench.data.hierarchy import Hierarchy
from popbench.data.population import Population
from popbench.data.rules import rules_of
from popbench.data.schema import Feature, Rule, Schema, Weighting
from popbench.privacy.noise import SeededNoise
from popbench.queries.tables import Axis, Table


def make_schema(sizes=(2, 3, 4), fanouts=(3,), max_household_size=1):
    features = tuple(Feature(f"f{i}", tuple(map(str, range(n)))) for i, n in enumerate(sizes))
    leaves = itertools.product(*[[f"r{i}" for i in range(n)] for n in fanouts])
    hierarchy = Hierarchy.from_leaves([f"level{i}" for i in range(len(fanouts))], leaves)
    return Schema(features, hierarchy, "hh" if max_household_size > 1 else None, max_household_size)


def make_population(schema, people=500, seed=0):
    """Households in uneven regions, with features that follow the region and each other."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, schema.max_household_size + 1, people)
    household = np.repeat(np.arange(people), sizes)[:people]
    weights = np.arange(1, schema.hierarchy.n_leaves + 1)
    region = rng.choice(len(weights), people, p=weights / weights.sum())[household]
    codes, previous = [], region
    for size in schema.sizes:
        previous = np.where(
            rng.random(people) < 0.6, previous % size, rng.integers(0, size, people)
        )
        codes.append(previous)
    return Population(schema, np.array(codes), region, household)


def make_table(schema, features):
    groups = [tuple((code,) for code in range(schema.sizes[f])) for f in features]
    axes = [Axis(f, g, schema.features[f].labels) for f, g in zip(features, groups, strict=True)]
    return Table(" by ".join(schema.features[f].name for f in features), tuple(axes))


def constrained(population, exact_depth=None):
    """Two rules that imply a third, and an empty region. For a schema of sizes (2, 3, 4)."""
    forbidden = [((0, (0,)), (1, (1, 2))), ((1, (0,)), (2, (2, 3)))]
    rules = tuple(Rule(f"rule {i}", query) for i, query in enumerate(forbidden))
    schema = replace(population.schema, impossible=rules, exact_depth=exact_depth, uninhabited=(1,))
    kept = (rules_of(schema).first_broken(population.codes) < 0) & (population.region != 1)
    return replace(population, schema=schema).take(np.flatnonzero(kept))


def weighted(population, scale=10.0):
    """Fractional weights from `scale` to 9 × `scale`, larger where the first feature is 1."""
    weight = np.random.default_rng(0).uniform(1, 3, len(population))
    weighting = Weighting("w", (scale, 3 * scale, 9 * scale))
    return replace(
        population,
        schema=replace(population.schema, weight=weighting),
        weight=scale * weight * np.where(population.codes[0] == 1, 3, 1),
    )


def count_by_hand(population, workload):
    """(queries, nodes) answers, straight from the definition."""
    hierarchy = population.schema.hierarchy
    answers = np.zeros((len(workload), hierarchy.n_nodes), dtype=int)
    for node, path in enumerate(hierarchy.paths):
        leaves = [i for i, leaf in enumerate(hierarchy.leaves) if leaf[: len(path)] == path]
        for row, query in enumerate(workload.queries):
            match = np.isin(population.region, leaves)
            for feature, codes in query:
                match &= np.isin(population.codes[feature], codes)
            answers[row, node] = match.sum()
    return answers


class Silent(SeededNoise):
    """Adds no noise, and keeps what it was sent."""

    def __init__(self):
        self.sent = []

    def gaussian(self, counts, sigma):
        self.sent.append(counts)
        return counts
