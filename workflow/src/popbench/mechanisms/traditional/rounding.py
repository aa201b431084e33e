"""Unbiased random rounding, as at Statistics Canada."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from popbench.data.population import Population
from popbench.mechanisms.base import Range
from popbench.mechanisms.traditional import Traditional
from popbench.queries.counting import count
from popbench.queries.published import Published
from popbench.queries.workload import Workload


class RandomRounding(Traditional):
    """Each count and each total goes up with the chance remainder / base, and otherwise down."""

    base: int = Field(5, ge=2, le=1_000_000)

    label: ClassVar[str] = "Rounding"
    strength: ClassVar[str] = "base"
    strengths: ClassVar[tuple[float, ...]] = (3, 5, 10)

    def protect(
        self, population: Population, published: Published, rng: np.random.Generator
    ) -> np.ndarray:
        true = count(population, published.queries)
        return (true + rng.integers(self.base, size=true.shape)) // self.base * self.base

    def true_range(self, counts: np.ndarray, queries: Workload) -> Range:
        return np.maximum(counts - self.base + 1, 0), counts + self.base - 1

    def unprotected(self) -> tuple[str, ...]:
        return (f"Every count is within {self.base - 1} of the truth, and sums can narrow that.",)
