"""Unbiased estimates and margins of error, from the measurements alone.

No prior has a part in them. An estimate is the true count plus noise of known variance, so its
interval holds each true value with the stated chance, however unusual that value is.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy import sparse, special

from popbench.data.schema import Query, Schema
from popbench.mechanisms.engine.least_squares import InParts, LeastSquares
from popbench.mechanisms.outputs import CONFIDENCE, Margins
from popbench.queries.tallies import summing
from popbench.queries.workload import Workload

REACH = special.ndtri((1 + CONFIDENCE) / 2)  # of an interval, in standard errors
_Levels = Iterator[tuple[np.ndarray, np.ndarray]]  # estimates and standard errors, root first


def bounds(
    estimates: np.ndarray, variances: np.ndarray, released: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Intervals in whole people, stretched to hold the counts that were released."""
    reach = REACH * np.sqrt(variances)
    low, high = np.clip(estimates - reach, 0, released), np.maximum(estimates + reach, released)
    return np.rint(low).astype(np.int64), np.rint(high).astype(np.int64)


def share_interval(estimates: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From `parts_of`: the shares p for which part − p × whole is within reach of 0 (Fieller 1954).

    Var(part − p × whole) = Var(part) − 2p Cov(part, whole) + p² Var(whole), so the ends are the
    roots of a quadratic. If the whole itself is within reach of 0, any share is possible.
    """
    (part, _, whole), (of_part, of_rest, of_whole) = estimates, REACH**2 * variances
    a, b, c = (
        whole**2 - of_whole,
        part * whole - (of_part + of_whole - of_rest) / 2,
        part**2 - of_part,
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        root = np.sqrt(np.maximum(b**2 - a * c, 0))
        low, high = np.where(a <= 0, 0, (b - root) / a), np.where(a <= 0, 1, (b + root) / a)
    return np.clip(low, 0, 1), np.clip(high, 0, 1)


class MeasuredMargins(Margins):
    """`released` gives the counts that were published, which their intervals are made to hold."""

    def __init__(
        self,
        schema: Schema,
        unbiased: LeastSquares | InParts,
        released: Callable[[Workload], np.ndarray | None] | None = None,
    ) -> None:
        self._schema, self._unbiased, self._released = schema, unbiased, released
        self._design, self._regions = unbiased.design, unbiased.design.regions

    def unbiased(self, workload: Workload) -> tuple[np.ndarray, np.ndarray]:
        """(queries, nodes) estimates and standard errors, with NaN where there is none."""
        both = np.full((2, len(workload), self._regions.n_nodes), np.nan)
        for rows, levels in self._measured(workload.queries):
            for depth, found in enumerate(levels):
                both[:, rows, self._regions.level(depth)] = found
        estimates, errors = self._schema.in_all_nodes([both])
        return estimates, errors

    def interval(self, workload: Workload) -> tuple[np.ndarray, np.ndarray]:
        estimates, errors = self.unbiased(workload)
        reach = REACH * errors
        low, high = estimates - reach, estimates + reach
        if len(unmeasured := np.flatnonzero(np.isnan(estimates[:, 0]))):
            loosest = self._bounds([workload.queries[row] for row in unmeasured])
            low[unmeasured], high[unmeasured] = self._schema.in_all_nodes([loosest])
        # Below the last level that was measured, all that is known is the parent's upper bound.
        hierarchy = self._schema.hierarchy
        for level in map(hierarchy.level, range(1, hierarchy.n_levels)):
            above = high[:, hierarchy.parents[level]]
            high[:, level] = np.where(np.isfinite(high[:, level]), high[:, level], above)
        low, high = np.fmax(low, 0), np.fmax(high, 0)
        if self._released and (released := self._released(workload)) is not None:
            low, high = np.minimum(low, released), np.maximum(high, released)
        return np.rint(low).astype(np.int64), np.rint(high).astype(np.int64)

    def parts_of(
        self, whole: Query, parts: Sequence[Query], areas: sparse.csr_array | None = None
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """Estimates and variances of each part, of the rest beside it, and of the whole.

        Both are (3, parts, nodes), with NaN below the levels that were measured. Given (areas,
        leaves) ones, they are (3, parts, areas). It is None unless one table holds all the parts.
        """
        design, tallies = self._design, self._design.tallies
        holders = [design.holders(query) for query in (whole, *parts)]
        # What nobody can satisfy is held by every table.
        common = [set(held) for held in holders if any(map(len, held.values()))]
        if not (held_by := set(range(design.n_published + 1)).intersection(*common)):
            return None
        index = max(held_by, key=lambda i: (tallies[i].depth, -i))
        everyone, *slots = (held.get(index, np.zeros(0, dtype=np.int64)) for held in holders)
        slots += [*(np.setdiff1d(everyone, own) for own in slots), everyone]
        if areas is None:
            both = np.full((2, len(slots), self._regions.n_nodes), np.nan)
            for depth, (estimates, errors) in enumerate(self._sums(index, slots)):
                both[:, :, self._regions.level(depth)] = estimates, errors**2
            both = self._schema.in_all_nodes([both])
        elif tallies[index].depth == self._regions.n_levels - 1:
            sums, areas = (
                summing(slots, tallies[index].size),
                areas[:, self._schema.inhabited].sorted_indices(),
            )
            both = np.array(self._unbiased.in_areas(index, sums, areas))
        else:
            return None
        rows = np.minimum(np.arange(3 * len(parts)), 2 * len(parts)).reshape(3, -1)
        return both[0, rows], both[1, rows]

    def _measured(self, queries: Sequence[Query]) -> Iterator[tuple[list[int], _Levels]]:
        """A query always goes to the same tally, so one count has one interval."""
        design = self._design
        asked: dict[int, dict[int, np.ndarray]] = {}
        loose: dict[int, int] = {}
        for row, query in enumerate(map(design.schema.plainest, queries)):
            if self._unbiased.loose and query in design.loose.position:
                loose[row] = design.loose.position[query]
            elif holders := design.holders(query):
                index = max(holders, key=lambda i: (design.tallies[i].depth, -len(holders[i])))
                asked.setdefault(index, {})[row] = holders[index]
        for index, slots in asked.items():
            yield list(slots), self._sums(index, list(slots.values()))
        if loose and isinstance(self._unbiased, LeastSquares):
            levels = zip(
                self._unbiased.loose, self._unbiased.own_variances(len(design.tallies)), strict=True
            )
            rows = list(loose.values())
            yield list(loose), ((e[rows], np.tile(np.sqrt(v), (len(rows), 1))) for e, v in levels)

    def _sums(self, index: int, slots: list[np.ndarray]) -> _Levels:
        sums = summing(slots, self._design.tallies[index].size)
        for estimates, variances in self._unbiased.sums(index, sums):
            yield estimates, np.sqrt(variances)

    def _bounds(self, queries: list[Query]) -> np.ndarray:
        """(2, queries, nodes), for counts that were not measured (Fréchet bounds).

        Such a count is at least the slots that it fills, and at most those that it touches. The
        tightest bound of several tables is taken, so each is given a share of the chance to miss.
        """
        tallies = self._design.tallies[: self._design.n_published + 1]
        reach = special.ndtri(1 - (1 - CONFIDENCE) / 2 / len(tallies))
        low, high = np.full((2, len(queries), self._regions.n_nodes), np.inf) * [[[-1]], [[1]]]
        for index, tally in enumerate(tallies):
            slots = [tally.slots_in(q, partly=partly) for partly in (False, True) for q in queries]
            for depth, (estimates, errors) in enumerate(self._sums(index, slots)):
                level, n = self._regions.level(depth), len(queries)
                low[:, level] = np.maximum(low[:, level], (estimates - reach * errors)[:n])
                high[:, level] = np.minimum(high[:, level], (estimates + reach * errors)[n:])
        return np.array([np.minimum(low, high), high])
