"""Which tables may be measured, and what they have in common. All of it is public.

A tally's counts split into a part that other tallies can also see, such as a margin, and an
orthogonal part that is its own. The shared parts are all functions of one short vector, the core,
whose first entry is the population. Only the core needs dense algebra.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from popbench.data.hierarchy import Hierarchy
from popbench.data.rules import rules_of
from popbench.data.schema import Query, Schema, query_from_json
from popbench.mechanisms.engine.overlaps import overlaps
from popbench.mechanisms.engine.sharing import Sums, add_bundles, add_margins, shared_sums
from popbench.queries.tables import Table
from popbench.queries.tallies import Bundle, Tally
from popbench.queries.workload import Workload

# Limits on the sums that tables share, for the time to plan and to solve the tree.
MOST_SHARED = 1500
_MOST_SHARED_FOR_MARGINS = 700
_COVARIANCE_ENTRIES = 225_000_000
_MOST_LOOSE_COUNTS = 20_000_000  # loose queries × regions
_NOTHING = 1e-9


@dataclass(frozen=True, eq=False)
class Design:
    schema: Schema  # without uninhabited regions
    tallies: tuple[Tally, ...]  # the published tables, then the total, margins and bundles
    n_published: int
    sums: tuple[Sums, ...]  # for each tally, the sums of its slots that others bear on
    complete: bool  # if not, some of what the tables share was too large to use
    loose: Workload  # published queries that are in no table, and that may overlap
    bases: tuple[np.ndarray, ...]  # (slots, shared): orthonormal, spans each tally's shared part
    loadings: tuple[np.ndarray, ...]  # (shared, core): basis.T @ counts = loading @ core
    ranks: tuple[int, ...]  # how many of the core's first entries exist at each level
    most_shared: int = MOST_SHARED
    _holders: dict[Query, dict[int, np.ndarray]] = field(default_factory=dict, repr=False)

    @classmethod
    def of(
        cls,
        schema: Schema,
        tables: Sequence[Table],
        loose: Sequence[Query] = (),
        most_shared: int | None = None,
        only: Collection[Table] | None = None,
    ) -> "Design":
        """With `only`, no other margin or bundle is offered, which keeps the core small."""
        tallies = [Tally(schema, table) for table in tables]
        deepest = max(schema.exact_depth or 0, *(tally.depth for tally in tallies))
        tallies.append(Tally(schema, Table("total", (), depth=deepest)))
        if most_shared is None:
            most_shared = room_to_share(int(schema.hierarchy.sizes[:deepest].sum()))
        sums, complete = shared_sums(tallies, most_shared)
        add_margins(tallies, sums, min(most_shared, _MOST_SHARED_FOR_MARGINS), only)
        add_bundles(tallies, sums, len(tables), most_shared, only)
        design = cls._with_core(schema, tallies, len(tables), sums, complete, loose)
        return replace(design, most_shared=most_shared)

    @classmethod
    def _with_core(
        cls,
        schema: Schema,
        tallies: list[Tally],
        n_published: int,
        sums: list[Sums],
        complete: bool,
        loose: Sequence[Query],
    ) -> "Design":
        depth_of: dict[Query, int] = {}
        for tally, own in zip(tallies, sums, strict=True):
            depth_of.update({query: max(tally.depth, depth_of.get(query, 0)) for query in own})
        factor, ranks = _core(schema, depth_of, tallies[n_published].depth)
        row_of = {query: row for row, query in enumerate(depth_of)}
        bases, loadings = [], []
        for tally, own in zip(tallies, sums, strict=True):
            incidence = np.zeros((len(own), tally.size))
            for row, slots in enumerate(own.values()):
                incidence[row, slots] = 1
            whiten = _inverse_root(incidence @ incidence.T)
            bases.append(incidence.T @ whiten)
            loadings.append(whiten.T @ factor[[row_of[query] for query in own]])
        given = tuple(tallies), n_published, tuple(sums), complete, Workload(schema, tuple(loose))
        return cls(schema, *given, tuple(bases), tuple(loadings), ranks)

    def to_json(self) -> dict[str, Any]:
        """Every choice that was made, so that a later version rebuilds the same design."""
        tallies = [
            {
                "table": asdict(tally.table),
                "members": [self.tallies.index(part) for part in getattr(tally, "members", ())],
                "sums": [(query, slots.tolist()) for query, slots in sums.items()],
            }
            for tally, sums in zip(self.tallies, self.sums, strict=True)
        ]
        counted = {"published": self.n_published, "complete": self.complete}
        return {"tallies": tallies, "loose": self.loose.queries, **counted}

    @classmethod
    def from_json(cls, schema: Schema, stored: dict[str, Any]) -> "Design":
        """`schema` may have other regions than it had, and fewer levels."""
        tallies: list[Tally] = []
        sums = []
        for entry in stored["tallies"]:
            table, members = Table.from_json(entry["table"]), [tallies[i] for i in entry["members"]]
            if table.finest(schema) >= schema.hierarchy.n_levels:
                table = replace(table, depth=None)
            tallies.append(Bundle(schema, table, (*members,)) if members else Tally(schema, table))
            sums.append({query_from_json(q): np.array(slots, int) for q, slots in entry["sums"]})
        loose = [query_from_json(query) for query in stored["loose"]]
        return cls._with_core(schema, tallies, stored["published"], sums, stored["complete"], loose)

    def within(self, schema: Schema) -> "Design":
        return self if schema == self.schema else Design.from_json(schema, self.to_json())

    @property
    def regions(self) -> Hierarchy:
        return self.schema.hierarchy

    @cached_property
    def loose_levels(self) -> int:
        """The loose queries are measured at this many of the first levels."""
        counts = np.cumsum(self.regions.sizes[: len(self.ranks)]) * len(self.loose)
        return int((counts <= _MOST_LOOSE_COUNTS).sum()) if len(self.loose) else 0

    def holders(self, query: Query) -> dict[int, np.ndarray]:
        """The published tallies, or the total, of which a query is a sum of slots, and those."""
        query = self.schema.plainest(query)
        if query not in self._holders:
            found = self._holders[query] = {}
            if not (all(codes for _, codes in query) and rules_of(self.schema).allows(query)):
                found[self.n_published] = np.zeros(0, dtype=np.int64)
                return found
            for index, tally in enumerate(self.tallies[: self.n_published + 1]):
                if all(feature in tally.groups for feature, _ in query):
                    slots = tally.slots_in(query)
                    if len(slots) == len(tally.slots_in(query, partly=True)):
                        found[index] = slots
        return self._holders[query]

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
        used = [np.sqrt(w) * loading for w, loading in zip(weights, self.loadings, strict=False)]
        stacked = np.vstack([part for part in used if part.any()] or used[:1])
        return stacked.T @ stacked

    @cached_property
    def row_parts(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each published table: its rows in the basis, and their own parts' squared lengths."""
        parts = []
        for tally, basis in zip(self.published, self.bases, strict=False):
            shared = tally.rows(basis)
            own = tally.rows(np.ones((tally.size, 1)))[:, 0] - (shared**2).sum(axis=1)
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
                if (slots := self.tallies[other].sums_to(tally)) is not None:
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

    @cached_property
    def is_one_table(self) -> bool:
        """Whether all that is published is a sum of one table, which tells every record apart."""
        is_alone = len(self.finest) == 1 and not len(self.loose)
        return is_alone and self.tallies[self.finest[0]].is_complete

    def slots_between(self, fine: int, coarse: int) -> np.ndarray | None:
        """The slot of one tally that holds each slot of another, if it is a sum of them."""
        ours, theirs = self.tallies[fine], self.tallies[coarse]
        if not isinstance(theirs, Bundle):
            return ours.sums_to(theirs)
        if any(ours.sums_to(member) is None for member in theirs.members):
            return None
        codes = {feature: ours.example_codes(feature) for feature in range(len(self.schema.sizes))}
        return np.append(theirs.slots(codes, len(ours.cells)), theirs.size - 1)[: ours.size]

    def _fineness(self, index: int) -> tuple[int, int]:
        return self.tallies[index].depth, self.tallies[index].size


def room_to_share(parents: int) -> int:
    """How many sums the tables may share, where so many regions each need a covariance matrix."""
    return min(MOST_SHARED, math.isqrt(_COVARIANCE_ENTRIES // max(parents, 1)))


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
