"""Sources of noise: a seeded one for studies and an exact one for publication."""

import math
from typing import Any, Protocol

import numpy as np


class NoiseSource(Protocol):
    description: str
    publishable: bool

    def laplace(self, counts: np.ndarray, scale: float) -> np.ndarray:
        """Add two-sided geometric noise: P(z) ∝ exp(−|z| / scale)."""

    def gaussian(self, counts: np.ndarray, sigma: float) -> np.ndarray:
        """Add discrete Gaussian noise: P(z) ∝ exp(−z² / 2σ²)."""

    def select(self, scores: np.ndarray, scale: float) -> int:
        """Choose an index: P(i) ∝ exp(scores[i] / scale)."""


class SeededNoise:
    """Repeatable and fast, but floating-point, and whoever knows the seed can undo it."""

    description = "seeded numpy generator"
    publishable = False

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng

    def laplace(self, counts: np.ndarray, scale: float) -> np.ndarray:
        return counts + self._two_sided_geometric(np.shape(counts), scale)

    def gaussian(self, counts: np.ndarray, sigma: float) -> np.ndarray:
        # Rejection from a two-sided geometric, after Canonne, Kamath and Steinke (2020).
        scale = math.floor(sigma) + 1
        noise = np.empty(np.size(counts), dtype=np.int64)
        filled = 0
        while filled < len(noise):
            tries = min(int(1.5 * (len(noise) - filled)) + 16, 1 << 20)
            proposed = self._two_sided_geometric((tries,), scale)
            excess = (np.abs(proposed) - sigma**2 / scale) ** 2 / (2 * sigma**2)
            kept = proposed[self._rng.standard_exponential(tries) > excess][: len(noise) - filled]
            noise[filled : filled + len(kept)] = kept
            filled += len(kept)
        return counts + noise.reshape(np.shape(counts))

    def select(self, scores: np.ndarray, scale: float) -> int:
        return int(np.argmax(scores / scale + self._rng.gumbel(size=len(scores))))

    def _two_sided_geometric(self, shape: tuple[int, ...], scale: float) -> np.ndarray:
        up, down = (self._rng.standard_exponential((2, *shape)) * scale).astype(np.int64)
        return up - down


class SecureNoise:
    """OpenDP's exact samplers, on the operating system's entropy."""

    description = "OpenDP exact samplers on operating-system entropy"
    publishable = True

    def __init__(self) -> None:
        import opendp.prelude as dp

        dp.enable_features("contrib")
        self._dp: Any = dp
        self._integers = self._dp.vector_domain(self._dp.atom_domain(T="i64"))

    def laplace(self, counts: np.ndarray, scale: float) -> np.ndarray:
        metric = self._dp.l1_distance(T="i64")
        return self._add(self._dp.m.make_laplace(self._integers, metric, float(scale)), counts)

    def gaussian(self, counts: np.ndarray, sigma: float) -> np.ndarray:
        metric = self._dp.l2_distance(T="i64")
        return self._add(self._dp.m.make_gaussian(self._integers, metric, float(sigma)), counts)

    def select(self, scores: np.ndarray, scale: float) -> int:
        dp = self._dp
        space = dp.vector_domain(dp.atom_domain(T="f64", nan=False)), dp.linf_distance(T="f64")
        # Under zCDP OpenDP adds Gumbel noise, which is the exponential mechanism.
        choose = dp.m.make_noisy_max(*space, dp.zero_concentrated_divergence(), float(scale))
        return int(choose([float(score) for score in scores]))

    @staticmethod
    def _add(measurement: Any, counts: np.ndarray) -> np.ndarray:
        flat = np.array(counts, dtype=np.int64).ravel()
        # Short calls keep Ctrl-C responsive.
        for start in range(0, len(flat), 20_000):
            flat[start : start + 20_000] = measurement(flat[start : start + 20_000].tolist())
        return flat.reshape(np.shape(counts))
