"""The best linear unbiased estimate of every table in every region, and its variances."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from popbench.mechanisms.topdown_tables.design import Design
from popbench.mechanisms.topdown_tables.measuring import Measured
from popbench.mechanisms.topdown_tables.tree_filter import TreeFilter


@dataclass(frozen=True, eq=False)
class Estimate:
    """Real numbers, perhaps negative, that agree across tables and regions."""

    design: Design
    precisions: np.ndarray  # as measured
    core: list[np.ndarray]  # at each level, (entries, regions)
    own_parts: dict[int, list[np.ndarray]]  # by tally, at each level, (slots, regions)

    def totals(self, depth: int) -> np.ndarray:
        return self.core[depth][0]

    def counts(self, index: int, depth: int) -> np.ndarray:
        """One tally's (slots, regions), at a level no deeper than its own."""
        loading = self.design.loadings[index][:, : len(self.core[depth])]
        shared = self.design.bases[index] @ (loading @ self.core[depth])
        return shared + self.own_parts[index][depth] if index in self.own_parts else shared


def least_squares(design: Design, measured: Measured) -> Estimate:
    precisions, sizes = measured.precisions, design.levels.sizes
    scores = [np.zeros((rank, 1, sizes[depth])) for depth, rank in enumerate(design.ranks)]
    own_parts = {}
    for index, (tally, basis) in enumerate(zip(design.tallies, design.bases, strict=True)):
        own_scores = []
        for depth in range(tally.depth + 1):
            weighted = np.zeros((tally.size, sizes[depth]))
            if precisions[index, depth]:
                weighted = precisions[index, depth] * measured.counts[index, depth]
                shared = basis.T @ weighted
                scores[depth][:, 0] += design.loadings[index][:, : design.ranks[depth]].T @ shared
                weighted -= basis @ shared
            own_scores.append(weighted[None])
        if design.has_own_part(index):
            solved = _own_filter(design, precisions, index).solve(own_scores)
            own_parts[index] = [level[0] for level in solved]
    core = _core_filter(design, precisions).solve(scores, measured.exact)
    return Estimate(design, precisions, [level[:, 0] for level in core], own_parts)


def row_variances(design: Design, precisions: np.ndarray) -> list[list[np.ndarray]]:
    """For each published table and each of its levels, the variances of (rows, regions)."""
    variances: list[list[np.ndarray]] = [[] for _ in design.published]
    for depth, (covariances, kinds) in enumerate(_core_filter(design, precisions).covariances()):
        for index, (shared, _) in enumerate(design.row_parts):
            if depth <= design.tallies[index].depth:
                loading = design.loadings[index][:, : design.ranks[depth]]
                by_kind = [
                    ((shared @ c) * shared).sum(1) for c in loading @ covariances @ loading.T
                ]
                variances[index].append(np.maximum(by_kind, 0).T[:, kinds])
    for index, (_, own) in enumerate(design.row_parts):
        for level, by_region in zip(
            variances[index], _own_variances(design, precisions, index), strict=False
        ):
            level += np.outer(own, by_region)
    return variances


def _own_variances(design: Design, precisions: np.ndarray, index: int) -> Iterator[np.ndarray]:
    if design.has_own_part(index):
        for variances, kinds in _own_filter(design, precisions, index).covariances():
            yield variances[kinds, 0, 0]


def _own_filter(design: Design, precisions: np.ndarray, index: int) -> TreeFilter:
    """A tally's own part has equal, independent noise in every direction, so it is a scalar."""
    own = precisions[index, : design.tallies[index].depth + 1]
    return TreeFilter(design.levels, list(own[:, None, None]))


def _core_filter(design: Design, precisions: np.ndarray) -> TreeFilter:
    information = [
        design.information(precisions[:, depth])[:rank, :rank]
        for depth, rank in enumerate(design.ranks)
    ]
    n_exact = sum(design.free(depth).start for depth in range(len(design.ranks)))
    return TreeFilter(design.levels, information, n_exact)
