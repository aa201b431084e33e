"""The chance that a random possible person satisfies each pair of queries.

A sum of queries is zero for every possible person exactly when this matrix sends it to zero. So
the matrix holds every identity between tables, whether it comes from their margins, groupings and
universes or from the rules. Any distribution that reaches every possible person will do.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np

from popbench import limits
from popbench.data.schema import Query, Schema

_MOST_CASES = 50_000

_Features = frozenset[int]
_Rules = frozenset[Query]


def overlaps(schema: Schema, queries: Sequence[Query]) -> np.ndarray:
    conditions = [dict(query) for query in queries]
    rules = frozenset(rule.query for rule in schema.impossible)
    features = frozenset(f for query in (*queries, *rules) for f, _ in query)
    holds = {f: np.ones((len(queries), schema.sizes[f]), dtype=bool) for f in features}
    for row, query in enumerate(conditions):
        for feature, codes in query.items():
            holds[feature][row] = np.isin(np.arange(schema.sizes[feature]), codes)
    numbers = {f: np.unique(holds[f], axis=0, return_inverse=True)[1].ravel() for f in features}

    @cache
    def distinct(some: _Features) -> tuple[np.ndarray, np.ndarray]:
        """Queries that differ on some features, and which of them each query is like."""
        keys = np.array([np.zeros(len(queries)), *(numbers[f] for f in some)])
        _, firsts, like = np.unique(keys, axis=1, return_index=True, return_inverse=True)
        return firsts, like.ravel()

    def widened(chances: np.ndarray, part: _Features, whole: _Features) -> np.ndarray:
        rows = distinct(part)[1][distinct(whole)[0]]
        return chances[rows][:, rows]

    @cache
    def given(some: _Features, rules: _Rules) -> np.ndarray | None:
        """Over `distinct(some)`, or None if the rules leave nobody."""
        fix = "Use fewer rules, or rules on fewer features."
        limits.check("Cases to tell the rules apart", given.cache_info().misses, _MOST_CASES, fix)
        if () in rules:
            return None
        product = np.ones((len(distinct(some)[0]),) * 2)
        for part, own in _unrelated_parts(some, rules):
            named = Counter(f for rule in sorted(own) for f, _ in rule)
            feature = named.most_common(1)[0][0] if own else min(part)
            rest, cases = part - {feature}, []
            for left, codes in _cases(feature, schema.sizes[feature], own).items():
                if (others := given(rest, left)) is not None:
                    met = holds[feature][distinct(part)[0]][:, codes].astype(float)
                    cases.append(met @ met.T / len(codes) * widened(others, rest, part))
            if not cases:
                return None
            # Equal chances for the cases keep a narrow one, such as infants, from vanishing.
            product *= widened(np.mean(cases, axis=0), part, some)
        return product

    chances = given(features, rules)
    assert chances is not None, "contradictory rules are refused when the schema is built"
    like = distinct(features)[1]
    return chances[like][:, like]


def _unrelated_parts(features: _Features, rules: _Rules) -> list[tuple[_Features, _Rules]]:
    """Sets of features that no rule links, each with its rules."""
    part_of = {feature: frozenset([feature]) for feature in features}
    for rule in rules:
        joined = frozenset().union(*(part_of[feature] for feature, _ in rule))
        part_of.update(dict.fromkeys(joined, joined))
    parts = sorted(set(part_of.values()), key=min)
    return [(part, frozenset(rule for rule in rules if rule[0][0] in part)) for part in parts]


def _cases(feature: int, size: int, rules: _Rules) -> dict[_Rules, list[int]]:
    """A feature's codes, by what is left of the rules once it takes that code."""
    split = [
        (set(dict(rule).get(feature, range(size))), tuple(c for c in rule if c[0] != feature))
        for rule in rules
    ]
    cases: dict[_Rules, list[int]] = {}
    for code in range(size):
        left = frozenset(rest for codes, rest in split if code in codes)
        cases.setdefault(left, []).append(code)
    return cases
