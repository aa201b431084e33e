"""Generalised least squares on a tree of vectors, in one pass up and one pass down.

Going up, a region's own measurements are combined with the sum of its children's estimates.
Going down, the gap between a parent and that sum is shared out by the children's covariances.
Covariances depend only on the shape of a subtree, so regions of one shape share theirs. This is
the estimator of Hay et al. (2010) for vectors, which is a Kalman filter and smoother on a tree.

With J a region's own information, s its own score, and x̄ and P its children's estimates and
covariances given their subtrees:

    up      P = (J + (ΣP_child)⁻¹)⁻¹,   x̄ = P (s + (ΣP_child)⁻¹ Σx̄_child)
    down    x̂_child = x̄_child + P_child (ΣP_sibling)⁻¹ (x̂_parent − Σx̄_sibling)
"""

from collections.abc import Iterator, Sequence

import numpy as np

from popbench.data.hierarchy import Hierarchy
from popbench.progress import with_progress


class TreeFilter:
    """`information[depth]` is the precision of one region's own measurements of its vector.

    Vectors may get shorter further down. Their first entry is known at the first `n_exact` levels.
    """

    def __init__(
        self, regions: Hierarchy, information: Sequence[np.ndarray], n_exact: int = 0
    ) -> None:
        self._regions, self._information, self._n_exact = regions, information, n_exact
        last = len(information) - 1
        self._shapes = {last: np.zeros(regions.sizes[last], dtype=np.int64)}
        # By depth and shape: the covariance given the subtree, and the precision of the sum of
        # the children's estimates.
        self._covariance = {last: self._inverse(information[last][None], last)}
        self._of_sum: dict[int, np.ndarray] = {}
        for depth in range(last - 1, -1, -1):
            families = np.split(self._shapes[depth + 1], regions.family_starts[depth + 1][1:-1])
            number: dict[tuple[int, ...], int] = {}
            keys = (tuple(sorted(family.tolist())) for family in families)
            self._shapes[depth] = np.array([number.setdefault(key, len(number)) for key in keys])
            below = self._covariance[depth + 1]
            sums = [np.tensordot(n, below[kinds], 1) for kinds, n in map(_tally, number)]
            self._of_sum[depth] = self._inverse(np.array(sums), depth + 1)
            own = np.tile(information[depth], (len(sums), 1, 1))
            own[:, : below.shape[1], : below.shape[1]] += self._of_sum[depth]
            self._covariance[depth] = self._inverse(own, depth)

    def solve(
        self, scores: Sequence[np.ndarray], exact: Sequence[np.ndarray] = ()
    ) -> list[np.ndarray]:
        """Estimates from precision-weighted measurements, both (entries, columns, regions).

        Columns are separate problems with the same precisions.
        """
        last = len(scores) - 1
        estimates: dict[int, np.ndarray] = {}
        sums: dict[int, np.ndarray] = {}
        for depth in range(last, -1, -1):
            score, known = scores[depth].copy(), np.zeros(scores[depth].shape)
            if depth < len(exact):
                known[0] = exact[depth]
                score -= self._information[depth][:, :1, None] * known[0]
            if depth < last:
                sums[depth] = self._regions.sum_up(estimates[depth + 1], depth + 1)
                n = len(sums[depth])
                score[:n] += _apply(
                    self._of_sum[depth], self._shapes[depth], sums[depth] - known[:n]
                )
            estimates[depth] = known + _apply(self._covariance[depth], self._shapes[depth], score)
        for depth in range(last):
            gap = estimates[depth][: len(sums[depth])] - sums[depth]
            pull = _apply(self._of_sum[depth], self._shapes[depth], gap)
            pulls = pull[..., self._regions.parent_places[depth + 1]]
            estimates[depth + 1] += _apply(
                self._covariance[depth + 1], self._shapes[depth + 1], pulls
            )
        return [estimates[depth] for depth in range(last + 1)]

    def covariances(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """At each level: the distinct covariances of the estimates, and which is each region's."""
        final, kinds = self._covariance[0], np.zeros(1, dtype=np.int64)
        yield final, kinds
        for depth in range(1, len(self._information)):
            parents, shapes = self._regions.parent_places[depth], self._shapes[depth]
            pairs = kinds[parents] * (shapes.max() + 1) + shapes
            _, firsts, below = np.unique(pairs, return_index=True, return_inverse=True)
            n = len(self._information[depth])
            above, final = final, np.empty((len(firsts), n, n))
            for kind, region in enumerate(with_progress(firsts.tolist(), "Working out variances")):
                own, parent = self._covariance[depth][shapes[region]], parents[region]
                gain = own @ self._of_sum[depth - 1][self._shapes[depth - 1][parent]]
                final[kind] = own + gain @ (above[kinds[parent], :n, :n] @ gain.T - own)
            kinds = below
            yield final, kinds

    def covariance_of_sum(self, members: np.ndarray) -> np.ndarray:
        """Of the estimate of f, the sum of some regions of the last level, given in rising order.

        Going up, each region keeps C = Cov(f's part in it, its vector) and V = Var(that part),
        given its subtree. With G = (ΣC_child)(ΣP_child)⁻¹ the regression of f on the children's
        sum, a parent has C = G P and V = ΣV_child − G (ΣC_child)ᵀ + G P Gᵀ.
        """
        last = len(self._information) - 1
        cross = variance = self._covariance[last]  # alike for all regions of the last level
        for depth in range(last - 1, -1, -1):
            parents = self._regions.parent_places[depth + 1][members]
            members, firsts, times = np.unique(parents, return_index=True, return_counts=True)
            if depth == last - 1:
                cross = variance = times[:, None, None] * cross
            else:
                cross, variance = np.add.reduceat(cross, firsts), np.add.reduceat(variance, firsts)
            shapes, n = self._shapes[depth][members], cross.shape[2]
            gain = cross @ self._of_sum[depth][shapes]
            before, cross = cross, gain @ self._covariance[depth][shapes, :n]
            variance = variance + (cross[..., :n] - before) @ gain.transpose(0, 2, 1)
        return variance[: len(members)].sum(axis=0)

    def _inverse(self, matrices: np.ndarray, depth: int) -> np.ndarray:
        """Over the entries that are unknown at this depth, and zero elsewhere."""
        free = slice(int(depth < self._n_exact), None)
        inverse = np.zeros(matrices.shape)
        inverse[:, free, free] = np.linalg.inv(matrices[:, free, free])
        return inverse


def _tally(shapes: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    return np.unique(shapes, return_counts=True)


def _apply(matrices: np.ndarray, shapes: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Multiply each region's vectors by the matrix for its shape."""
    if len(vectors) == 1:
        return matrices[shapes, 0, 0] * vectors
    if len(matrices) == 1:
        return np.tensordot(matrices[0], vectors, 1)
    products = np.empty(vectors.shape)
    by_shape = np.split(np.argsort(shapes), np.cumsum(np.bincount(shapes))[:-1])
    for matrix, regions in zip(matrices, by_shape, strict=True):
        products[..., regions] = np.tensordot(matrix, vectors[..., regions], 1)
    return products
