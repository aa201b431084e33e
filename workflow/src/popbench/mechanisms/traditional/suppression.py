"""Cell suppression: a rule of minimum frequency, and then secondary suppression."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import Field

from popbench.data.population import Population
from popbench.mechanisms.base import Range
from popbench.mechanisms.traditional import Traditional, withholding
from popbench.queries.counting import count
from popbench.queries.published import Published
from popbench.queries.workload import Workload


class Suppression(Traditional):
    """Counts of fewer than `threshold` records are withheld. Zeros are printed."""

    threshold: int = Field(3, ge=2, le=1_000_000)

    label: ClassVar[str] = "Suppression"
    strength: ClassVar[str] = "threshold"
    strengths: ClassVar[tuple[float, ...]] = (3, 5, 10)

    def protect(
        self, population: Population, published: Published, rng: np.random.Generator
    ) -> np.ndarray:
        from popbench.mechanisms.traditional.secondary import withhold_more

        records = count(replace(population, weight=None), published.queries).ravel()
        withheld, sums = (records > 0) & (records < self.threshold), published.equations()
        withhold_more(sums.indptr, sums.indices, sums.data, records, withheld, self.threshold)
        true = count(population, published.queries)
        return withholding(true, withheld.reshape(true.shape))

    def true_range(self, counts: np.ndarray, queries: Workload) -> Range:
        return np.nan_to_num(counts, nan=1), np.nan_to_num(counts, nan=np.inf)

    def unprotected(self) -> tuple[str, ...]:
        return (
            "Printed counts are exact, and a withheld one shows that someone is there. No single "
            "subtraction gives a withheld count, but several together may.",
        )
