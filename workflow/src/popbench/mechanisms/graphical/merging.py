"""Merge a column's rare values into one, and undo it."""

import numpy as np

from popbench.mechanisms.graphical.marginals import NoisyMarginal
from popbench.privacy.ledger import Measurement


class Merging:
    """Values whose noisy count is under 3σ become the column's last value."""

    def __init__(self, noisy: Measurement) -> None:
        self._noisy = noisy
        rare = noisy.counts < 3 * noisy.sigma
        self._kept, self._rare = np.flatnonzero(~rare), np.flatnonzero(rare)
        self.size = len(self._kept) + int(rare.any())

    def merge(self, table: np.ndarray, axis: int) -> np.ndarray:
        if not len(self._rare):
            return table
        rest = table.take(self._rare, axis).sum(axis, keepdims=True)
        return np.concatenate([table.take(self._kept, axis), rest], axis)

    def marginal(self, column: int) -> NoisyMarginal:
        values_in_cell = self.merge(np.ones(len(self._noisy.counts)), 0)
        sigma = self._noisy.sigma * np.sqrt(values_in_cell)
        return NoisyMarginal((column,), self.merge(self._noisy.counts, 0), sigma)

    def undo(self, codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Spread the merged value evenly over the values that it stands for."""
        if not len(self._rare):
            return codes
        values = np.append(self._kept, 0).astype(codes.dtype)[codes]
        merged = np.flatnonzero(codes == len(self._kept))
        values[merged] = rng.permutation(np.resize(rng.permutation(self._rare), len(merged)))
        return values
