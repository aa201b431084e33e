"""Sources of noise: a seeded one for studies and an exact one for publication."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import numpy as np

from popbench.privacy.exact_sampler import ExactSampler
from popbench.progress import Progress

# Large enough that numpy works mostly outside the interpreter's lock, so threads run at once.
_DRAWS_PER_TASK = 1 << 17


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
    """Exact samplers on the operating system's entropy, drawing in `cores` threads."""

    description = "exact samplers on operating-system entropy (popbench's; OpenDP's for selection)"
    publishable = True

    def __init__(self, cores: int = 1) -> None:
        self._cores = max(cores, 1)
        self._sampler = ExactSampler()

    def laplace(self, counts: np.ndarray, scale: float) -> np.ndarray:
        return self._add(counts, lambda n: self._sampler.laplace(n, scale))

    def gaussian(self, counts: np.ndarray, sigma: float) -> np.ndarray:
        return self._add(counts, lambda n: self._sampler.gaussian(n, sigma))

    def select(self, scores: np.ndarray, scale: float) -> int:
        import opendp.prelude

        dp: Any = opendp.prelude
        dp.enable_features("contrib")
        space = dp.vector_domain(dp.atom_domain(T="f64", nan=False)), dp.linf_distance(T="f64")
        # Under zCDP OpenDP adds Gumbel noise, which is the exponential mechanism.
        choose = dp.m.make_noisy_max(*space, dp.zero_concentrated_divergence(), float(scale))
        return int(choose([float(score) for score in scores]))

    def _add(self, counts: np.ndarray, draw: Callable[[int], np.ndarray]) -> np.ndarray:
        flat = np.array(counts, dtype=np.int64).ravel()
        parts = [flat[i : i + _DRAWS_PER_TASK] for i in range(0, len(flat), _DRAWS_PER_TASK)]
        progress = Progress("Drawing exact noise")
        pool = ThreadPoolExecutor(self._cores)
        try:
            each = pool.map if self._cores > 1 and len(parts) > 1 else map
            for place, noise in enumerate(each(draw, map(len, parts))):
                parts[place] += noise
                progress.update((place + 1) / len(parts))
        finally:
            pool.shutdown(cancel_futures=True)  # Ctrl-C does not wait for the tasks not begun
        return flat.reshape(np.shape(counts))
