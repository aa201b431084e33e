"""From how often an event happens under two neighbours to lower bounds on ε and ρ.

An audit compares them with a claim, and says how large a violation it could have seen.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import betaincinv, expit, log_ndtr, ndtr, rel_entr

from popbench.privacy.budget import Budget
from popbench.privacy.ledger import Accounting

CONFIDENCE = 0.95
# An audit rests on four one-sided intervals: two chances for each of ε and ρ.
_RISK = (1 - CONFIDENCE) / 4
_ORDERS = 1 + np.geomspace(0.01, 100, 40)


def lowest_chance(hits: ArrayLike, runs: int, risk: float = _RISK) -> np.ndarray:
    """The one-sided Clopper–Pearson limit: the true chance is below it with at most `risk`."""
    hits = np.asarray(hits, dtype=float)
    return np.where(hits > 0, betaincinv(np.maximum(hits, 1e-9), runs - hits + 1, risk), 0.0)


def highest_chance(hits: ArrayLike, runs: int, risk: float = _RISK) -> np.ndarray:
    return 1 - lowest_chance(runs - np.asarray(hits), runs, risk)


def epsilon_bound(hits: ArrayLike, false_hits: ArrayLike, runs: int, delta: float) -> np.ndarray:
    """(ε, δ)-DP needs p ≤ exp(ε)·q + δ. Negative where the counts show nothing."""
    p, q = lowest_chance(hits, runs), highest_chance(false_hits, runs)
    return np.log(np.maximum(p - delta, 1e-300) / q)


def rho_bound(hits: ArrayLike, false_hits: ArrayLike, runs: int) -> np.ndarray:
    """ρ-zCDP needs a Rényi divergence of at most ρα between the two coins, at every order α."""
    p, q = lowest_chance(hits, runs), highest_chance(false_hits, runs)
    # While p > q, the divergence is least at these ends of the intervals.
    apart = p > q
    p, q = np.where(apart, p, 0.5)[..., None], np.where(apart, q, 0.5)[..., None]
    heads = _ORDERS * np.log(p) + (1 - _ORDERS) * np.log(q)
    tails = _ORDERS * np.log1p(-p) + (1 - _ORDERS) * np.log1p(-q)
    by_order = np.logaddexp(heads, tails) / (_ORDERS - 1) / _ORDERS
    at_order_one = rel_entr(p, q) + rel_entr(1 - p, 1 - q)
    return np.where(apart, np.maximum(by_order, at_order_one).max(axis=-1), 0.0)


@dataclass(frozen=True)
class Claim:
    epsilon: float
    delta: float
    rho: float

    @classmethod
    def of(cls, budget: Budget, accounting: Accounting) -> "Claim":
        if accounting == "zcdp":
            return cls(budget.epsilon, budget.delta, budget.rho)
        return cls(budget.epsilon, 0.0, budget.epsilon**2 / 2)

    def broken_by(self, epsilon: float, rho: float) -> bool:
        return bool(epsilon > self.epsilon or rho > self.rho)


@dataclass(frozen=True)
class Power:
    """The last two are None where even a mechanism without noise would pass."""

    largest_provable_epsilon: float  # the bound if every run gives its dataset away
    # One count that takes the whole budget is caught about half the time with its noise cut to
    # this share, where its true ε is this.
    noise_scale_caught: float | None
    true_epsilon_caught: float | None


def power_of(claim: Claim, runs: int) -> Power:
    ceiling = max(float(epsilon_bound(runs, 0, runs, claim.delta)), 0.0)
    cuts = np.linspace(0, 5, 51)
    for scale in np.geomspace(1, 1e-9, 1000):
        if claim.delta:
            shift = math.sqrt(2 * claim.rho) / scale
            hits, false_hits = runs * ndtr(shift - cuts), runs * ndtr(-cuts)
        else:
            hits, false_hits = runs * expit(np.array([[1], [-1]]) * claim.epsilon / scale)
        epsilon = epsilon_bound(hits, false_hits, runs, claim.delta).max()
        if claim.broken_by(epsilon, rho_bound(hits, false_hits, runs).max()):
            true = gaussian_epsilon(shift, claim.delta) if claim.delta else claim.epsilon / scale
            return Power(ceiling, float(f"{scale:.2g}"), float(f"{true:.3g}"))
        if false_hits.min() < 1e-3 and hits.min() > runs - 1e-3:
            break
    return Power(ceiling, None, None)


def gaussian_epsilon(shift: float, delta: float) -> float:
    """The exact ε at `delta` of two Gaussians whose means are `shift` deviations apart."""

    def excess(epsilon: float) -> float:
        tail = math.exp(epsilon + log_ndtr(-shift / 2 - epsilon / shift))
        return float(ndtr(shift / 2 - epsilon / shift)) - tail - delta

    return float(brentq(excess, 0, shift * (shift + 40))) if excess(0) > 0 else 0.0
