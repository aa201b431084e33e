"""Which tables may be measured, and what they have in common. All of it is public.

A tally's counts split into a part that other tallies can also see, such as a margin, and an
orthogonal part that is its own. The shared parts are all functions of one short vector, the core,
whose first entry is the population. Only the core needs dense algebra.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from popbench.data.rules import rules_of
from popbench.data.schema import Query, Schema
from popbench.mechanisms.consistency.levels import Levels
from popbench.mechanisms.topdown_tables.overlaps import overlaps
from popbench.mechanisms.topdown_tables.tallies import Tally
from popbench.queries.tables import Table

# Limits on the sums that tables share, for the time to plan and to solve the tree.
MOST_SHARED = 1500
_MOST_SHARED_FOR_MARGINS = 700
_COVARIANCE_ENTRIES = 100_000_000
# A margin is worth measuring apart only if each of its rows sums this many cells.
_FEWEST_SUMMED = 3
_NOTHING = 1e-9

_Sums = dict[Query, np.ndarray]  # the slots in each


@dataclass(frozen=True, eq=False)
class Design:
    schema: Schema
    levels: Levels
    tallies: tuple[Tally, ...]  # the published tables, then the total, then margins
    n_published: int
    bases: tuple[np.ndarray, ...]  # (slots, shared): orthonormal, spans each tally's shared part
    loadings: tuple[np.ndarray, ...]  # (shared, core): basis.T @ counts = loading @ core
    ranks: tuple[int, ...]  # how many of the core's first entries exist at each level
    complete: bool  # if not, some of what the tables share was too large to use

    @property
    def published(self) -> tuple[Tally, ...]:
        return self.tallies[: self.n_published]

    def free(self, depth: int) -> slice:
        """The entries of the core that are unknown at one level."""
        exact = self.schema.exact_depth
        return slice(int(exact is not None and depth <= exact), self.ranks[depth])

    def has_own_part(self, index: int) -> bool:
        return self.bases[index].shape[1] < self.tallies[index].size

    def information(self, weights: np.ndarray) -> np.ndarray:
        """The core's precision when each tally's slots are measured with these precisions."""
        used = [np.sqrt(w) * loading for w, loading in zip(weights, self.loadings, strict=True)]
        stacked = np.vstack([part for part in used if part.any()] or used[:1])
        return stacked.T @ stacked

    @cached_property
    def row_parts(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each published table: its rows in the basis, and their own parts' squared lengths."""
        parts = []
        for tally, basis in zip(self.published, self.bases, strict=False):
            shared = tally.rows(basis)
            own = tally.rows(np.ones(tally.size)) - (shared**2).sum(axis=1)
            parts.append((shared, np.where(own > _NOTHING, own, 0.0)))
        return parts

    @cached_property
    def sources(self) -> list[tuple[int, np.ndarray]]:
        """For each published table, the finest one that it is a sum of, and how. May be itself."""
        order = sorted(range(self.n_published), key=self._fineness, reverse=True)
        found: dict[int, tuple[int, np.ndarray]] = {}
        finest: list[int] = []
        for index in order:
            tally = self.tallies[index]
            for other in finest:
                deep_enough = self.tallies[other].depth >= tally.depth
                if deep_enough and (slots := self.tallies[other].sums_to(tally)) is not None:
                    found[index] = other, slots
                    break
            else:
                found[index] = index, np.arange(tally.size)
                finest.append(index)
        return [found[index] for index in range(self.n_published)]

    @cached_property
    def finest(self) -> list[int]:
        """The published tables that are not sums of others."""
        return sorted({source for source, _ in self.sources})

    def _fineness(self, index: int) -> tuple[int, int]:
        return self.tallies[index].size, self.tallies[index].depth


