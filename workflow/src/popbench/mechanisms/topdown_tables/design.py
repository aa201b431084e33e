"""Which tables may be measured, and what they have in common. All of it is public.

A tally's counts split into a part that other tallies can also see, such as a margin, and an
orthogonal part that is its own. The shared parts are all functions of one short vector, the core,
whose first entry is the population. Only the core needs dense algebra.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from popbench.data.schema import Query, Schema
from popbench.mechanisms.consistency.levels import Levels
from popbench.mechanisms.topdown_tables.overlaps import overlaps
from popbench.mechanisms.topdown_tables.sharing import add_bundles, add_margins, shared_sums
from popbench.mechanisms.topdown_tables.tallies import Tally
from popbench.queries.tables import Table

# Limits on the sums that tables share, for the time to plan and to solve the tree.
MOST_SHARED = 1500
_MOST_SHARED_FOR_MARGINS = 700
_COVARIANCE_ENTRIES = 225_000_000
_NOTHING = 1e-9


@dataclass(frozen=True, eq=False)
class Design:
    schema: Schema
    levels: Levels
    tallies: tuple[Tally, ...]  # the published tables, then the total, margins and bundles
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

    def _fineness(self, index: int) -> tuple[int, int]:
        return self.tallies[index].depth, self.tallies[index].size


def design_for(schema: Schema, tables: Sequence[Table], most_shared: int = MOST_SHARED) -> Design:
    levels = Levels.of(schema)
    tallies = [Tally(schema, table) for table in tables]
    deepest = max(schema.exact_depth or 0, *(tally.depth for tally in tallies))
    tallies.append(Tally(schema, Table("total", (), depth=deepest)))
    n_parents = max(levels.sizes[:deepest].sum(), 1)
    most_shared = min(most_shared, math.isqrt(_COVARIANCE_ENTRIES // n_parents))
    sums, complete = shared_sums(tallies, most_shared)
    add_margins(tallies, sums, min(most_shared, _MOST_SHARED_FOR_MARGINS))
    add_bundles(tallies, sums, len(tables), most_shared)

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
