"""Small schemas and populations for tests."""

import itertools

import numpy as np

from popbench.data.hierarchy import Hierarchy
from popbench.data.population import Population
from popbench.data.schema import Feature, Schema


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
