"""Whom a guarantee protects, its budget, and the conversion between (ε, δ) and zCDP."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from numbers import Real
from typing import Literal

from popbench.errors import PopbenchError
from popbench.limits import MAX_EPSILON, MIN_EPSILON


@dataclass(frozen=True)
class NeighbourRelation:
    """One dataset is the other plus one `unit`, in each of `periods` periods."""

    unit: str = "person"
    size: int = 1  # the most people in one unit
    periods: int = 1
    housemates: int = 0  # the most other people whose records may change when a person leaves

    @property
    def rows(self) -> int:
        """How many rows, each a person, may be added or removed between two neighbours."""
        return self.size + 2 * self.housemates

    @property
    def one_unit(self) -> str:
        limit = f" of at most {self.size} people" if self.unit == "household" else ""
        return f"one {self.unit}{limit}"

    @property
    def change(self) -> str:
        each = f" in each of {self.periods} periods" if self.periods > 1 else ""
        others = ", whatever that changes in their household's head, relations and features"
        return f"add or remove {self.one_unit}{each}{others * bool(self.housemates)}"

    @property
    def exchange(self) -> str:
        """The smallest change that keeps exact totals: one removal and one addition."""
        same_size = " of the same size" if self.unit == "household" else ""
        return f"replace {self.one_unit} by another{same_size}, leaving the exact totals unchanged"


@dataclass(frozen=True)
class Budget:
    """(ε, δ) for adding or removing one `unit`, which holds at most `unit_size` people."""

    epsilon: float
    delta: float = 1e-9
    unit: Literal["person", "household"] = "person"
    unit_size: int = 1

    def __post_init__(self) -> None:
        for name, value in (("ε", self.epsilon), ("δ", self.delta), ("unit_size", self.unit_size)):
            if not isinstance(value, Real):
                raise PopbenchError(f"{name} must be a number, not {value!r:.60}.")
        if not self.unit_size >= 1:
            raise PopbenchError(f"unit_size must be 1 or more, not {self.unit_size}.")
        if not MIN_EPSILON <= self.epsilon <= MAX_EPSILON:
            raise PopbenchError(
                f"ε must be between {MIN_EPSILON:g} and {MAX_EPSILON:g}, not {self.epsilon:g}."
            )
        if not 0 < self.delta < 1:
            raise PopbenchError(f"δ must be above 0 and below 1, not {self.delta:g}.")

    @property
    def rho(self) -> float:
        return rho_for(self.epsilon, self.delta)

    @property
    def relation(self) -> NeighbourRelation:
        return NeighbourRelation(self.unit, self.unit_size)


@cache
def rho_for(epsilon: float, delta: float) -> float:
    """The largest ρ for which ρ-zCDP implies (ε, δ)-DP.

    By Canonne, Kamath and Steinke (2020), each order α > 1 gives
    δ = exp((α−1)(αρ−ε)) (1−1/α)^α / (α−1). Solved for ρ, any α is sound; we take the best.
    """
    return _best_over_orders(lambda excess: (epsilon + _slack(excess, delta)) / (1 + excess))


def epsilon_for(rho: float, delta: float) -> float:
    """The smallest ε for which ρ-zCDP implies (ε, δ)-DP: the same bound, solved for ε."""
    return max(-_best_over_orders(lambda excess: _slack(excess, delta) - rho * (1 + excess)), 0.0)


def _slack(excess: float, delta: float) -> float:
    """αρ − ε at the order α = 1 + excess."""
    return (math.log(delta) + math.log1p(excess)) / excess + math.log1p(1 / excess)


def _best_over_orders(value: Callable[[float], float]) -> float:
    """The largest value(α − 1), on ever finer grids of log(α − 1)."""
    best, width = 0.0, 40.0
    for _ in range(8):
        grid = (best + width * step / 40 for step in range(-40, 41))
        best = max(grid, key=lambda log_excess: value(math.exp(log_excess)))
        width /= 20
    return value(math.exp(best))
