"""Merge a column's rare values into one, and undo it."""

import numpy as np

from popbench.mechanisms.graphical.marginals import NoisyMarginal


class Merging:
    """Values whose noisy count is under 3σ become the column's last value.

    Values of different `kinds`, which rules tell apart, merge into one value for each kind.
    """

    def __init__(self, noisy: NoisyMarginal, kinds: np.ndarray | None = None) -> None:
        self._noisy = noisy
        rare = noisy.counts < 3 * noisy.sigma
        kinds = np.zeros(len(rare)) if kinds is None else kinds
        self._kept = np.flatnonzero(~rare)
        self._groups = [np.flatnonzero(rare & (kinds == kind)) for kind in np.unique(kinds[rare])]
        self.examples = np.append(self._kept, [group[0] for group in self._groups]).astype(int)
        self.size = len(self.examples)
        self.merged_code = np.cumsum(~rare) - 1
        for code, group in enumerate(self._groups, start=len(self._kept)):
            self.merged_code[group] = code

    def merge(self, table: np.ndarray, axis: int) -> np.ndarray:
        if not self._groups:
            return table
        rest = [table.take(group, axis).sum(axis, keepdims=True) for group in self._groups]
        return np.concatenate([table.take(self._kept, axis), *rest], axis)

    def marginal(self) -> NoisyMarginal:
        noisy = self._noisy
        sigma = noisy.sigma * np.sqrt(np.bincount(self.merged_code))
        possible = None if noisy.possible is None else noisy.possible[self.examples]
        return NoisyMarginal(noisy.clique, self.merge(noisy.counts, 0), sigma, possible)

    def undo(self, codes: np.ndarray, rng: np.random.Generator, exact: bool = False) -> np.ndarray:
        """Spread a merged value over those it stands for: evenly, or by their `exact` counts."""
        from popbench.mechanisms.rounding import apportion

        values = self.examples.astype(codes.dtype)[codes]
        for code, group in enumerate(self._groups, start=len(self._kept)):
            merged = np.flatnonzero(codes == code)
            if exact:
                one = np.zeros_like(group)
                shares = apportion(self._noisy.counts[group], one, np.array([len(merged)]))
                values[merged] = rng.permutation(np.repeat(group, shares))
            else:
                values[merged] = rng.permutation(np.resize(rng.permutation(group), len(merged)))
        return values
