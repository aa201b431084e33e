"""Small random problems with groupings, universes, levels and constraints."""

import itertools
from dataclasses import replace

import numpy as np

import popbench
from builders import make_population, make_schema
from popbench.data.hierarchy import Hierarchy
from popbench.data.schema import Rule
from popbench.queries.tables import Axis, Table


def table(schema, *features, universe=(), **options):
    admitted = [dict(universe).get(f, range(schema.sizes[f])) for f in features]
    axes = tuple(
        Axis(f, tuple((code,) for code in codes), tuple(map(str, codes)))
        for f, codes in zip(features, admitted, strict=True)
    )
    return Table(f"{features} of {universe}", axes, universe, **options)


def workload_of(schema, tables):
    cells = dict.fromkeys(cell for one in tables for cell in one.cells)
    return popbench.Workload(schema, tuple(cells), tuple(tables))


def satisfies(query, codes):
    met = np.ones(codes.shape[1], dtype=bool)
    for feature, values in query:
        met &= np.isin(codes[feature], values)
    return met


def is_possible(schema, codes):
    broken = [satisfies(rule.query, codes) for rule in schema.impossible]
    return ~np.any([np.zeros(codes.shape[1], dtype=bool), *broken], axis=0)


def possible_records(schema):
    codes = np.array(list(itertools.product(*map(range, schema.sizes)))).T
    return codes[:, is_possible(schema, codes)]


def people_for(schema, people=400, seed=0):
    everyone = make_population(schema, people, seed)
    allowed = is_possible(schema, everyone.codes) & ~np.isin(everyone.region, schema.uninhabited)
    return everyone.take(np.flatnonzero(allowed))


def random_problem(seed, people=400):
    rng = np.random.default_rng(seed)
    sizes = tuple(rng.integers(2, 5, 3).tolist())

    def some_codes(feature):
        chosen = rng.choice(sizes[feature], rng.integers(1, sizes[feature]), replace=False)
        return int(feature), tuple(sorted(chosen.tolist()))

    def some_query(conditions):
        return tuple(map(some_codes, sorted(rng.choice(3, conditions, replace=False))))

    leaves = [(f"a{i}", f"b{j}") for i in range(3) for j in range(rng.integers(1, 4))]
    schema = replace(
        make_schema(sizes),
        hierarchy=Hierarchy.from_leaves(["county", "tract"], leaves),
        impossible=tuple(Rule("rule", some_query(2)) for _ in range(rng.integers(3))),
        exact_depth=[None, None, 0, 1, 2][rng.integers(5)],
        uninhabited=tuple(rng.choice(len(leaves), rng.integers(3), replace=False).tolist()),
    )
    tables = []
    for number in range(rng.integers(1, 5)):
        universe, axes = some_query(rng.choice([0, 0, 1, 2])), []
        for feature in rng.choice(3, rng.integers(4), replace=False).tolist():
            codes = np.array(dict(universe).get(feature, range(sizes[feature])))
            group = rng.integers(0, 3, len(codes)) if rng.random() < 0.5 else codes
            groups = tuple(tuple(codes[group == g].tolist()) for g in np.unique(group))
            axes.append(Axis(feature, groups, tuple(map(str, groups))))
        depth, priority = [None, None, 0, 1][rng.integers(4)], rng.choice([1.0, 3.0])
        tables.append(Table(f"t{number}", tuple(axes), universe, depth, priority))
    return people_for(schema, people, seed), workload_of(schema, tables)


def rows_of(schema, one):
    return popbench.Workload(schema, one.rows)
