"""Stage 4, round, without records: whole numbers of people in every published table."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.mechanisms.consistency.families import whole_shares, whole_table
from popbench.mechanisms.engine.design import Design
from popbench.mechanisms.engine.top_down import Estimates
from popbench.mechanisms.outputs import Output
from popbench.progress import with_progress
from popbench.queries.counting import count
from popbench.queries.tallies import OUTSIDE, Tally, summed, summing
from popbench.queries.workload import Workload


class Link(NamedTuple):
    """A table and one that comes before it, with their slots' rows in a margin of both."""

    anchor: int
    ours: np.ndarray
    theirs: np.ndarray


class WholeTables(Output):
    """`tables` has (slots, regions at its finest level) for each of `design.finest`."""

    def __init__(
        self,
        schema: Schema,
        design: Design,
        tables: dict[int, np.ndarray],
        totals: list[np.ndarray],
        rng: np.random.Generator,
    ) -> None:
        self._schema, self._design, self._totals = schema, design, totals
        self._tables, self._seed = tables, rng.integers(2**63)

    def answer(self, workload: Workload) -> np.ndarray | None:
        design, tallies = self._design, self._design.tallies
        holders = [design.holders(query) for query in workload.queries]
        if not all(holders):
            return None if self.records is None else count(self.records, workload)
        # Tables may differ by rounding on a margin that they share, so each answers for itself.
        for_all = set.intersection(
            *(set(h) for h in holders if any(map(len, h.values()))), {*range(len(tallies))}
        )
        asked: dict[int, dict[int, np.ndarray]] = {}
        for row, held in enumerate(holders):
            own = [i for i in held if i in for_all or len(held[i]) == 1] or held
            index = max(own, key=lambda i: (tallies[i].depth, i in for_all))
            asked.setdefault(index, {})[row] = held[index]
        leaves = np.zeros((len(workload), design.regions.n_leaves), dtype=np.int64)
        for index, slots in asked.items():
            sums = summing([*slots.values()], tallies[index].size)
            leaves[list(slots)] = sums @ self._at_leaves(index)
        return self._schema.in_all_nodes([design.regions.aggregate(leaves)])

    def _at_leaves(self, index: int) -> np.ndarray:
        """Below the level where a table stops, its people are shared out by population."""
        design, regions = self._design, self._design.regions
        if index == design.n_published:
            return self._totals[-1][None]
        source, slots = design.sources[index]
        counts, rng = self._tables[source], np.random.default_rng(self._seed)
        for depth in range(design.tallies[source].depth + 1, regions.n_levels):
            parents, totals = regions.parent_places[depth], self._totals[depth]
            shares = counts[:, parents] * (totals / np.maximum(self._totals[depth - 1], 1)[parents])
            counts = whole_shares(shares, counts, regions.family_starts[depth], totals, rng)
        return summed(counts, slots, design.tallies[index].size)

    @cached_property
    def records(self) -> Population | None:  # type: ignore[override]
        """Only if one table tells every value and leaf apart, so that none has to be made up."""
        (index, people), *others = self._tables.items()
        tally = self._design.tallies[index]
        if others or not tally.is_complete or tally.depth < self._design.regions.n_levels - 1:
            return None
        rows = tally.people_in(people, self._design.schema)
        region = np.flatnonzero(self._schema.inhabited)[rows.region]
        return replace(rows, schema=self._schema, region=region).one_row_each()


def round_tables(
    design: Design, estimates: Estimates, rng: np.random.Generator
) -> dict[int, np.ndarray]:
    """Each table in turn keeps the margin that it shares with one table rounded before it."""
    tallies, regions, total = design.tallies, design.regions, design.n_published
    rounded = {total: estimates.totals[tallies[total].depth][None]}
    for index, (anchor, ours, theirs) in with_progress([*linked_tables(design)], "Rounding tables"):
        depth, margin_of = tallies[index].depth, tallies[index].margins_of_slots()
        margin = summed(rounded[anchor], theirs, theirs.max() + 1)
        rounded[index] = np.zeros((tallies[index].size, regions.sizes[depth]), dtype=np.int64)
        for row, finest in enumerate(margin):
            slots = np.flatnonzero(ours == row)
            if (is_live := estimates.means[index][0][slots, 0] > 0).any():
                slots = slots[is_live]
            targets = [level[slots] for level in estimates.means[index]]
            own = np.unique(margin_of[slots], return_inverse=True)[1].reshape(len(slots), -1)
            totals = regions.sums_above(finest, tallies[anchor].depth)
            rounded[index][slots] = whole_table(targets, totals, regions, rng, own)[-1]
    del rounded[total]
    return rounded


def linked_tables(design: Design) -> Iterator[tuple[int, Link]]:
    """The finest tables, the deepest first, each with the earlier one that it shares most with."""
    tallies, total = design.tallies, design.n_published
    cells = {index: set(tallies[index].table.cells) for index in (*design.finest, total)}

    def link(index: int, anchor: int) -> tuple[tuple[int, int], Link]:
        ours, theirs = _common_margin(tallies[index], tallies[anchor])
        return (len(cells[index] & cells[anchor]), int(ours.max())), Link(anchor, ours, theirs)

    links = {index: link(index, total) for index in design.finest}
    while links:
        index = max(links, key=lambda i: (tallies[i].depth, links[i][0], tallies[i].size))
        yield index, links.pop(index)[1]
        for other, before in links.items():
            links[other] = max(before, link(other, index), key=lambda found: found[0])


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
