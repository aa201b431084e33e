"""The compiled loops that change a region's households. One file, as numba's cache needs."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from popbench.queries.bitsets import popcount

_ONE = np.uint64(1)
_BIRTHS = 0.06  # of the tries, and as many are deaths


class Store(NamedTuple):
    """Members of households, each household in a run with its head first. It only grows.

    A household is known by its first row. Values are numbered across all features.
    """

    places: np.ndarray  # (rows, features)
    met: np.ndarray  # (rows, words): bitsets of the counts that a member is in
    size: np.ndarray  # (rows,), at a household's first row
    used: np.ndarray  # (1,): the rows so far


class Definitions(NamedTuple):
    """Bits stand for the counts, then the head's and the outsider's conditions, then the rest."""

    fails: np.ndarray  # (values, words): bitsets of the queries that a value rules out
    counted: np.ndarray  # (2, words): the counts that a first member can be in, and that others can
    rules: np.ndarray  # (words,)
    head: int  # its bit; the outsider's is the next
    derived: (
        np.ndarray
    )  # (any, 5): feature, the head's feature or −1, the members' bit, least, most
    free: np.ndarray  # the features that are not derived
    is_shared: np.ndarray  # (features,)
    offsets: np.ndarray
    largest: int


class Regions(NamedTuple):
    homes: np.ndarray  # each leaf's households, from its `starts` on, with room to spare
    starts: np.ndarray
    held: np.ndarray  # (leaves,)
    paths: np.ndarray  # (leaves, levels): the nodes that hold a leaf
    excess: np.ndarray  # (nodes, counts): the households' count less the estimate
    weights: np.ndarray  # (nodes, counts)


class Proposals(NamedTuple):
    """A leaf draws a component by its zone's chances, and then one of its households."""

    zone: np.ndarray  # (leaves,)
    chances: np.ndarray  # (zones, components), added up along each row
    starts: np.ndarray  # (components + 1,)
    homes: np.ndarray


