"""Sources of noise: a seeded one for studies and an exact one for publication.

The exact one runs the algorithms of Canonne, Kamath and Steinke (2020) on arrays, or inverts the
distribution function. No rounding has a part in any draw. docs/privacy.md has the proofs.
"""

import decimal
import itertools
import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from popbench.errors import PopbenchError
from popbench.progress import Progress

# Large enough that numpy works mostly outside the interpreter's lock, so threads run at once.
_DRAWS_PER_TASK = 1 << 17
_INT64_MAX = 2**63 - 1
# Inversion needs a table of about 20σ entries, which pays only for many draws of a small σ.
_DRAWS_FOR_A_TABLE, _WIDEST_TABLE = 20_000, 200.0
_UNSETTLED = -(2**15)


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


class ExactSampler:
    """Turns uniform random bytes into noise. It keeps no state, so threads may share it."""

    def __init__(self, random_bytes: Callable[[int], bytes] = os.urandom) -> None:
        self._random_bytes = random_bytes

    def laplace(self, n: int, scale: float) -> np.ndarray:
        """n draws with P(z) ∝ exp(−|z| / scale)."""
        top, bottom = _as_fraction(scale)
        return _first_accepted(n, lambda tries: self._try_laplace(tries, top, bottom))

    def gaussian(self, n: int, sigma: float) -> np.ndarray:
        """n draws with P(z) ∝ exp(−z² / 2σ²)."""
        top, bottom = _as_fraction(sigma)
        if n >= _DRAWS_FOR_A_TABLE and sigma <= _WIDEST_TABLE:
            return self._inverted_gaussian(n, top, bottom)
        return _first_accepted(n, lambda tries: self._try_gaussian(tries, top, bottom))

    def _inverted_gaussian(self, n: int, top: int, bottom: int) -> np.ndarray:
        """Each draw is a uniform real number, of which bits are read until they settle it."""
        words = np.frombuffer(self._random_bytes(2 * n), np.uint16)
        noise, bits = _first_words(top, bottom)[words], 16
        rows = np.flatnonzero(noise == _UNSETTLED)
        prefixes = words[rows].astype(np.int64)
        while len(rows):
            more = np.frombuffer(self._random_bytes(4 * len(rows)), np.uint32).astype(np.int64)
            bits += 32
            prefixes = prefixes.astype(_integers_of(bits)) * 2**32 + more
            noise[rows] = found = _inverse(prefixes, bits, top, bottom)
            rows, prefixes = rows[found == _UNSETTLED], prefixes[found == _UNSETTLED]
        return noise.astype(np.int64)

    def uniform(self, n: int, bound: int) -> np.ndarray:
        """n integers from 0 to bound − 1. Each stands for equally many random words."""
        word = np.dtype(np.uint16 if bound <= 256 else np.uint64)
        words = np.frombuffer(self._random_bytes(n * word.itemsize), word)
        values = (words // word.type((256**word.itemsize - 1) // bound)).astype(np.int64)
        if len(spare := np.flatnonzero(values >= bound)):
            values[spare] = self.uniform(len(spare), bound)
        return values

    def exp_coins(self, n: int, *fractions: tuple[np.ndarray, int], divisor: int = 1) -> np.ndarray:
        """n coins, true with chance exp(−γ): γ is the product of the fractions, over `divisor`.

        Each fraction is at most 1. Step k is survived with chance γ/k, so the chance of stopping
        at an odd step is 1 − γ + γ²/2! − … = exp(−γ).
        """
        heads, alive = np.ones(n, dtype=bool), np.arange(n)
        for step in itertools.count(1):
            if step * divisor > 1:
                alive = alive.compress(self.uniform(len(alive), step * divisor) == 0)
            for numerators, denominator in fractions:
                alive = alive.compress(self.uniform(len(alive), denominator) < numerators[alive])
            if not len(alive):
                break
            heads[alive] = step % 2 == 0
        return heads

    def _try_laplace(self, tries: int, top: int, bottom: int) -> np.ndarray:
        """The accepted ones of `tries` proposals, at the scale top / bottom."""
        part = self.uniform(tries, top)
        steps = part.compress(self.exp_coins(tries, (part, top)))
        rising = np.arange(len(steps))
        for wholes in itertools.count(1):
            rising = rising.compress(self.exp_coins(len(rising)))
            if not len(rising):
                break
            if (wholes + 1) * top > _INT64_MAX:  # a chance below exp(−1000)
                raise PopbenchError("The system's random bytes are not random. Nothing was drawn.")
            steps[rising] += top
        size = steps // bottom  # P(steps) ∝ exp(−steps / top), so P(size) ∝ exp(−size / scale)
        sign = 2 * self.uniform(len(size), 2) - 1
        return (sign * size).compress((size > 0) | (sign > 0))  # or 0 would come twice as often

    def _try_gaussian(self, tries: int, top: int, bottom: int) -> np.ndarray:
        """Laplace draws y of scale σ, each kept with chance exp(−u²/2), u = ||y| − σ| / σ.

        With u = whole + part/top, that is a product of exp(−(part/top)²/2), `whole` times
        exp(−part/top) and `whole`² times exp(−1/2). So no large number is ever squared.
        """
        proposed = self._try_laplace(tries, top, bottom)
        whole, part = np.divmod(np.abs(np.abs(proposed) * bottom - top), top)
        kept = self.exp_coins(len(proposed), (part, top), (part, top), divisor=2)
        _toss(kept, whole, lambda rows: self.exp_coins(len(rows), (part[rows], top)))
        _toss(kept, whole**2, lambda rows: self.exp_coins(len(rows), divisor=2))
        return proposed.compress(kept)


def _integers_of(bits: int) -> type:
    return np.int64 if bits < 63 else object


@lru_cache(maxsize=64)
def _edges(bits: int, top: int, bottom: int) -> np.ndarray:
    """2^bits × the chance of the first k of 0, 1, −1, 2, −2, …, for σ = top / bottom.

    They are rounded down from figures that are off by far less than 1, and go on until all
    further values together are far less than 1 too.
    """
    last = math.ceil(top / bottom * math.sqrt(2 * (bits + 40) * math.log(2))) + 1
    with decimal.localcontext(decimal.Context(prec=bits // 3 + 30)):
        exponents = (decimal.Decimal(-((z * bottom) ** 2)) / (2 * top**2) for z in range(last))
        weights = [weight for exponent in exponents for weight in [exponent.exp()] * 2]
        sums = list(itertools.accumulate(weights[1:]))
        return np.array([int(s * 2**bits / sums[-1]) for s in sums], dtype=_integers_of(bits))


def _inverse(prefixes: np.ndarray, bits: int, top: int, bottom: int) -> np.ndarray:
    """The value for each real number that starts with these bits, unless an edge is too near."""
    edges = _edges(bits, top, bottom)
    place = np.searchsorted(edges, prefixes - 1)
    values = (place + 1) // 2 * (place % 2 * 2 - 1)
    return np.where(place == np.searchsorted(edges, prefixes + 2), values, _UNSETTLED)


@lru_cache(maxsize=64)
def _first_words(top: int, bottom: int) -> np.ndarray:
    return _inverse(np.arange(2**16), 16, top, bottom).astype(np.int16)


def _toss(kept: np.ndarray, times: np.ndarray, coins: Callable[[np.ndarray], np.ndarray]) -> None:
    """Row i stays kept only if its coin comes up true `times[i]` times running."""
    rows, tossed = np.flatnonzero(kept), 0
    while len(rows := rows.compress(kept[rows] & (times[rows] > tossed))):
        kept[rows] = coins(rows)
        tossed += 1


def _first_accepted(n: int, attempt: Callable[[int], np.ndarray]) -> np.ndarray:
    """Proposals are independent, so which of the accepted ones are used makes no difference."""
    noise, filled = np.empty(n, dtype=np.int64), 0
    while filled < n:
        accepted = attempt(3 * (n - filled) // 2 + 64)[: n - filled]
        noise[filled : filled + len(accepted)] = accepted
        filled += len(accepted)
    return noise


def _as_fraction(scale: float) -> tuple[int, int]:
    """The float's own value; below 2⁻¹⁰ it is rounded up, by less than 2⁻⁶², to fit 64 bits."""
    if not 0 < scale < 2**53:
        raise PopbenchError(f"A noise scale must be above 0 and below 2⁵³, not {scale:g}.")
    exact = Fraction(math.ceil(Fraction(float(scale)) * 2**62), 2**62)
    return exact.numerator, exact.denominator
