"""The best linear unbiased estimate of every table in every region, and its variances."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from popbench.mechanisms.engine.measurements import Measurements
from popbench.mechanisms.engine.planning import pooled_precisions
from popbench.mechanisms.engine.tree_filter import TreeFilter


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

        def weighted(index: int, depth: int, size: int) -> np.ndarray:
            if not precisions[index, depth]:
                return np.zeros((size, sizes[depth]))
            return precisions[index, depth] * measurements.counts[index, depth]

        scores = [np.zeros((rank, 1, sizes[depth])) for depth, rank in enumerate(design.ranks)]
        self._own_parts: dict[int, list[np.ndarray]] = {}  # at each level, (slots, regions)
        for index, (tally, basis) in enumerate(zip(design.tallies, design.bases, strict=True)):
            own_scores = [weighted(index, depth, tally.size) for depth in range(tally.depth + 1)]
            for depth in np.flatnonzero(precisions[index]).tolist():
                shared = basis.T @ own_scores[depth]
                scores[depth][:, 0] += design.loadings[index][:, : design.ranks[depth]].T @ shared
                own_scores[depth] -= basis @ shared
            if design.has_own_part(index):
                self._own_parts[index] = self._solve_own(index, own_scores)
        core = self._core_filter().solve(scores, measurements.exact)
        self._core = [level[:, 0] for level in core]  # at each level, (entries, regions)
        self.loose: list[np.ndarray] = []  # at each level, (queries, regions), if measured
        if precisions[-1].any():
            index, size = len(design.tallies), len(design.loose)
            own_scores = [weighted(index, depth, size) for depth in range(design.loose_levels)]
            self.loose = self._solve_own(index, own_scores)

    def totals(self, depth: int) -> np.ndarray:
        return self._core[depth][0]

    def counts(self, index: int, depth: int) -> np.ndarray:
        """One tally's (slots, regions), at a level no deeper than its own."""
        loading = self.design.loadings[index][:, : len(self._core[depth])]
        shared = self.design.bases[index] @ (loading @ self._core[depth])
        return shared + self._own_parts[index][depth] if index in self._own_parts else shared

    def variances(self, index: int, sums: sparse.csr_array) -> list[np.ndarray]:
        """For (sums, slots) of ones in a published tally: at each level, (sums, regions)."""
        shared = sums @ self.design.bases[index]
        variances = [
            np.maximum([((shared @ c) * shared).sum(axis=1) for c in covariances], 0).T[:, kinds]
            for covariances, kinds in self._shared_covariances[index]
        ]
        if index in self._own_parts:
            own = np.maximum(sums.sum(axis=1) - (shared**2).sum(axis=1), 0)
            for level, by_region in zip(variances, self.own_variances(index), strict=True):
                level += np.outer(own, by_region)
        return variances

    def area_variances(
        self, index: int, sums: sparse.csr_array, areas: sparse.csr_array
    ) -> np.ndarray:
        """(sums, areas), for a tally that reaches the leaves and (areas, leaves) ones."""
        shared = sums @ self.design.bases[index]
        loadings = shared @ self.design.loadings[index][:, : self.design.ranks[-1]]
        own = np.maximum(sums.sum(axis=1) - (shared**2).sum(axis=1), 0)
        of_core = self._core_filter()
        of_own = self._own_filter(index) if index in self._own_parts else None
        variances = np.zeros((len(shared), areas.shape[0]))
        for area, leaves in enumerate(np.split(areas.indices, areas.indptr[1:-1])):
            if len(leaves):
                variances[:, area] = (loadings @ of_core.covariance_of_sum(leaves) * loadings).sum(
                    1
                )
                variances[:, area] += own * of_own.covariance_of_sum(leaves)[0, 0] if of_own else 0
        return np.maximum(variances, 0)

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
        for depth, (covariances, kinds) in enumerate(self._core_filter().covariances()):
            for tally, loading, levels in zip(design.tallies, design.loadings, found, strict=False):
                if depth <= tally.depth:
                    here = loading[:, : design.ranks[depth]]
                    levels.append((here @ covariances @ here.T, kinds))
        return found

    def _solve_own(self, index: int, scores: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [level[0] for level in self._own_filter(index).solve([s[None] for s in scores])]

    def _own_filter(self, index: int) -> TreeFilter:
        """An own part has equal, independent noise in every direction, so it is a scalar."""
        own = np.trim_zeros(self.precisions[index], "b")
        return TreeFilter(self.design.regions, list(own[:, None, None]))

    def _core_filter(self) -> TreeFilter:
        design = self.design
        information = [
            design.information(self.precisions[:, depth])[:rank, :rank]
            for depth, rank in enumerate(design.ranks)
        ]
        n_exact = sum(design.free(depth).start for depth in range(len(design.ranks)))
        return TreeFilter(design.regions, information, n_exact)
