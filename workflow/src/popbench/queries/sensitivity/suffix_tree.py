"""A workload laid out for the search over records that bounds its sensitivity.

Features are put in the order in which the search fixes them. A *suffix* is what is left of a
query once its first conditions are met. Its *bearer* is its condition on the feature with the most
values. A *group* holds suffixes that share a bearer and exclude each other, so a record gains at
most the group's heaviest suffix, and only if it meets the bearer.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from popbench.queries.workload import Workload

# Trying only the latest families keeps the work linear; any split into families is sound.
_FAMILIES_TRIED = 32


class Lists(NamedTuple):
    """List i is `items[starts[i] : starts[i + 1]]`."""

    starts: np.ndarray
    items: np.ndarray


class Conditions(NamedTuple):
    """Values and conditions are numbered feature by feature."""

    value_starts: np.ndarray  # by feature
    condition_starts: np.ndarray  # by feature
    values: Lists  # by condition: the values that meet it
    met_by: Lists  # by value: the conditions that it meets
    queries: Lists  # by condition: the queries that ask for it
    lengths: np.ndarray  # by query: its number of conditions


class SuffixTree(NamedTuple):
    """Suffixes are numbered by their first condition; groups by their first feature."""

    own: np.ndarray  # by suffix: the queries that equal it
    rest: np.ndarray  # by suffix: the suffix without its first condition, or itself if that is all
    group: np.ndarray  # by suffix
    suffix_starts: np.ndarray  # by condition; the first of its suffixes is the condition alone
    group_starts: np.ndarray  # by feature; the groups of lone conditions follow the last
    bearers: np.ndarray  # by group: its bearer's feature, and where `values.items` lists it


class IndexedWorkload(NamedTuple):
    conditions: Conditions
    tree: SuffixTree
    loose: int


def lay_out(workload: Workload, *, large_first: bool) -> IndexedWorkload:
    """Queries without conditions are left out."""
    n_conditions = len(workload.conditions)
    uses = np.bincount(workload.terms.ravel(), minlength=n_conditions + 1)
    by_feature = defaultdict(list)
    for index, (feature, _) in enumerate(workload.conditions):
        by_feature[feature].append(index)
    codes = {f: [workload.conditions[i][1] for i in own] for f, own in by_feature.items()}
    kinds = {f: _kinds_of_value(codes[f]) for f in codes}
    sign = -1 if large_first else 1
    order = sorted(kinds, key=lambda f: (sign * len(kinds[f]), -uses[by_feature[f]].sum()))

    condition_starts = np.cumsum([0, *(len(codes[f]) for f in order)])
    value_starts = np.cumsum([0, *(len(kinds[f]) for f in order)])
    family = np.array(
        [condition_starts[i] + own for i, f in enumerate(order) for own in _families(codes[f])],
        dtype=np.int64,
    )
    met = [condition_starts[i] + own for i, f in enumerate(order) for own in kinds[f]]
    met_by = Lists(np.cumsum([0, *map(len, met)]), np.concatenate([np.zeros(0, np.int64), *met]))
    value = np.repeat(np.arange(len(met)), np.diff(met_by.starts))

    renumbered = np.full(n_conditions + 1, -1)
    renumbered[[index for f in order for index in by_feature[f]]] = np.arange(n_conditions)
    terms = np.sort(renumbered[workload.terms], axis=1)[:, ::-1]  # last condition first
    terms = terms[terms[:, 0] >= 0]
    present = terms >= 0
    conditions = Conditions(
        value_starts,
        condition_starts,
        _lists(met_by.items, value, n_conditions),
        met_by,
        _lists(terms[present], np.nonzero(present)[0], n_conditions),
        present.sum(axis=1),
    )
    return IndexedWorkload(conditions, *_grow_tree(terms, conditions, family, large_first))


def _kinds_of_value(conditions: list[tuple[int, ...]]) -> list[np.ndarray]:
    """The conditions that each value meets. Values alike count once; useless ones not at all."""
    met = defaultdict(list)
    for index, codes in enumerate(conditions):
        for code in codes:
            met[code].append(index)
    kinds = dict.fromkeys(map(tuple, met.values())) or [()]
    return [np.array(kind, dtype=np.int64) for kind in kinds]


def _families(conditions: list[tuple[int, ...]]) -> list[int]:
    """Number one feature's conditions so that those with the same number are disjoint."""
    covered: list[set[int]] = []
    family = [0] * len(conditions)
    for index in sorted(range(len(conditions)), key=lambda i: len(conditions[i])):
        codes = conditions[index]
        recent = range(len(covered))[-_FAMILIES_TRIED:]
        family[index] = next((i for i in recent if covered[i].isdisjoint(codes)), len(covered))
        if family[index] == len(covered):
            covered.append(set())
        covered[family[index]].update(codes)
    return family


def _grow_tree(
    terms: np.ndarray, conditions: Conditions, family: np.ndarray, large_first: bool
) -> tuple[SuffixTree, int]:
    """The tree, and the loose bound: from each table, one query with its repeats."""
    n, n_features = len(family), len(conditions.value_starts) - 1
    # By suffix, shortest first. A table holds the suffixes whose conditions share families.
    first, rest, last, table = np.arange(n), np.arange(n), np.arange(n), family
    suffix_of = terms[:, 0].copy()
    for column in terms.T[1:]:
        rows = np.flatnonzero(column >= 0)
        examples, number = _distinct(suffix_of[rows] * n + column[rows])
        added, shorter = column[rows[examples]], suffix_of[rows[examples]]
        suffix_of[rows] = len(first) + number
        tables = len(first) + _distinct(table[shorter] * n + family[added])[1]
        first, rest = np.append(first, added), np.append(rest, shorter)
        last, table = np.append(last, last[shorter]), np.append(table, tables)
    own = np.bincount(suffix_of, minlength=len(first))
    most = np.zeros(len(first), dtype=np.int64)
    np.maximum.at(most, table, own)

    feature = np.repeat(np.arange(n_features), np.diff(conditions.condition_starts))
    closes_at = np.append(np.full(n, n_features), feature[first[n:]])
    bearer = first if large_first else last
    examples, group = _distinct((closes_at * len(first) + table) * n + bearer)
    bearer, starts = bearer[examples], conditions.values.starts

    suffix_starts, order = _lists(first, np.arange(len(first)), n)
    tree = SuffixTree(
        own[order].astype(np.int32),
        np.argsort(order)[rest[order]].astype(np.uint32),
        group[order].astype(np.uint32),
        suffix_starts,
        np.searchsorted(closes_at[examples], np.arange(n_features + 1)),
        np.column_stack([feature[bearer], starts[bearer], starts[bearer + 1]]).astype(np.uint32),
    )
    return tree, int(most.sum())


def _distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct key first stands, and each key's number among them."""
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def _lists(owners: np.ndarray, items: np.ndarray, n_lists: int) -> Lists:
    starts = np.append(0, np.cumsum(np.bincount(owners, minlength=n_lists)))
    return Lists(starts, items[np.argsort(owners, kind="stable")])
