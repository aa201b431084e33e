"""The only door between private counts and a mechanism's output."""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import numpy as np

from popbench.errors import PopbenchError
from popbench.privacy.budget import Budget, NeighbourRelation
from popbench.privacy.noise import NoiseSource

Accounting = Literal["zcdp", "pure", "none"]

# Shares that sum to 1 on paper may sum to a hair more in floating point.
ROUNDING = 1e-12
_LARGEST_SCALE = 1e15


class Overdrawn(PopbenchError):
    """A measurement that the rest of the budget cannot pay for."""


@dataclass(frozen=True)
class Entry:
    purpose: str
    noise: str
    sensitivity: float
    scale: float
    cost: float


@dataclass(frozen=True)
class Measurement:
    counts: np.ndarray
    sigma: float  # the noise's standard deviation is at most this


class Ledger:
    """Adds noise and charges for it, in ρ under `zcdp` accounting and in ε otherwise.

    Callers give each sensitivity for adding or removing one person. The ledger multiplies it
    by `rows`, the most that one unit can add or remove. The relation is the budget's, unless
    another is given.

    `only_counts` is a promise, made before any measurement, that adding a unit never lowers a
    number that is measured, and that nothing is selected.
    """

    def __init__(
        self,
        budget: Budget,
        accounting: Accounting,
        noise: NoiseSource,
        relation: NeighbourRelation | None = None,
        *,
        only_counts: bool = False,
    ) -> None:
        self.only_counts = only_counts
        self.budget = budget
        self.relation = relation or budget.relation
        self.rows = self.relation.rows
        self.accounting = accounting
        self.total = budget.rho if accounting == "zcdp" else budget.epsilon
        self._noise = noise
        self._entries: list[Entry] = []
        self._disclosed: dict[str, np.ndarray] = {}
        self._known: dict[str, np.ndarray] = {}  # what a replay hands out as exact

    @property
    def disclosed(self) -> tuple[str, ...]:
        return tuple(self._disclosed)

    @property
    def entries(self) -> tuple[Entry, ...]:
        return tuple(self._entries)

    @property
    def spent(self) -> float:
        return math.fsum(entry.cost for entry in self._entries)

    @property
    def remaining(self) -> float:
        return max(self.total - self.spent, 0.0)

    @contextmanager
    def part(self, cost: float, rows: int | None = None) -> Iterator[None]:
        """For a while, only `cost` remains. `rows` is for data whose rows are not people."""
        before = self.total, self.rows
        self.total, self.rows = min(self.spent + cost, self.total), rows or self.rows
        try:
            yield
        finally:
            self.total, self.rows = before

    def sigma_for(self, rho: float, sensitivity: float = 1.0) -> float:
        """The σ that `gaussian` would use."""
        return sensitivity * self.rows / math.sqrt(2 * rho)

    def gaussian(
        self, counts: np.ndarray, rho: float, purpose: str, sensitivity: float = 1.0
    ) -> Measurement:
        """Measure integer counts that one person moves by at most `sensitivity` in L2."""
        self._check(rho, sensitivity, purpose, in_rho=True)
        integers, sigma = _integers(counts), self.sigma_for(rho, sensitivity)
        self._record(purpose, "discrete Gaussian", sensitivity, sigma, rho)
        return Measurement(self._noise.gaussian(integers, sigma), sigma)

    def laplace(
        self, counts: np.ndarray, epsilon: float, purpose: str, sensitivity: float = 1.0
    ) -> Measurement:
        """Measure integer counts that one person moves by at most `sensitivity` in L1."""
        self._check(epsilon, sensitivity, purpose, in_rho=False)
        integers, scale = _integers(counts), sensitivity * self.rows / epsilon
        self._record(purpose, "two-sided geometric", sensitivity, scale, epsilon)
        return Measurement(self._noise.laplace(integers, scale), math.sqrt(2) * scale)

    def select(self, scores: np.ndarray, rho: float, purpose: str, sensitivity: float = 1.0) -> int:
        """The exponential mechanism at ε' = √(8ρ), whose bounded range makes it ρ-zCDP."""
        self._check(rho, sensitivity, purpose, in_rho=True)
        if self.only_counts:
            raise PopbenchError(
                f"'{purpose}' is a selection, so the mechanism cannot set `measures_only_counts`."
            )
        if not (np.size(scores) and np.isfinite(scores).all()):
            raise PopbenchError(f"'{purpose}' needs at least one score, and all must be finite.")
        scale = 2 * sensitivity * self.rows / math.sqrt(8 * rho)
        self._record(purpose, "exponential mechanism", sensitivity, scale, rho)
        return self._noise.select(np.asarray(scores, dtype=np.float64), scale)

    def disclose(self, counts: np.ndarray, what: str) -> np.ndarray:
        """Pass on counts that the office publishes exactly. The guarantee names them."""
        self._disclosed[what] = self._known.get(what, _integers(counts)).copy()
        return self._disclosed[what].copy()

    def rewound(self, noise: NoiseSource) -> "Ledger":
        """An unspent copy for a replay. Whatever the data, it discloses what this one did."""
        fresh = copy.copy(self)
        fresh._noise, fresh._entries, fresh._disclosed = noise, [], {}
        fresh._known = self._disclosed
        return fresh

    def _check(self, cost: float, sensitivity: float, purpose: str, *, in_rho: bool) -> None:
        if in_rho != (self.accounting == "zcdp"):
            needed = "zcdp" if in_rho else "pure"
            raise PopbenchError(f"'{purpose}' needs a mechanism with accounting = '{needed}'.")
        if not (cost > 0 and 0 < sensitivity < math.inf):
            raise PopbenchError(f"'{purpose}' needs a positive cost and sensitivity.")
        if self.spent + cost > self.total * (1 + ROUNDING):
            raise Overdrawn(
                f"'{purpose}' costs {cost:.6g}, but only {self.remaining:.6g} of the budget is "
                "left. A mechanism's shares of the budget must add up to at most 1."
            )

    def _record(
        self, purpose: str, noise: str, sensitivity: float, scale: float, cost: float
    ) -> None:
        if scale > _LARGEST_SCALE:
            raise PopbenchError(
                f"'{purpose}' would need noise of scale {scale:.3g}, which overflows a count. "
                "Give it a larger share of the budget."
            )
        per_unit = float(sensitivity * self.rows)
        self._entries.append(Entry(purpose, noise, per_unit, float(scale), float(cost)))


def _integers(counts: np.ndarray) -> np.ndarray:
    array = np.asarray(counts)
    # Integer noise would leave a fractional part in the clear.
    if array.dtype.kind not in "iub":
        raise PopbenchError("Only integer counts can be measured: scale and round them first.")
    return array.astype(np.int64, copy=False)
