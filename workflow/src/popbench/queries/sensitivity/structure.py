"""How many cells of some tables one record can be in, from their universes alone.

A record is in one cell of each table whose universe holds it. That count is a sum of terms, each
on a few features: +1 for a universe, −1 for a cell that an earlier table has counted, and −∞ for
an impossible record. Eliminating one feature at a time gives the largest sum.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from popbench.data.schema import Query, Schema
from popbench.queries.tables import Table

_LARGEST_ARRAY = 1_000_000

Term = tuple[Query, float]  # a weight, added for a record that satisfies the query
_Factor = tuple[tuple[int, ...], np.ndarray]  # rising features, and a weight for each combination


def most_cells(schema: Schema, tables: Sequence[Table]) -> tuple[int, int]:
    """A bound on the distinct cells that hold a possible record, and a count that one attains."""
    terms: list[Term] = []
    seen: set[Query] = set()
    for table in tables:
        shared = seen.intersection(table.cells)
        if len(shared) < table.size:
            terms += [(covered(schema, table), 1), *((cell, -1) for cell in sorted(shared))]
        seen.update(table.cells)
    bound, attained = heaviest_record(schema, terms)
    return int(bound), int(max(attained, 0))


def covered(schema: Schema, table: Table) -> Query:
    """Who is in some cell of a table."""
    codes = {f: tuple(sorted(itertools.chain(*groups))) for f, groups in table.partition.items()}
    return tuple((f, codes[f]) for f in sorted(codes) if len(codes[f]) < schema.sizes[f])


def heaviest_record(
    schema: Schema, terms: Sequence[Term], largest: int = _LARGEST_ARRAY
) -> tuple[float, float]:
    """A bound on any possible record's sum of weights, and the sum that one record attains.

    They are equal unless an array would pass `largest`. Terms are then maximised apart, which
    can only raise the bound.
    """
    terms = [*terms, *((rule.query, -math.inf) for rule in schema.impossible)]
    standing = _standing_codes(schema, terms)
    sizes = {feature: len(codes) for feature, codes in standing.items()}

    def size(scope: Sequence[int] | set[int]) -> int:
        return math.prod(sizes[feature] for feature in scope)

    arrays: dict[tuple[int, ...], np.ndarray] = {}
    for query, weight in terms:
        # A condition that every code meets would only add an axis.
        query = schema.plainest(query)
        while weight > 0 and size([f for f, _ in query]) > largest:
            query = query[:-1]
        scope = tuple(feature for feature, _ in query)
        if size(scope) <= largest:
            if scope not in arrays:
                arrays[scope] = np.zeros([sizes[feature] for feature in scope])
            arrays[scope][np.ix_(*(np.isin(standing[f], codes) for f, codes in query))] += weight

    factors, buckets, left = list(arrays.items()), [], set(sizes)
    while left:
        near = {feature: {feature} for feature in left}
        for scope, _ in factors:
            for feature in scope:
                near[feature].update(scope)
        feature = min(left, key=lambda f: (size(near[f]), f))
        left.remove(feature)
        bucket = [factor for factor in factors if feature in factor[0]]
        factors = [factor for factor in factors if feature not in factor[0]]
        buckets.append((feature, bucket))
        parts: list[_Factor] = []
        for factor in bucket:
            if parts and size({*parts[-1][0], *factor[0]}) <= largest:
                factor = _add(parts.pop(), factor, sizes)
            parts.append(factor)
        for scope, array in parts:
            factors.append(
                (tuple(f for f in scope if f != feature), array.max(scope.index(feature)))
            )

    best: dict[int, int] = {}
    for feature, bucket in reversed(buckets):
        gains = np.zeros(sizes[feature])
        for scope, array in bucket:
            gains += array[tuple(slice(None) if f == feature else best[f] for f in scope)]
        best[feature] = int(gains.argmax())
    attained = sum(w for query, w in terms if all(standing[f][best[f]] in c for f, c in query))
    return sum(float(array) for _, array in factors), attained


def _standing_codes(schema: Schema, terms: Sequence[Term]) -> dict[int, np.ndarray]:
    """For each feature, one code to stand for each set of codes that no term tells apart."""
    kinds: dict[int, np.ndarray] = {}
    for feature, codes in sorted({condition for query, _ in terms for condition in query}):
        split = 2 * kinds.get(feature, np.zeros(schema.sizes[feature], dtype=np.int64))
        split[list(codes)] += 1
        kinds[feature] = np.unique(split, return_inverse=True)[1]
    return {feature: np.unique(kind, return_index=True)[1] for feature, kind in kinds.items()}


def _add(first: _Factor, second: _Factor, sizes: dict[int, int]) -> _Factor:
    scope = tuple(sorted({*first[0], *second[0]}))
    a, b = (
        array.reshape([sizes[f] if f in own else 1 for f in scope])
        for own, array in (first, second)
    )
    return scope, a + b
