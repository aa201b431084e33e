"""Whole numbers of people in every published table."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from popbench.mechanisms.consistency.families import whole_table
from popbench.mechanisms.topdown_tables.design import Design
from popbench.mechanisms.topdown_tables.joint import fill_joint, small_joint
from popbench.mechanisms.topdown_tables.non_negative import Fitted
from popbench.mechanisms.topdown_tables.tallies import OUTSIDE, Tally, summed
from popbench.progress import with_progress


@dataclass(frozen=True, eq=False)
class Counts:
    """Non-negative integers, each over (slots, inhabited leaves)."""

    design: Design
    tables: list[np.ndarray]  # the published ones
    joint: tuple[Tally, np.ndarray] | None  # one table that all of them are sums of, if found

    def rows(self, index: int) -> np.ndarray:
        """One published table's (rows, nodes)."""
        levels, leaves = self.design.levels, self.design.tallies[index].rows(self.tables[index])
        return levels.joined(levels.totals(leaves, len(levels) - 1))


class _Bond(NamedTuple):
    strength: tuple[int, int]  # the cells that two tables share, then their common margin's rows
    anchor: int
    ours: np.ndarray
    theirs: np.ndarray


def whole_counts(design: Design, fitted: Fitted, rng: np.random.Generator) -> Counts:
    found: tuple[Tally, np.ndarray] | None
    if len(design.finest) > 1 and (joint := small_joint(design)):
        people, slots = fill_joint(design, joint, fitted, rng)
        finest = {i: summed(people, slots[i], design.tallies[i].size) for i in design.finest}
        found = joint, people
    else:
        finest = _round_tables(design, fitted, rng)
        only = design.finest[0]
        found = (design.tallies[only], finest[only]) if len(finest) == 1 else None
    tables = [
        summed(finest[source], slots, tally.size)
        for tally, (source, slots) in zip(design.published, design.sources, strict=True)
    ]
    return Counts(design, tables, found)


def _round_tables(
    design: Design, fitted: Fitted, rng: np.random.Generator
) -> dict[int, np.ndarray]:
    """Each table in turn keeps the margin that it shares with one table rounded before it."""
    tallies, levels, total = design.tallies, design.levels, design.n_published
    rounded = {total: fitted.totals[-1][None]}
    cells = {index: set(tallies[index].table.cells) for index in (*design.finest, total)}

    def bond(index: int, anchor: int) -> _Bond:
        ours, theirs = _common_margin(tallies[index], tallies[anchor])
        return _Bond((len(cells[index] & cells[anchor]), int(ours.max())), anchor, ours, theirs)

    bonds = {index: bond(index, total) for index in design.finest}
    for _ in with_progress(design.finest, "Rounding tables"):
        index = max(bonds, key=lambda i: (tallies[i].depth, bonds[i].strength, tallies[i].size))
        _, anchor, ours, theirs = bonds.pop(index)
        margin = summed(rounded[anchor], theirs, theirs.max() + 1)
        margin_of = tallies[index].margins_of_slots()
        rounded[index] = np.zeros((tallies[index].size, levels.sizes[-1]), dtype=np.int64)
        for row, leaves in enumerate(margin):
            slots = np.flatnonzero(ours == row)
            targets = [level[slots] for level in fitted.tables[index]]
            own = np.unique(margin_of[slots], return_inverse=True)[1].reshape(len(slots), -1)
            totals = levels.totals(leaves, len(levels) - 1)
            rounded[index][slots] = whole_table(targets, totals, levels, rng, own)[-1]
        for other, before in bonds.items():
            bonds[other] = max(before, bond(other, index), key=lambda found: found.strength)
    del rounded[total]
    return rounded


def _common_margin(first: Tally, second: Tally) -> tuple[np.ndarray, np.ndarray]:
    """For the slots of each, their row in a table that is a sum of both."""
    rows = np.zeros(len(first.cells) + len(second.cells), dtype=np.int64)
    outside = np.zeros(len(rows), dtype=bool)
    for feature in {*first.groups, *second.groups}:
        # Groups that share a code fall together. Node 0 is outside either universe.
        a, b = first.group_of(feature), second.group_of(feature)
        if min(a.min(), b.min()) != OUTSIDE and not (a.any() and b.any()):
            continue
        links = a - OUTSIDE, np.where(b == OUTSIDE, 0, a.max() + 2 + b)
        n = a.max() + b.max() + 3
        part = connected_components(coo_array((np.ones(len(a)), links), (n, n)), directed=False)[1]
        codes = np.concatenate([first.example_codes(feature), second.example_codes(feature)])
        rows = np.unique(rows * n + part[links[0][codes]], return_inverse=True)[1]
        outside |= part[links[0][codes]] == part[0]
    ours, theirs = np.split(np.where(outside, -1, rows), [len(first.cells)])
    ours, theirs = np.append(ours, -1)[: first.size], np.append(theirs, -1)[: second.size]
    return np.unique(ours, return_inverse=True)[1], np.unique(theirs, return_inverse=True)[1]
