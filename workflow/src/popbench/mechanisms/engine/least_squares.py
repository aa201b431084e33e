"""The best linear unbiased estimate of every table in every region, and its variances."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from popbench.mechanisms.engine.design import Design
from popbench.mechanisms.engine.measurements import Measurements
from popbench.mechanisms.engine.parts import Part
from popbench.mechanisms.engine.planning import pooled_precisions
from popbench.mechanisms.engine.tree_filter import TreeFilter
from popbench.progress import with_progress

Estimate = tuple[np.ndarray, np.ndarray]  # unbiased estimates, and their variances
_ALL = slice(None)
_COUNTS_AT_ONCE = 500_000


class LeastSquares:
    """Real numbers, perhaps negative, that agree across tables and regions.

    A tally's counts are basis @ loading @ core + its own part. The core and each own part have
    independent noise, so each is estimated by a filter of its own.
    """

    def __init__(self, measurements: Measurements) -> None:
        self.measurements, self.design = measurements, (design := measurements.design)
        self.precisions = precisions = measurements.precisions
        self.pooled = pooled_precisions(design, precisions)
        sizes = design.regions.sizes
        scores = [np.zeros((rank, 1, sizes[depth])) for depth, rank in enumerate(design.ranks)]
        # The filter is linear, so an own part is the filtered counts less their filtered shared
        # part. At each level these are (slots, regions) and (shared, regions).
        self._own_parts: dict[int, tuple[list[np.ndarray], list[np.ndarray]]] = {}
        for index, basis in enumerate(design.bases):
            noisy = self._noisy(index)
            shared = {depth: basis.T @ counts for depth, counts in noisy.items()}
            for depth, part in shared.items():
                loading = design.loadings[index][:, : design.ranks[depth]]
                scores[depth][:, 0] += precisions[index, depth] * loading.T @ part
            if design.has_own_part(index) and noisy:
                self._own_parts[index] = self._filtered(index, noisy), self._filtered(index, shared)
        core = self._core_filter.solve(scores, measurements.exact)
        self._core = [level[:, 0] for level in core]  # at each level, (entries, regions)
        self.loose: list[np.ndarray] = []  # at each level, (queries, regions), if measured
        if noisy := self._noisy(len(design.tallies)):
            self.loose = self._filtered(len(design.tallies), noisy)

    def totals(self, depth: int) -> np.ndarray:
        return self._core[depth][0]

    def counts(
        self, index: int, depth: int, slots: np.ndarray | slice = _ALL, regions: slice = _ALL
    ) -> np.ndarray:
        """One tally's (slots, regions), at a level no deeper than its own."""
        basis, core = self.design.bases[index][slots], self._core[depth][:, regions]
        shared = self.design.loadings[index][:, : len(core)] @ core
        if index not in self._own_parts:
            return basis @ shared
        whole, of_shared = (levels[depth][:, regions] for levels in self._own_parts[index])
        return basis @ (shared - of_shared) + whole[slots]

    def sums(self, index: int, sums: sparse.csr_array) -> Iterator[Estimate]:
        """For (sums, slots) of ones in a published tally: at each level, (sums, regions)."""
        shared, own = self._split(index, sums)
        own_variances = self.own_variances(index) if index in self._own_parts else None
        for depth, (covariances, kinds) in enumerate(self._shared_covariances[index]):
            by_kind = [((shared @ covariance) * shared).sum(axis=1) for covariance in covariances]
            variances = np.maximum(by_kind, 0).T[:, kinds]
            variances += np.outer(own, own_variances[depth]) if own_variances else 0
            yield sums @ self.counts(index, depth), variances

    def sums_at(
        self, index: int, sums: sparse.csr_array, wanted: Sequence[sparse.csc_array]
    ) -> Iterator[Estimate]:
        """As `sums`, for the entries of a (sums, regions) at each level, in their order."""
        shared, own = self._split(index, sums)
        own_variances = self.own_variances(index) if index in self._own_parts else None
        levels = zip(wanted, self._core_filter.covariances(), strict=False)
        for depth, (entries, (covariances, kinds)) in enumerate(levels):
            row, starts = entries.indices, entries.indptr
            region = np.repeat(np.arange(len(kinds)), np.diff(starts))
            estimates, variances = np.zeros((2, len(row)))
            step = max(_COUNTS_AT_ONCE // sums.shape[0], 1)
            for first in range(0, len(kinds), step):
                run = slice(starts[first], starts[min(first + step, len(kinds))])
                rows, place = np.unique(row[run], return_inverse=True)
                found = sums[rows] @ self.counts(index, depth, _ALL, slice(first, first + step))
                estimates[run] = found[place, region[run] - first]
            in_core = shared @ self.design.loadings[index][:, : covariances.shape[1]]
            order, ends = np.argsort(kinds[region]), np.cumsum(np.bincount(kinds[region]))
            for covariance, alike in zip(covariances, np.split(order, ends[:-1]), strict=False):
                rows, place = np.unique(row[alike], return_inverse=True)
                variances[alike] = (in_core[rows] @ covariance * in_core[rows]).sum(axis=1)[place]
            variances += own[row] * own_variances[depth][region] if own_variances else 0
            yield estimates, np.maximum(variances, 0)

    def in_areas(self, index: int, sums: sparse.csr_array, areas: sparse.csr_array) -> Estimate:
        """(sums, areas), for a tally that reaches the leaves and (areas, leaves) ones.

        The sum of an area's leaves is a first estimate x, with covariance C. A declared area also
        has its own measurements, with information J and score s. Then C′ = (I + CJ)⁻¹C, and
        x′ = x + C′(s − Jx).
        """
        design, measured, last = self.design, self.measurements, len(self._core) - 1
        rank, precisions, basis = design.ranks[last], measured.area_precisions, design.bases[index]
        shared, own_length = self._split(index, sums)
        in_core, information = (
            shared @ design.loadings[index][:, :rank],
            design.information(precisions),
        )
        cores, owns = areas @ self._core[last].T, np.zeros((areas.shape[0], len(basis)))
        of_own = self._own_filter(index) if index in self._own_parts else None
        if of_own:
            whole, of_shared = (levels[last] for levels in self._own_parts[index])
            owns = np.hstack(
                [areas @ rows.T for rows in np.array_split(whole, len(whole) // 64 + 1)]
            )
            owns -= areas @ of_shared.T @ basis.T
        variances = np.zeros((len(shared), areas.shape[0]))
        for area, leaves in enumerate(np.split(areas.indices, areas.indptr[1:-1])):
            if not len(leaves):
                continue
            covariance = self._core_filter.covariance_of_sum(leaves)
            own_variance = of_own.covariance_of_sum(leaves)[0, 0] if of_own else 0.0
            if noisy := self._measured_in(leaves):
                own = information[:rank, :rank]
                covariance = np.linalg.solve(np.eye(rank) + covariance @ own, covariance)
                score = sum(
                    precisions[i] * counts @ design.bases[i] @ design.loadings[i][:, :rank]
                    for i, counts in noisy.items()
                )
                cores[area] += covariance @ (score - own @ cores[area])
                if of_own and index in noisy:
                    own_variance /= 1 + precisions[index] * own_variance
                    gap = noisy[index] - basis @ (noisy[index] @ basis) - owns[area]
                    owns[area] += own_variance * precisions[index] * gap
            variances[:, area] = (in_core @ covariance * in_core).sum(axis=1)
            variances[:, area] += own_length * own_variance
        return in_core @ cores.T + sums @ owns.T, np.maximum(variances, 0)

    def _measured_in(self, leaves: np.ndarray) -> dict[int, np.ndarray]:
        """Each tally's noisy counts in the declared area that has just these leaves, if any."""
        counts = self.measurements.area_counts
        for number, geography in enumerate(self.design.schema.areas):
            area = int(geography.of_leaf[leaves[0]])
            if area >= 0 and np.array_equal(geography.members[[area]].indices, leaves):
                return {i: noisy[:, area] for (i, its), noisy in counts.items() if its == number}
        return {}

    def _split(self, index: int, sums: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        """Each sum in the basis of the shared part, and the squared length of its own part."""
        shared = sums @ self.design.bases[index]
        return shared, np.maximum(sums.sum(axis=1) - (shared**2).sum(axis=1), 0)

    def own_variances(self, index: int) -> list[np.ndarray]:
        """At each level, each region's variance along a direction that no other tally sees."""
        return [each[kinds, 0, 0] for each, kinds in self._own_filter(index).covariances()]

    def sibling_variances(self, index: int, depth: int) -> np.ndarray:
        """(slots, 1): the variances in a typical region, given only itself and its subtree."""
        design, free = self.design, self.design.free(depth)
        basis, loading = design.bases[index], design.loadings[index][:, free]
        shared = basis @ (loading @ self._typical_covariances[depth] @ loading.T)
        variances = (shared * basis).sum(axis=1)
        if index in self._own_parts:
            variances += (1 - (basis**2).sum(axis=1)) / self.pooled[index, depth]
        return np.maximum(variances, 1e-12)[:, None]

    @cached_property
    def _typical_covariances(self) -> list[np.ndarray]:
        frees = map(self.design.free, range(len(self.design.ranks)))
        return [
            np.linalg.inv(self.design.information(weights)[free, free])
            for weights, free in zip(self.pooled.T, frees, strict=True)
        ]

    @cached_property
    def _shared_covariances(self) -> list[list[tuple[np.ndarray, np.ndarray]]]:
        """By published tally and level: the distinct covariances, and which is each region's."""
        design = self.design
        found: list[list[tuple[np.ndarray, np.ndarray]]] = [
            [] for _ in range(design.n_published + 1)
        ]
        for depth, (covariances, kinds) in enumerate(self._core_filter.covariances()):
            for tally, loading, levels in zip(design.tallies, design.loadings, found, strict=False):
                if depth <= tally.depth:
                    here = loading[:, : design.ranks[depth]]
                    levels.append((here @ covariances @ here.T, kinds))
        return found

    def _noisy(self, index: int) -> dict[int, np.ndarray]:
        depths = np.flatnonzero(self.precisions[index]).tolist()
        return {depth: self.measurements.counts[index, depth] for depth in depths}

    def _filtered(self, index: int, noisy: dict[int, np.ndarray]) -> list[np.ndarray]:
        """Each row of the (rows, regions) at the measured depths, estimated on its own."""
        own, rows = self._own_filter(index), len(noisy[max(noisy)])
        levels = [np.zeros((rows, size)) for size in self.design.regions.sizes[: max(noisy) + 1]]
        step = max(_COUNTS_AT_ONCE // levels[-1].shape[1], 1)
        for run in (slice(first, first + step) for first in range(0, rows, step)):
            for depth, counts in noisy.items():
                levels[depth][run] = self.precisions[index, depth] * counts[run]
            for level, found in zip(levels, own.solve([s[None, run] for s in levels]), strict=True):
                level[run] = found[0]
        return levels

    def _own_filter(self, index: int) -> TreeFilter:
        """An own part has equal, independent noise in every direction, so it is a scalar."""
        own = np.trim_zeros(self.precisions[index], "b")
        return TreeFilter(self.design.regions, list(own[:, None, None]))

    @cached_property
    def _core_filter(self) -> TreeFilter:
        design = self.design
        information = [
            design.information(self.precisions[:, depth])[:rank, :rank]
            for depth, rank in enumerate(design.ranks)
        ]
        n_exact = sum(design.free(depth).start for depth in range(len(design.ranks)))
        return TreeFilter(design.regions, information, n_exact)


class InParts:
    """The estimates of a release that was split. Each part speaks for its own regions.

    The parts that reach the leaves share no measurement, so their variances add.
    """

    loose = ()

    def __init__(
        self, design: Design, parts: Sequence[Part], load: Callable[[int], Measurements]
    ) -> None:
        self.design, self._parts, self._load = design, parts, load

    def sums(self, index: int, sums: sparse.csr_array) -> Iterator[Estimate]:
        regions, deepest = self.design.regions, self.design.tallies[index].depth
        levels = [np.zeros((2, sums.shape[0], size)) for size in regions.sizes[: deepest + 1]]
        for part, unbiased in self._solved(lambda part: part.given < deepest):
            for depth, found in enumerate(unbiased.sums(index, sums)):
                if depth > part.given:
                    levels[depth][..., part.run(regions, depth)] = found
        return ((estimates, variances) for estimates, variances in levels)

    def in_areas(self, index: int, sums: sparse.csr_array, areas: sparse.csr_array) -> Estimate:
        regions, last = self.design.regions, self.design.regions.n_levels - 1
        by_leaf, both = areas.tocsc(), np.zeros((2, sums.shape[0], areas.shape[0]))

        def own(part: Part) -> sparse.csr_array:
            return by_leaf[:, part.run(regions, last)].tocsr()

        for part, unbiased in self._solved(lambda part: part.bottom == last and own(part).nnz > 0):
            touched = np.flatnonzero(np.diff(own(part).indptr))
            both[..., touched] += unbiased.in_areas(index, sums, own(part)[touched])
        return both[0], both[1]

    def _solved(self, is_needed: Callable[[Part], bool]) -> Iterator[tuple[Part, LeastSquares]]:
        numbers = [number for number, part in enumerate(self._parts) if is_needed(part)]
        for number in with_progress(numbers, "Reading the measurements"):
            yield self._parts[number], LeastSquares(self._load(number))