def design_for(schema: Schema, tables: Sequence[Table], most_shared: int = MOST_SHARED) -> Design:
    levels = Levels.of(schema)
    tallies = [Tally(schema, table) for table in tables]
    deepest = max(schema.exact_depth or 0, *(tally.depth for tally in tallies))
    tallies.append(Tally(schema, Table("total", (), depth=deepest)))
    n_parents = max(levels.sizes[:deepest].sum(), 1)
    most_shared = min(most_shared, math.isqrt(_COVARIANCE_ENTRIES // n_parents))
    sums, complete = _shared_sums(tallies, most_shared)
    _add_margins(tallies, sums, min(most_shared, _MOST_SHARED_FOR_MARGINS))

    depth_of: dict[Query, int] = {}
    for tally, own in zip(tallies, sums, strict=True):
        depth_of.update({query: max(tally.depth, depth_of.get(query, 0)) for query in own})
    factor, ranks = _core(schema, depth_of, deepest)
    row_of = {query: row for row, query in enumerate(depth_of)}
    bases, loadings = [], []
    for tally, own in zip(tallies, sums, strict=True):
        incidence = np.zeros((len(own), tally.size))
        for row, slots in enumerate(own.values()):
            incidence[row, slots] = 1
        whiten = _inverse_root(incidence @ incidence.T)
        bases.append(incidence.T @ whiten)
        loadings.append(whiten.T @ factor[[row_of[query] for query in own]])
    return Design(
        schema, levels, tuple(tallies), len(tables), tuple(bases), tuple(loadings), ranks, complete
    )


def _shared_sums(tallies: list[Tally], limit: int) -> tuple[list[_Sums], bool]:
    """For each tally, sums of its cells that span whatever other tallies can say about it.

    Two of its groups look alike from another table if they lie in one group of that table, and no
    rule tells them apart. Only sums over such look-alikes can be shared.
    """
    sums = [{(): np.arange(tally.size)} | _sums(tally, {}) for tally in tallies]
    offers = []
    for index, tally in enumerate(tallies):
        views = {}
        for other in tallies[:index] + tallies[index + 1 :]:
            labels = {feature: _alike(tally, other, feature) for feature in tally.groups}
            views[tuple(label.tobytes() for label in labels.values())] = labels
        for labels in views.values():
            if not any(seen is not labels and _refines(seen, labels) for seen in views.values()):
                offers.append((len(np.unique(tally.flat_index(labels))), index, labels))
    known, complete = {query for own in sums for query in own}, True
    for size, index, labels in sorted(offers, key=lambda offer: offer[:2]):
        if size <= limit and len(known | (more := _sums(tallies[index], labels)).keys()) <= limit:
            sums[index] |= more
            known |= more.keys()
        else:
            complete = False
    return sums, complete


def _alike(tally: Tally, other: Tally, feature: int) -> np.ndarray:
    kinds, theirs = rules_of(tally.schema).kinds(feature), other.group_of(feature)
    looks = [{(kinds[c], theirs[c]) for c in codes} for codes in tally.groups[feature]]
    keys = [min(look) if len(look) == 1 else group for group, look in enumerate(looks)]
    number: dict[object, int] = {}
    return np.array([number.setdefault(key, len(number)) for key in keys])


def _refines(fine: dict[int, np.ndarray], coarse: dict[int, np.ndarray]) -> bool:
    return all(len(set(zip(fine[f], coarse[f], strict=True))) == len(set(fine[f])) for f in fine)


def _sums(tally: Tally, labels: dict[int, np.ndarray]) -> _Sums:
    """The sums of the cells whose groups have equal labels, each as a query."""
    conditions = []
    for feature, groups in sorted(tally.groups.items()):
        label = labels.get(feature, np.zeros(len(groups), dtype=np.int64))
        merged = [
            tuple(sorted(itertools.chain(*itertools.compress(groups, label == value))))
            for value in range(label.max() + 1)
        ]
        if len(merged[0]) < tally.schema.sizes[feature]:
            conditions.append((feature, merged, label[tally.coordinates[feature]]))
    index = tally.flat_index(labels)
    return {
        tuple((f, merged[label[first]]) for f, merged, label in conditions): np.flatnonzero(
            index == value
        )
        for value, first in zip(*np.unique(index, return_index=True), strict=True)
    }


def _add_margins(tallies: list[Tally], sums: list[_Sums], limit: int) -> None:
    """Offer the tables' margins for measurement, smallest first, while the core has room."""
    offers = [
        (size, -tally.depth, index, axes)
        for index, tally in enumerate(tallies)
        for axes in tally.margin_axes()
        if (size := math.prod(len(a.groups) for a in axes)) * _FEWEST_SUMMED <= len(tally.cells)
    ]
    known = {query for own in sums for query in own}
    limit = max(limit, len(known))
    for size, _, index, axes in sorted(offers, key=lambda offer: offer[:3]):
        labels = {axis.feature: np.arange(len(axis.groups)) for axis in axes}
        if size > limit or len(known | (more := _sums(tallies[index], labels)).keys()) > limit:
            continue
        sums[index] |= more
        known |= more.keys()
        margin = tallies[index].margin(axes)
        twins = (t for t in tallies if t.size == margin.size and t.depth >= margin.depth)
        if all(twin.sums_to(margin) is None for twin in twins):
            tallies.append(margin)
            sums.append({(): np.arange(margin.size)} | _sums(margin, labels))


def _core(
    schema: Schema, depth_of: dict[Query, int], deepest: int
) -> tuple[np.ndarray, tuple[int, ...]]:
    """(sums, core) loadings. What is published further down comes earlier in the core."""
    chances = overlaps(schema, list(depth_of))
    scale = np.sqrt(np.diag(chances))
    left = chances / np.outer(scale, scale)
    depths = np.array(list(depth_of.values()))
    columns, ranks = [left[:, :1].copy()], []
    for depth in range(deepest, -1, -1):
        left -= columns[-1] @ columns[-1].T
        new = np.flatnonzero(depths == depth)
        columns.append(left[:, new] @ _inverse_root(left[np.ix_(new, new)]))
        columns[-1][depths > depth] = columns[-1][0] = 0
        ranks.append(sum(block.shape[1] for block in columns))
    return np.hstack(columns) * scale[:, None], tuple(ranks[::-1])


def _inverse_root(gram: np.ndarray) -> np.ndarray:
    """W with as many columns as `gram` has rank, and W.T @ gram @ W = I."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > _NOTHING * max(1.0, values.max(initial=0) / 1000)
    return vectors[:, kept] / np.sqrt(values[kept])
