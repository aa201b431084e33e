"""Arithmetic between one level's regions and their parents."""

import numpy as np

from popbench.data.hierarchy import Hierarchy


class Family:
    """Arrays have a row for each child. Siblings stand next to each other."""

    def __init__(self, hierarchy: Hierarchy, depth: int) -> None:
        parents = hierarchy.parents[hierarchy.level(depth)]
        self.parent = parents - parents[0]
        self.firsts = np.flatnonzero(np.diff(self.parent, prepend=-1))

    def sum(self, children: np.ndarray) -> np.ndarray:
        return np.add.reduceat(children, self.firsts, axis=0)

    def shares(self, children: np.ndarray) -> np.ndarray:
        return children / np.maximum(self.sum(children), 1e-300)[self.parent]

    def reconcile(self, means: np.ndarray, variances: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """Non-negative means that add up to `totals`, the least certain giving way most."""
        for _ in range(4):
            gap = (totals - self.sum(means))[self.parent]
            giving = variances * ((means > 0) | (gap > 0))
            means = np.maximum(means + self.shares(giving) * gap, 0)
        return self.shares(means + 1e-12 * variances) * totals[self.parent]

    def given_parents(self, variances: np.ndarray, of_parents: np.ndarray) -> np.ndarray:
        share = self.shares(variances)
        return variances * (1 - share) + share**2 * of_parents[self.parent]

    def round(self, means: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """Whole numbers with the same sums: the largest remainders are rounded up."""
        whole = np.floor(means).astype(np.int64)
        order = np.lexsort((whole - means, self.parent))
        rank = np.arange(len(means)) - self.firsts[self.parent]
        whole[order] += rank < (totals - self.sum(whole))[self.parent]
        return whole


def from_below(
    hierarchy: Hierarchy, values: list[np.ndarray], precisions: list[np.ndarray], up_to: int = 0
) -> None:
    """Combine each region's measurement with the sum of its children's, in place."""
    for depth in range(len(values) - 1, up_to, -1):
        family = Family(hierarchy, depth)
        variances = np.broadcast_to(1 / (precisions[depth] + 1e-200), values[depth].shape)
        of_sum = 1 / family.sum(variances)
        both = precisions[depth - 1] + of_sum
        own = precisions[depth - 1] * values[depth - 1]
        values[depth - 1] = (own + of_sum * family.sum(values[depth])) / both
        precisions[depth - 1] = both
