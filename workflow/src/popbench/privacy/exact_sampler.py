"""Exact discrete Laplace and Gaussian noise, many draws at a time.

These are the algorithms of Canonne, Kamath and Steinke (2020) on arrays. Every step compares
or adds integers, so nothing is rounded. docs/privacy.md has the proof.
"""

import itertools
import math
import os
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from popbench.errors import PopbenchError

_INT64_MAX = 2**63 - 1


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
        return _first_accepted(n, lambda tries: self._try_gaussian(tries, top, bottom))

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
