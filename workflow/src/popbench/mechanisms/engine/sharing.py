"""The sums of cells through which tallies bear on each other, and further tallies to measure."""

import itertools
import math
from collections.abc import Collection

import numpy as np

from popbench.data.rules import rules_of
from popbench.data.schema import Query
from popbench.queries.sensitivity.structure import covered
from popbench.queries.tables import Table
from popbench.queries.tallies import Bundle, Tally

# A margin is worth measuring apart only if each of its rows sums this many cells.
_FEWEST_SUMMED = 3

Sums = dict[Query, np.ndarray]  # the slots in each


def shared_sums(tallies: list[Tally], limit: int) -> tuple[list[Sums], bool]:
    """For each tally, sums of its cells that span whatever other tallies can say about it.

    Two of its groups look alike from another table if they lie in one group of that table, and no
    rule tells them apart. Only sums over such look-alikes can be shared.
    """
    sums = [{(): np.arange(tally.size)} | _sums(tally, {}) for tally in tallies]
    offers = []
    for index, tally in enumerate(tallies):
        views = {}
        others = tallies[:index] + tallies[index + 1 :]
        for other in {tuple(map(o.groups.get, tally.groups)): o for o in others}.values():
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


def _sums(tally: Tally, labels: dict[int, np.ndarray]) -> Sums:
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


def add_margins(
    tallies: list[Tally], sums: list[Sums], limit: int, only: Collection[Table] | None
) -> None:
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
        margin = tallies[index].margin(axes)
        if only is not None and margin.table not in only:
            continue
        labels = {axis.feature: np.arange(len(axis.groups)) for axis in axes}
        if size > limit or len(known | (more := _sums(tallies[index], labels)).keys()) > limit:
            continue
        sums[index] |= more
        known |= more.keys()
        twins = (t for t in tallies if t.size == margin.size and t.depth >= margin.depth)
        if all(twin.sums_to(margin) is None for twin in twins):
            tallies.append(margin)
            sums.append({(): np.arange(margin.size)} | _sums(margin, labels))


def add_bundles(
    tallies: list[Tally],
    sums: list[Sums],
    n_published: int,
    limit: int,
    only: Collection[Table] | None,
) -> None:
    """Offer tables whose universes share nobody as one measurement, while the core has room."""
    known = {query for own in sums for query in own}
    for members in _disjoint_sets(tallies[:n_published]):
        parts = tuple(tallies[index] for index in members)
        name = " + ".join(part.table.name for part in parts)
        table = Table(name, (), depth=min(part.depth for part in parts))
        if sum(part.size for part in parts) > limit or (only is not None and table not in only):
            continue
        more = [
            _sums(tallies[i], {f: np.arange(len(gs)) for f, gs in tallies[i].groups.items()})
            for i in members
        ]
        if len(known.union(*more)) > limit:
            continue
        known.update(*more)
        bundle = Bundle(parts[0].schema, table, parts)
        own: Sums = {(): np.arange(bundle.size)}
        first = 0
        for index, cells in zip(members, more, strict=True):
            sums[index] |= cells
            own |= {query: first + slots for query, slots in cells.items()}
            first += len(cells)
        tallies.append(bundle)
        sums.append(own)


def _disjoint_sets(tallies: list[Tally]) -> list[tuple[int, ...]]:
    """Among the tables of each level: starting from each, as many as can be added in turn."""
    universes = [dict(covered(tally.schema, tally.table)) for tally in tallies]
    partial = [i for i, tally in enumerate(tallies) if tally.has_outside and len(tally.cells)]

    def share_nobody(a: int, b: int) -> bool:
        both = {**universes[a], **universes[b]}
        for feature in universes[a].keys() & universes[b].keys():
            both[feature] = tuple(sorted({*universes[a][feature]} & {*universes[b][feature]}))
        query = tuple(sorted(both.items()))
        return not (all(both.values()) and rules_of(tallies[a].schema).allows(query))

    found = []
    for depth in sorted({tallies[index].depth for index in partial}):
        uses = {index: 0 for index in partial if tallies[index].depth >= depth}
        for first in uses:
            if uses[first]:
                continue
            members = [first]
            for other in sorted(uses, key=uses.__getitem__):
                if all(share_nobody(other, member) for member in members):
                    members.append(other)
            if len(members) > 1:
                uses.update({member: uses[member] + 1 for member in members})
                found.append(tuple(sorted(members)))
    return list(dict.fromkeys(found))
