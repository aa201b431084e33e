"""A table as a partition of everyone, without the cells that nobody can be in."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from popbench.data.population import Population
from popbench.data.rules import Rules, rules_of
from popbench.data.schema import Query, Schema
from popbench.queries.sensitivity.structure import covered
from popbench.queries.tables import Axis, Table
from popbench.queries.workload import Workload

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Groups = tuple[tuple[int, ...], ...]
OUTSIDE = -1


@dataclass(frozen=True, eq=False)
class Tally:
    """Its slots are a table's possible cells and then, if there can be any, the people outside.

    Counting those outside the universe costs nothing more, and makes every tally sum to the total.
    """

    schema: Schema
    table: Table

    @cached_property
    def depth(self) -> int:
        return self.table.finest(self.schema)

    @cached_property
    def groups(self) -> dict[int, Groups]:
        """The axes in their order, then the features that only the universe names."""
        axes = {axis.feature: axis.groups for axis in self.table.axes}
        return axes | {f: (codes,) for f, codes in self.table.universe if f not in axes}

    @cached_property
    def cells(self) -> np.ndarray:
        """The table's possible cells, by number."""
        rules = rules_of(self.schema)
        ruled = [f for f in self.groups if f in rules.features]
        conditions = itertools.product(*[[(f, codes) for codes in self.groups[f]] for f in ruled])
        shape = [len(groups) if f in ruled else 1 for f, groups in self.groups.items()]
        possible = np.reshape([rules.allows(tuple(sorted(cell))) for cell in conditions], shape)
        for n_codes in np.ix_(*[list(map(len, groups)) for groups in self.groups.values()]):
            possible = possible & (n_codes > 0)
        return np.flatnonzero(possible)

    @cached_property
    def has_outside(self) -> bool:
        left_out = {f: np.flatnonzero(self.group_of(f) == OUTSIDE).tolist() for f in self.groups}
        rules = rules_of(self.schema)
        return any(codes and rules.allows(((f, tuple(codes)),)) for f, codes in left_out.items())

    @property
    def size(self) -> int:
        return len(self.cells) + self.has_outside

    @property
    def is_complete(self) -> bool:
        """Whether it tells every possible record from every other."""
        sizes = enumerate(self.schema.sizes)
        apart = all(len(set(self.group_of(f).tolist())) == size for f, size in sizes)
        return apart and not self.has_outside

    @cached_property
    def coordinates(self) -> dict[int, np.ndarray]:
        """For each feature, the group of each possible cell."""
        shape = [len(groups) for groups in self.groups.values()]
        return dict(zip(self.groups, np.unravel_index(self.cells, shape or [1]), strict=False))

    def group_of(self, feature: int) -> np.ndarray:
        """The group of each of a feature's codes, or OUTSIDE."""
        labels = np.full(self.schema.sizes[feature], OUTSIDE if feature in self.groups else 0)
        for group, codes in enumerate(self.groups.get(feature, ())):
            labels[list(codes)] = group
        return labels

    def slots(self, codes: dict[int, np.ndarray] | np.ndarray, n: int) -> np.ndarray:
        """The slot of each of n possible records, given each feature's codes."""
        cell, outside = np.zeros(n, dtype=np.int64), np.zeros(n, dtype=bool)
        for feature, groups in self.groups.items():
            group = self.group_of(feature)[codes[feature]]
            cell = cell * len(groups) + group
            outside |= group == OUTSIDE
        return np.where(outside, -1, self._slot_of[cell * ~outside]) % self.size

    def slots_in(self, query: Query, *, partly: bool = False) -> np.ndarray:
        """The slots that lie wholly in a query or, with `partly`, that may share anyone with it."""
        asked = dict(query)
        if not partly and asked.keys() - self.groups.keys():
            return np.zeros(0, dtype=np.int64)
        cells, outside = np.zeros(1, dtype=np.int64), not query
        for feature, groups in self.groups.items():
            touched, whole, leaves_out = self._groups_in(feature, asked.get(feature))
            cells = np.add.outer(cells * len(groups), touched if partly else whole).ravel()
            outside |= partly and leaves_out
        slots = self._slot_of[cells]
        slots = slots[slots >= 0]
        return np.append(slots, self.size - 1) if outside and self.has_outside else slots

    @cached_property
    def _slot_of(self) -> np.ndarray:
        """For each of the table's cells, its slot, or −1 if it is impossible."""
        slot_of = np.full(self.table.size, -1)
        slot_of[self.cells] = np.arange(len(self.cells))
        return slot_of

    @cached_property
    def _groups_in(self) -> Callable[[int, tuple[int, ...] | None], tuple[Any, Any, bool]]:
        """The groups that some codes touch, those that they fill, and if any code is in none."""

        @cache
        def groups_in(feature: int, codes: tuple[int, ...] | None) -> tuple[Any, Any, bool]:
            labels = self.group_of(feature)[list(codes) if codes is not None else slice(None)]
            sizes = [len(group) for group in self.groups[feature]]
            held = np.bincount(labels[labels != OUTSIDE], minlength=len(sizes))
            return np.flatnonzero(held), np.flatnonzero(held == sizes), OUTSIDE in labels

        return groups_in

    @cached_property
    def cell_queries(self) -> tuple[Query, ...]:
        return tuple(self.schema.plainest(self.table.cells[cell]) for cell in self.cells)

    def count(self, population: Population) -> np.ndarray:
        """The exact (slots, regions at its depth)."""
        region = self.schema.hierarchy.ancestors(self.depth)
        n = int(region[-1]) + 1
        places = self.slots(population.codes, len(population)) * n + region[population.region]
        counts = np.zeros(self.size * n, dtype=np.int64)
        np.add.at(counts, places, 1 if population.count is None else population.count)
        return counts.reshape(self.size, n)

    def people_in(self, counts: "np.ndarray | csr_array", schema: Schema) -> Population:
        """The inverse of `count` for a complete table: a row for each count that is not 0."""
        from scipy.sparse import csc_array

        found, features = csc_array(counts).sorted_indices().tocoo(), range(len(schema.sizes))
        codes = np.array([self.example_codes(f) for f in features], dtype=np.uint16)
        return Population(schema, codes[:, found.row], found.col, count=found.data.astype(int))

    def rows(self, values: np.ndarray) -> np.ndarray:
        """From (slots, ...) to the table's (rows, ...)."""
        cells = np.zeros((self.table.size, *values.shape[1:]), dtype=values.dtype)
        cells[self.cells] = values[: len(self.cells)]
        return self.table.with_margins(cells)

    @cached_property
    def summing(self) -> "csr_array":
        """(rows, slots) ones, which do what `rows` does."""
        slots = [np.array([slot]) if slot >= 0 else np.zeros(0, int) for slot in self._slot_of]
        return self.table.summing @ summing(slots, self.size)

    def sums_to(self, other: "Tally") -> np.ndarray | None:
        """The slot of `other` that holds each of these slots, if it is a sum of them."""
        for feature in {*self.groups, *other.groups}:
            ours, theirs = self.group_of(feature), other.group_of(feature)
            straddles = len(np.unique(ours * (len(ours) + 1) + theirs)) > len(np.unique(ours))
            if straddles or (theirs[ours == OUTSIDE] != OUTSIDE).any():
                return None if other.size > 1 else np.zeros(self.size, dtype=np.int64)
        examples = {f: self.example_codes(f) for f in other.groups}
        slots = other.slots(examples, len(self.cells))
        return np.append(slots, other.size - 1) if self.has_outside else slots

    def example_codes(self, feature: int) -> np.ndarray:
        """One code from each possible cell's group."""
        if feature not in self.groups:
            return np.zeros(len(self.cells), dtype=np.int64)
        firsts = [codes[0] if codes else 0 for codes in self.groups[feature]]
        return np.array(firsts)[self.coordinates[feature]]

    def margin(self, kept: Sequence[Axis]) -> "Tally":
        """The table summed over its other axes."""
        admitted = {f: tuple(sorted(itertools.chain(*gs))) for f, gs in self.groups.items()}
        universe = tuple(
            (f, codes)
            for f, codes in sorted(admitted.items())
            if len(codes) < self.schema.sizes[f] and all(axis.feature != f for axis in kept)
        )
        by = " by ".join(self.schema.features[axis.feature].name for axis in kept)
        name = f"{self.table.name}, {by or 'total'}"
        return Tally(self.schema, Table(name, tuple(kept), universe, self.depth))

    def margin_axes(self) -> Iterator[tuple[Axis, ...]]:
        """The axes of each margin of up to two axes, or of all but one."""
        axes = self.table.axes
        for n in sorted({0, 1, 2, max(len(axes) - 1, 0)} & set(range(len(axes)))):
            yield from itertools.combinations(axes, n)

    def margins_of_slots(self) -> np.ndarray:
        """(slots, margins): a number for each margin's row that a slot is in; 0 is the total."""
        columns, used = [np.zeros(self.size, dtype=np.int64)], 1
        for axes in self.margin_axes():
            if axes or self.has_outside:
                n = math.prod(len(axis.groups) for axis in axes)
                rows = self.flat_index({a.feature: np.arange(len(a.groups)) for a in axes})
                columns.append(used + np.append(rows, n)[: self.size])
                used += n + 1
        return np.column_stack(columns)

    def flat_index(self, labels: dict[int, np.ndarray]) -> np.ndarray:
        """One number for each possible cell, from a label for each group of some features."""
        index = np.zeros(len(self.cells), dtype=np.int64)
        for feature, label in labels.items():
            index = index * (label.max() + 1) + label[self.coordinates[feature]]
        return index


