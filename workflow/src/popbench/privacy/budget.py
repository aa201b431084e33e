"""Privacy budgets, and the conversion between (ε, δ) and zCDP."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Literal

from popbench.errors import PopbenchError
from popbench.limits import MAX_EPSILON, MIN_EPSILON


@dataclass(frozen=True)
class Budget:
    """(ε, δ) for adding or removing one `unit`, which holds at most `unit_size` people."""

    epsilon: float
    delta: float = 1e-9
    unit: Literal["person", "household"] = "person"
    unit_size: int = 1

    def __post_init__(self) -> None:
        if not MIN_EPSILON <= self.epsilon <= MAX_EPSILON:
            raise PopbenchError(
                f"ε must be between {MIN_EPSILON:g} and {MAX_EPSILON:g}, not {self.epsilon:g}."
            )
        if not 0 < self.delta < 1:
            raise PopbenchError(f"δ must be above 0 and below 1, not {self.delta:g}.")

    @property
    def rho(self) -> float:
        return rho_for(self.epsilon, self.delta)


@cache
def rho_for(epsilon: float, delta: float) -> float:
    """The largest ρ for which ρ-zCDP implies (ε, δ)-DP.

    By Canonne, Kamath and Steinke (2020), each order α > 1 gives
    δ = exp((α−1)(αρ−ε)) (1−1/α)^α / (α−1). Solved for ρ, any α is sound; we take the best.
    """

    def rho_at(log_excess: float) -> float:
        excess = math.exp(log_excess)  # α − 1
        slack = (math.log(delta) + math.log1p(excess)) / excess + math.log1p(1 / excess)
        return (epsilon + slack) / (1 + excess)

    best, width = 0.0, 40.0
    for _ in range(8):
        best = max((best + width * step / 40 for step in range(-40, 41)), key=rho_at)
        width /= 20
    return rho_at(best)
