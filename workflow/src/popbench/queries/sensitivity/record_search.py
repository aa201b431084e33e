"""Compiled searches for the record that satisfies the most queries. All arithmetic is integer."""

from typing import Any

import numpy as np
from numba import njit

from popbench.queries.sensitivity.suffix_tree import Conditions, SuffixTree

# Unsigned indices spare numba its test for negative ones.
_at = np.uint64


@njit(cache=True)
def anneal(conditions: Conditions, sweeps: int, heat: int, seed: int) -> int:
    """The most queries met by any record on a cooling random walk; `heat` is in 1/16 queries."""
    value_starts, condition_starts, values, met_by, queries, lengths = conditions
    unmet = lengths.copy()
    record = np.full(len(value_starts) - 1, -1)
    gain = np.zeros(value_starts[-1], dtype=np.int64)
    state, score, best = seed + 1, 0, 0
    for sweep in range(sweeps):
        noise = 1 + heat * (sweeps - 1 - sweep) // sweeps
        for feature in range(len(record)):
            old = record[feature]
            if old >= 0:
                for i in range(met_by.starts[old], met_by.starts[old + 1]):
                    condition = met_by.items[i]
                    for j in range(queries.starts[condition], queries.starts[condition + 1]):
                        score -= unmet[queries.items[j]] == 0
                        unmet[queries.items[j]] += 1
            for value in range(value_starts[feature], value_starts[feature + 1]):
                gain[value] = 0
            for condition in range(condition_starts[feature], condition_starts[feature + 1]):
                completed = 0
                for j in range(queries.starts[condition], queries.starts[condition + 1]):
                    completed += unmet[_at(queries.items[_at(j)])] == 1
                for i in range(values.starts[condition], values.starts[condition + 1]):
                    gain[values.items[i]] += completed
            new, top = 0, -1
            for value in range(value_starts[feature], value_starts[feature + 1]):
                state = state * 48271 % 2147483647
                # In 1/256 queries, so that ties fall at random even when cold.
                worth = 256 * gain[value] + state % (16 * noise)
                if worth > top:
                    new, top = value, worth
            for i in range(met_by.starts[new], met_by.starts[new + 1]):
                condition = met_by.items[i]
                for j in range(queries.starts[condition], queries.starts[condition + 1]):
                    unmet[queries.items[j]] -= 1
            record[feature] = new
            score += gain[new]
            best = max(best, score)
    return best


@njit(cache=True)
def branch_and_bound(
    conditions: Conditions,
    tree: SuffixTree,
    dolls: np.ndarray,
    first: int,
    target: int,
    work_limit: int,
) -> tuple[int, int, int]:
    """Try to prove that no record meets over `target` of the queries on features from `first` on.

    `dolls[f]` must bound that number for each f ≥ `first`. Returns a bound that is proven even if
    the work ran out, the best record seen, and the work done.

    With the features before some depth fixed, a query is gained, dead, untouched (so the doll
    covers it) or begun. `weight` counts the begun ones by their suffix, and a value's load sums
    the heaviest suffix of each group whose bearer it meets. No record below then beats
    gained + doll + each free feature's top load.
    """
    value_starts, _, values, met_by, _, _ = conditions
    own, rest, group, suffix_starts, group_starts, bearers = tree
    members = values.items
    n_features, n_values = len(value_starts) - 1, value_starts[-1]

    weight = np.zeros(len(own), dtype=np.int32)
    heaviest = np.zeros(len(bearers), dtype=np.int32)
    trail = np.empty((len(own), 2), dtype=np.uint32)  # a suffix moved on; the old heaviest
    ceiling = np.empty(n_values, dtype=np.int64)  # a bound on each branch before it is entered
    # The rest are by depth.
    loads = np.empty((n_features + 1, n_values), dtype=np.int32)
    tops = np.empty((n_features + 1, n_features), dtype=np.int32)
    marks = np.empty(n_features, dtype=np.int64)  # the trail's height on arrival
    floor = np.empty(n_features, dtype=np.int64)  # what all branches have in their bound
    next_value = np.empty(n_features, dtype=np.int64)
    gained = np.zeros(n_features + 1, dtype=np.int64)
    loads[first], tops[first] = 0, 0

    depth, bound, height, proven, found = first, dolls[first], 0, 0, 0
    work: Any = 10_000 + len(own) // 16
    arrived = True
    while depth >= first:
        load = loads[depth]
        if arrived:
            arrived = False
            marks[depth], next_value[depth] = height, value_starts[depth]
            for value in range(value_starts[depth], value_starts[depth + 1]):
                ceiling[_at(value)] = bound - tops[depth, depth] + load[_at(value)]
            # Fixing this feature kills or shortens every suffix that starts on it.
            for g in range(_at(group_starts[depth]), _at(group_starts[depth + 1])):
                i, end = bearers[g, 1], bearers[g, 2]
                work += 1 + np.int64(end) - np.int64(i)
                while i < end:
                    load[_at(members[i])] -= heaviest[g]
                    i += np.uint32(1)
            work += n_values - value_starts[depth]
            floor[depth] = dolls[depth + 1]
            for feature in range(depth + 1, n_features):
                most = 0
                for value in range(value_starts[feature], value_starts[feature + 1]):
                    most = max(most, load[_at(value)])
                tops[_at(depth), _at(feature)] = most
                floor[depth] += most

        while height > marks[depth]:
            height -= 1
            opened = trail[_at(height), 0]
            weight[rest[opened]] -= weight[opened] + own[opened]
            heaviest[group[rest[opened]]] = trail[_at(height), 1]

        value = next_value[depth]
        if value == value_starts[depth + 1]:
            depth -= 1
            continue
        next_value[depth] += 1
        if work >= work_limit or (ceiling[value] <= target and depth > first):
            proven = max(proven, ceiling[value])
            continue

        below = _at(depth + 1)
        gained[below] = gained[depth] + load[value]
        bound = gained[below] + floor[depth]
        for later in range(_at(value_starts[below]), _at(n_values)):
            loads[below, later] = load[later]
        for later in range(below, _at(n_features)):
            tops[below, later] = tops[_at(depth), later]
        work += 40 + (n_values - value_starts[below]) // 8
        for k in range(met_by.starts[value], met_by.starts[value + 1]):
            condition, before = met_by.items[k], height
            alone, stop = suffix_starts[condition], suffix_starts[condition + 1]
            gained[below] += own[alone]
            bound += own[alone]
            for suffix in range(_at(alone + 1), _at(stop)):
                trail[_at(height), 0] = suffix
                height += weight[suffix] + own[suffix] > 0
            work += stop - alone
            for j in range(_at(before), _at(height)):
                opened = trail[j, 0]
                left = rest[opened]
                own_group = group[left]
                weight[left] += weight[opened] + own[opened]
                trail[j, 1] = heaviest[own_group]
                rise = max(weight[left] - heaviest[own_group], 0)
                heaviest[own_group] += rise
                bearer, i, end = bearers[own_group, 0], bearers[own_group, 1], bearers[own_group, 2]
                work += 5 + np.int64(end) - np.int64(i)
                top = old = tops[below, bearer]
                while i < end:
                    member = _at(members[i])
                    loads[below, member] += rise
                    top = max(top, loads[below, member])
                    i += np.uint32(1)
                tops[below, bearer] = top
                bound += top - old
        if depth + 1 == n_features:
            found = max(found, bound)
            target = max(target, bound)
        if bound <= target:
            proven = max(proven, bound)
        else:
            depth += 1
            arrived = True
    return proven, found, work
