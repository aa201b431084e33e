"""What an audit tests, and how large a violation it could see."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, log_ndtr, ndtr

from popbench.audit.bounds import epsilon_bound, rho_bound
from popbench.privacy.budget import Budget
from popbench.privacy.ledger import Accounting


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