@njit(cache=True, inline="always")
def _meets(places: np.ndarray, row: int, fails: np.ndarray, bit: int) -> bool:
    failed = np.uint64(0)
    for feature in range(places.shape[1]):
        failed |= fails[places[row, feature], bit // 64]
    return bool(not failed >> np.uint64(bit % 64) & _ONE)


@njit(cache=True)
def mark(store: Store, homes: np.ndarray, known: Definitions) -> None:
    for home in homes:
        _mark(
            store.places, store.met, home, store.size[home], known.fails, known.counted, known.rules
        )


@njit(cache=True, inline="always")
def _mark(
    places: np.ndarray,
    met: np.ndarray,
    home: int,
    size: int,
    fails: np.ndarray,
    counted: np.ndarray,
    rules: np.ndarray,
) -> bool:
    """Note the counts that each member is in. It is false if anyone breaks a rule."""
    for row in range(home, home + size):
        for word in range(len(rules) - 1, -1, -1):
            failed = np.uint64(0)
            for feature in range(places.shape[1]):
                failed |= fails[places[row, feature], word]
            if ~failed & rules[word]:
                return False
            if word < met.shape[1]:
                met[row, word] = ~failed & counted[min(row - home, 1), word]
    return True


@njit(cache=True, fastmath=True)
def sweep(
    store: Store,
    known: Definitions,
    regions: Regions,
    proposals: Proposals,
    order: np.ndarray,
    tries: np.ndarray,
    heat: float,
    edits: float,
    bar: float,
    rng: np.random.Generator,
) -> None:
    """Lower Σ weight × excess² by Metropolis moves in each leaf of `order`, `tries[leaf]` times.

    A move adds a household that the model proposes, removes one, or does both. A share `edits` of
    the moves change a household instead, and are taken only if they gain `bar`. With an infinite
    heat it only adds.
    """
    places, met, sizes, used = store
    fails, counted, rules, head, derived, free, is_shared, offsets, largest = known
    homes, starts, held, paths, excess, weights = regions
    zones, chances, firsts, offered = proposals
    n, features = excess.shape[1], places.shape[1]
    slope, curve, moved = np.empty(n), np.empty(n), np.empty(n)
    change, touched = np.zeros(n, dtype=np.int64), np.empty(2 * n + 1, dtype=np.int64)
    for leaf in order:
        slope[:] = curve[:] = moved[:] = 0
        for node in paths[leaf]:
            for query in range(n):
                slope[query] += 2 * weights[node, query] * excess[node, query]
                curve[query] += weights[node, query]
        cumulative, room = chances[zones[leaf]], starts[leaf + 1] - starts[leaf]
        for _ in range(tries[leaf]):
            kind, slot = rng.random(), starts[leaf] + int(rng.random() * held[leaf])
            is_birth = heat > 1e30 or not held[leaf] or kind < _BIRTHS
            is_edit = not is_birth and kind > 2 * _BIRTHS and rng.random() < edits
            if (is_birth and held[leaf] == room) or (is_edit and used[0] + largest > len(places)):
                continue
            component = np.searchsorted(cumulative, rng.random() * cumulative[-1], side="right")
            among = firsts[component + 1] - firsts[component]
            new = offered[firsts[component] + int(rng.random() * among)]
            old = -1 if is_birth else homes[slot]
            if not is_birth and kind <= 2 * _BIRTHS:
                new = -1
            if is_edit:
                donor, new, size = new + sizes[new] - 1, used[0], sizes[old]
                for row in range(size):
                    for feature in range(features):
                        places[new + row, feature] = places[old + row, feature]
                member, how = new + int(rng.random() * size), rng.random()
                is_outside = _meets(places, new, fails, head + 1)
                if how < 0.1 and member > new:  # a member leaves
                    size -= 1
                    for feature in range(features):
                        places[member, feature] = places[new + size, feature]
                elif how < 0.2 and size < largest and not is_outside:  # or joins
                    for feature in range(features):
                        source = new if is_shared[feature] else donor
                        places[new + size, feature] = places[source, feature]
                    size += 1
                else:  # or has another value, or two where a rule ties them
                    for _ in range(1 + (how > 0.8)):
                        feature = free[int(rng.random() * len(free))]
                        values = offsets[feature + 1] - offsets[feature]
                        value = offsets[feature] + int(rng.random() * values)
                        for row in range(new, new + size):
                            if row == member or is_shared[feature]:
                                places[row, feature] = value
                is_valid = True
                for row in range(new, new + size):
                    is_valid &= _meets(places, row, fails, head) == (row == new and not is_outside)
                    is_valid &= _meets(places, row, fails, head + 1) == is_outside
                for each in range(0 if is_outside or not is_valid else len(derived)):
                    feature, of_head = derived[each, 0], derived[each, 1]
                    code = places[new, of_head] - offsets[of_head] if of_head >= 0 else 0
                    if of_head < 0:
                        for row in range(new, new + size):
                            code += _meets(places, row, fails, derived[each, 2])
                        code = min(code, derived[each, 4]) - derived[each, 3]
                    for row in range(new, new + size):
                        places[row, feature] = offsets[feature] + code
                if not (is_valid and _mark(places, met, new, size, fails, counted, rules)):
                    continue
                sizes[new] = size

            n_touched, cost = 0, 0.0
            for step in (-1, 1):
                home = new if step > 0 else old
                for row in range(home, home + sizes[home] if home >= 0 else home):
                    for word in range(met.shape[1]):
                        bits = met[row, word]
                        while bits:
                            bit = bits & (~bits + _ONE)
                            bits ^= bit
                            query = 64 * word + popcount(bit - _ONE)
                            before = change[query]
                            touched[n_touched] = query
                            n_touched += before == 0
                            cost += step * slope[query] + (2 * step * before + 1) * curve[query]
                            change[query] = before + step
            is_taken = (
                cost < -bar if is_edit else cost <= 0 or rng.random() < math.exp(-cost / heat)
            )
            for place in range(n_touched):
                query = touched[place]
                if is_taken:
                    moved[query] += change[query]
                    slope[query] += 2 * change[query] * curve[query]
                change[query] = 0
            if not is_taken:
                continue
            if is_birth:
                slot, held[leaf] = starts[leaf] + held[leaf], held[leaf] + 1
            elif new < 0:
                held[leaf] -= 1
                new = homes[starts[leaf] + held[leaf]]
            homes[slot] = new
            used[0] += sizes[new] * is_edit
        for node in paths[leaf]:
            for query in range(n):
                excess[node, query] += moved[query]
