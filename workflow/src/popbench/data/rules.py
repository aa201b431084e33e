"""What a schema's `impossible` rules allow, alone and together.

Rules combine: if children have no job and people without a job have no commute, then children
have no commute. So a cell is possible only if some whole record lies in it, which a search finds.
"""

import itertools
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from popbench.data.schema import Query, Rule, Schema

# Sets of codes are the bits of an integer.
_Sets = dict[int, int]


class Rules:
    def __init__(self, sizes: Sequence[int], queries: Sequence[Query]) -> None:
        self.sizes, self.queries = tuple(sizes), tuple(queries)
        self.features = tuple(sorted({feature for query in queries for feature, _ in query}))
        self._forbidden = [{f: _bits(codes) for f, codes in query} for query in queries]
        self._anything = {f: (1 << self.sizes[f]) - 1 for f in self.features}
        self._verdicts: dict[Query, bool] = {}
        self._tables: dict[tuple[int, ...], np.ndarray] = {}

    def first_broken(self, codes: np.ndarray) -> np.ndarray:
        """For (features, people) codes, the first rule that each person breaks, or −1."""
        broken = np.full(codes.shape[1], -1)
        for index, query in reversed(list(enumerate(self.queries))):
            breaks = np.ones(codes.shape[1], dtype=bool)
            for feature, values in query:
                breaks &= self.holds(feature, values)[codes[feature]]
            broken[breaks] = index
        return broken

    def holds(self, feature: int, values: Sequence[int]) -> np.ndarray:
        """A condition as a truth value for each of a feature's codes."""
        truth = np.zeros(self.sizes[feature], dtype=bool)
        truth[list(values)] = True
        return truth

    def allows(self, query: Query) -> bool:
        """Whether any possible record satisfies the query."""
        ruled = tuple(condition for condition in query if condition[0] in self._anything)
        if ruled not in self._verdicts:
            self._verdicts[ruled] = self.example(ruled) is not None
        return self._verdicts[ruled]

    def example(self, query: Query = ()) -> dict[int, list[int]] | None:
        """Codes for each ruled feature that satisfy the query and are possible however chosen."""
        asked = {f: _bits(codes) for f, codes in query if f in self._anything}
        found = _search({**self._anything, **asked}, self._forbidden)
        if found is None:
            return None
        return {f: [c for c in range(self.sizes[f]) if bits >> c & 1] for f, bits in found.items()}

    def kinds(self, feature: int) -> np.ndarray:
        """A number for each code, equal for codes that no rule tells apart."""
        tests = [self.holds(f, codes) for q in self.queries for f, codes in q if f == feature]
        if not tests:
            return np.zeros(self.sizes[feature], dtype=np.int64)
        return np.unique(np.array(tests), axis=1, return_inverse=True)[1].ravel()

    def possible_cells(self, features: Sequence[int]) -> np.ndarray:
        """The table over some features, true where anyone can be. Not to be written to."""
        ruled = tuple(feature for feature in features if feature in self._anything)
        if ruled not in self._tables:
            kinds = [self.kinds(feature) for feature in ruled]
            firsts = [np.unique(kind, return_index=True)[1].tolist() for kind in kinds]
            cells = itertools.product(
                *[[(f, (code,)) for code in codes] for f, codes in zip(ruled, firsts, strict=True)]
            )
            table = np.reshape([self.allows(cell) for cell in cells], list(map(len, firsts)))
            self._tables[ruled] = np.asarray(table[np.ix_(*kinds)])
        shape = [self.sizes[feature] if feature in ruled else 1 for feature in features]
        return np.broadcast_to(
            self._tables[ruled].reshape(shape), [self.sizes[f] for f in features]
        )


def rules_of(schema: Schema) -> Rules:
    """Over the schema's columns, the region being the last. No rule names the region."""
    return _shared_rules(schema.column_sizes, tuple(rule.query for rule in schema.impossible))


_shared_rules = lru_cache(maxsize=8)(Rules)


def contradiction(schema: Schema) -> list[Rule]:
    """Rules that together leave nobody possible, none of them spare. Empty if anyone is."""

    def excludes_everyone(rules: list[Rule]) -> bool:
        return not Rules(schema.sizes, [rule.query for rule in rules]).allows(())

    guilty = list(dict.fromkeys(schema.impossible))
    if not excludes_everyone(guilty):
        return []
    for rule in guilty.copy():
        if excludes_everyone(others := [other for other in guilty if other != rule]):
            guilty = others
    return guilty


def _bits(codes: Iterable[int]) -> int:
    return sum(1 << int(code) for code in set(codes))


def _search(start: _Sets, forbidden: list[_Sets]) -> _Sets | None:
    """Narrow the sets until no rule can be broken, splitting a set only when none is forced."""
    stack = [(start, forbidden)] if all(start.values()) else []
    while stack:
        sets, rules = stack.pop()
        live = [rule for rule in rules if all(sets[f] & bits for f, bits in rule.items())]
        if not live:
            return sets
        escapes = min(([(f, b) for f, b in r.items() if sets[f] & ~b] for r in live), key=len)
        if escapes:
            feature, bits = escapes[0]
            if len(escapes) > 1:
                stack.append(({**sets, feature: sets[feature] & bits}, live))
            stack.append(({**sets, feature: sets[feature] & ~bits}, live))
    return None
