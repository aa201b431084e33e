"""What the compiled loops need to price a change to a record."""

from typing import NamedTuple

import numpy as np

from popbench.data.schema import Condition, Query, Schema


class Costs(NamedTuple):
    """One more person in a count costs curve + slope, and one fewer curve − slope."""

    slope: np.ndarray
    curve: np.ndarray
    moved: np.ndarray  # the change in each count so far


class QueryIndex(NamedTuple):
    """Values are numbered across all features. The rules stand after the queries."""

    fails: np.ndarray  # (values, words): bitsets of the queries that a value rules out
    involves: np.ndarray  # (features, words): bitsets of the queries that name a feature
    rules: np.ndarray  # (words,)
    condition: np.ndarray  # (features, bits): a query's condition on a feature, or −1
    starts: np.ndarray  # where each condition's values start in `admitted`
    admitted: np.ndarray


def index_of(schema: Schema, queries: tuple[Query, ...]) -> QueryIndex:
    both = [*queries, *(rule.query for rule in schema.impossible)]
    bits = np.arange(64 * (len(both) // 64 + 1))
    number: dict[Condition, int] = {}
    condition = np.full((len(schema.sizes), len(bits)), -1, dtype=np.int32)
    for position, query in enumerate(both):
        for feature, codes in query:
            condition[feature, position] = number.setdefault((feature, codes), len(number))
    admitted = [schema.offsets[feature] + np.array(codes, dtype=int) for feature, codes in number]
    refuses = np.ones((schema.offsets[-1], len(number) + 1), dtype=bool)
    refuses[:, -1] = False
    for which, values in enumerate(admitted):
        refuses[values, which] = False
    feature_of = np.repeat(np.arange(len(schema.sizes)), schema.sizes)
    return QueryIndex(
        np.array([_packed(row[condition[f]]) for row, f in zip(refuses, feature_of, strict=True)]),
        _packed(condition >= 0),
        _packed((len(queries) <= bits) & (bits < len(both))),
        condition,
        np.cumsum([0, *map(len, admitted)]),
        np.concatenate([np.zeros(0, dtype=int), *admitted]).astype(np.uint32),
    )


def _packed(bits: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.packbits(bits, axis=-1, bitorder="little")).view(np.uint64)