@dataclass(frozen=True, eq=False)
class Bundle(Tally):
    """Tables whose universes share nobody, side by side, so that they cost as much as one."""

    members: tuple[Tally, ...] = ()

    @cached_property
    def cells(self) -> np.ndarray:
        return np.arange(sum(len(member.cells) for member in self.members))

    @cached_property
    def cell_queries(self) -> tuple[Query, ...]:
        return tuple(query for member in self.members for query in member.cell_queries)

    @cached_property
    def has_outside(self) -> bool:
        beyond = [rule.query for rule in self.schema.impossible]
        beyond += [covered(self.schema, member.table) for member in self.members]
        return Rules(self.schema.sizes, beyond).allows(())

    def slots(self, codes: dict[int, np.ndarray] | np.ndarray, n: int) -> np.ndarray:
        slots, first = np.full(n, self.size - 1), 0
        for member in self.members:
            own = member.slots(codes, n)
            slots = np.where(own < len(member.cells), first + own, slots)
            first += len(member.cells)
        return slots


def loose_queries(workload: Workload) -> list[int]:
    """The positions of the queries that are rows of none of the workload's tables."""
    rows = {row for table in workload.tables for row in table.rows}
    return [position for position, query in enumerate(workload.queries) if query not in rows]


def summing(slots: Sequence[np.ndarray], size: int) -> "csr_array":
    """(sums, `size`) ones, which add up each of the given sets of slots."""
    from scipy.sparse import csr_array

    starts = np.cumsum([0, *map(len, slots)])
    ones = np.ones(starts[-1], dtype=np.int64)
    return csr_array((ones, np.concatenate(slots), starts), (len(slots), size))


def summed(values: np.ndarray, slots: np.ndarray, size: int) -> np.ndarray:
    """Add each row of `values` into its slot's row, of `size` in all."""
    return summing(slots[:, None], size).T @ values  # type: ignore[arg-type]
