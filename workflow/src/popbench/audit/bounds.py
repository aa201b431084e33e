"""From how often an event happens under two neighbours to lower bounds on ε and ρ."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, rel_entr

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
