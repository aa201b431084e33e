"""The compiled loops that change records. One file, since numba's cache goes by the caller's."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from popbench.data.schema import Condition, Query, Schema
from popbench.queries.bitsets import popcount

_FORBIDDEN = 1e9  # the cost of breaking a rule
_OUT_OF_REACH = 12.0  # a value this many nats worse than the best is never drawn
_WIDE = 400  # a feature with more values is redrawn for only a part of the people in each sweep
_BORROWINGS = 6  # tries for each record in each sweep
_ONE = np.uint64(1)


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
        np.array([packed(row[condition[f]]) for row, f in zip(refuses, feature_of, strict=True)]),
        packed(condition >= 0),
        packed((len(queries) <= bits) & (bits < len(both))),
        condition,
        np.cumsum([0, *map(len, admitted)]),
        np.concatenate([np.zeros(0, dtype=int), *admitted]).astype(np.uint32),
    )


def packed(bits: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.packbits(bits, axis=-1, bitorder="little")).view(np.uint64)


@njit(cache=True, fastmath=True)
def sweep_leaves(
    places: np.ndarray,
    component: np.ndarray,
    odds: np.ndarray,
    offsets: np.ndarray,
    index: QueryIndex,
    order: np.ndarray,
    starts: np.ndarray,
    paths: np.ndarray,
    firsts: np.ndarray,
    excess: np.ndarray,
    weights: np.ndarray,
    couplings: np.ndarray,
    pairs: Costs,
    donors: np.ndarray,
    heat: float,
    rng: np.random.Generator,
) -> None:
    """Lower Σ coupling × weight × excess², over each leaf in `order` and its ancestors.

    `places` is (people, features), with values numbered across all features. A node's counts run
    from `firsts[node]` in `excess` and `weights`, and are those of the first queries.
    """
    bits = index.condition.shape[1]
    costs = Costs(np.full(bits, _FORBIDDEN), np.zeros(bits), np.zeros(bits, dtype=np.int32))
    slope, curve, moved = costs
    for leaf in order:
        people, queries = slice(starts[leaf], starts[leaf + 1]), firsts[1]
        if people.start == people.stop:
            continue
        slope[:queries] = curve[:queries] = moved[:queries] = 0
        for node in paths[leaf]:
            for query in range(firsts[node + 1] - firsts[node]):
                weight = couplings[node] * weights[firsts[node] + query]
                slope[query] += 2 * weight * excess[firsts[node] + query]
                curve[query] += weight
        _redraw(places[people], component[people], odds, offsets, index, costs, pairs, heat, rng)
        if len(donors):
            _borrow(places[people], donors, index, costs, pairs, rng)
        for node in paths[leaf]:
            for query in range(firsts[node + 1] - firsts[node]):
                excess[firsts[node] + query] += moved[query]


@njit(cache=True, fastmath=True, error_model="numpy")
def _redraw(
    places: np.ndarray,
    component: np.ndarray,
    odds: np.ndarray,
    offsets: np.ndarray,
    index: QueryIndex,
    costs: Costs,
    pairs: Costs,
    heat: float,
    rng: np.random.Generator,
) -> None:
    """Draw each value anew, in proportion to its chance in the component × exp(−cost / heat)."""
    fails, involves, _, condition, starts, admitted = index
    slope, curve, moved = costs
    pair_slope, pair_curve, pairs_moved = pairs
    features, words = places.shape[1], fails.shape[1]
    partners = features if len(pair_slope) else 0
    once, twice = np.empty(words, dtype=np.uint64), np.empty(words, dtype=np.uint64)
    cost = np.empty(offsets[-1])
    for person in range(len(places)):
        stale = True
        for feature in range(features):
            size = offsets[feature + 1] - offsets[feature]
            if size > _WIDE and rng.random() * size > _WIDE:
                continue
            if stale:  # which queries the record fails in one condition or more, and in two
                once[:] = twice[:] = stale = False
                for other in range(features):
                    held = np.uint64(places[person, other])
                    for word in range(words):
                        twice[word] |= once[word] & fails[held, word]
                        once[word] |= fails[held, word]
            old = np.uint64(places[person, feature])
            first, stop = np.uint64(offsets[feature]), np.uint64(offsets[feature + 1])
            for value in range(first, stop):
                cost[value] = 0
            for partner in range(partners):
                held = np.uint64(places[person, partner])
                for value in range(first, stop):
                    cost[value] += pair_slope[held, value] + pair_curve[held, value]
                cost[old] -= 2 * pair_curve[held, old]
            for word in range(words):
                failed = fails[old, word]
                near = involves[feature, word] & (~once[word] | (failed & ~twice[word]))
                while near:
                    bit = near & (~near + _ONE)
                    near ^= bit
                    query = np.uint64(64 * word + popcount(bit - _ONE))
                    change = slope[query] + (curve[query] if failed & bit else -curve[query])
                    which = np.uint64(condition[feature, query])
                    for entry in range(np.uint64(starts[which]), np.uint64(starts[which + _ONE])):
                        cost[admitted[entry]] += change

            best, mass = -1e300, 0.0
            new: Any = old
            for value in range(first, stop):
                cost[value] = odds[component[person], value] - cost[value] / heat
                if cost[value] > best:
                    best, new = cost[value], value
            for value in range(first, stop):
                gap = best - cost[value]
                cost[value] = math.exp(-gap) if gap < _OUT_OF_REACH and value != new else 0.0
                mass += cost[value]
            left = rng.random() * (1 + mass) if mass > 0 else 1.0
            for value in range(first, stop if left < mass else first):
                left -= cost[value]
                if left < 0:
                    new = value
                    break
            if new == old:
                continue

            for word in range(words):
                near = ~once[word] | (fails[old, word] & ~twice[word])
                differing = near & (fails[old, word] ^ fails[new, word])
                while differing:
                    bit = differing & (~differing + _ONE)
                    differing ^= bit
                    query = np.uint64(64 * word + popcount(bit - _ONE))
                    step = 1 if fails[old, word] & bit else -1
                    moved[query] += step
                    slope[query] += 2 * step * curve[query]
            for partner in range(partners):
                held = np.uint64(places[person, partner])
                for step in (-1, 1):
                    own = new if step > 0 else old
                    pairs_moved[held, own] += step
                    pair_slope[held, own] += 2 * step * pair_curve[held, own]
                    pair_slope[own, held] = pair_slope[held, own]
            places[person, feature], stale = new, True


@njit(cache=True, fastmath=True)
def _borrow(
    places: np.ndarray,
    donors: np.ndarray,
    index: QueryIndex,
    costs: Costs,
    pairs: Costs,
    rng: np.random.Generator,
) -> None:
    """Rules tie values together, so try another record's value with those that must go with it."""
    fails, _, rules, condition, _, _ = index
    slope, curve, moved = costs
    pair_slope, pair_curve, pairs_moved = pairs
    features, words = places.shape[1], fails.shape[1]
    before, after = np.empty(words, dtype=np.uint64), np.empty(words, dtype=np.uint64)
    trial = np.empty(features, dtype=places.dtype)
    for person in range(len(places)):
        donor = int(rng.random() * len(donors))
        for _ in range(_BORROWINGS):
            feature, taken = int(rng.random() * features), 0
            if donors[donor, feature] == places[person, feature]:
                continue
            for other in range(features):
                trial[other] = places[person, other]
            while feature >= 0:
                trial[feature], feature, taken = donors[donor, feature], -1, taken + 1
                for word in range(words):
                    broken = rules[word]
                    for other in range(features if broken else 0):
                        broken &= ~fails[trial[other], word]
                    for other in range(features if broken else 0):
                        rule = 64 * word + popcount((broken & (~broken + _ONE)) - _ONE)
                        if condition[other, rule] >= 0 and trial[other] != donors[donor, other]:
                            feature = other
            if taken == 1:
                continue
            before[:] = after[:] = 0
            for other in range(features):
                old, new = np.uint64(places[person, other]), np.uint64(trial[other])
                for word in range(words):
                    before[word] |= fails[old, word]
                    after[word] |= fails[new, word]
            cost = 0.0
            for enter in (0, 1):  # price the change, then make it
                for word in range(words):
                    differing = before[word] ^ after[word]
                    while differing:
                        bit = differing & (~differing + _ONE)
                        differing ^= bit
                        query = np.uint64(64 * word + popcount(bit - _ONE))
                        step = 1 if before[word] & bit else -1
                        cost += curve[query] + step * slope[query]
                        if enter:
                            moved[query] += step
                            slope[query] += 2 * step * curve[query]
                for a in range(features if len(pair_slope) and (enter or cost < 0) else 0):
                    for b in range(features if places[person, a] != trial[a] else 0):
                        for step in range(
                            -1, 2 if b > a or places[person, b] == trial[b] else -1, 2
                        ):
                            x = trial[a] if step > 0 else places[person, a]
                            y = trial[b] if step > 0 else places[person, b]
                            cost += pair_curve[x, y] + step * pair_slope[x, y]
                            if enter:
                                pairs_moved[x, y] += step
                                pair_slope[x, y] += 2 * step * pair_curve[x, y]
                                pair_slope[y, x] = pair_slope[x, y]
                if enter:
                    places[person] = trial
                elif cost >= 0:
                    break
