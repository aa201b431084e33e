"""Yardsticks that give an error its meaning."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from popbench.data.population import Population
from popbench.mechanisms.base import Mechanism, Output, SyntheticRecords
from popbench.mechanisms.graphical.engines import Engine, estimate
from popbench.mechanisms.graphical.marginals import NoisyMarginal, as_population
from popbench.mechanisms.totals import noisy_total
from popbench.privacy.ledger import Accounting, Ledger
from popbench.queries.counting import count_leaves, one_way_marginals
from popbench.queries.workload import Workload


class Baseline(Mechanism):
    baseline: ClassVar[bool] = True
    uses_workload: ClassVar[bool] = False
    seconds_per_release: ClassVar[float] = 0.1


class AllZeros(Output):
    def answer(self, workload: Workload) -> np.ndarray:
        return np.zeros((len(workload), workload.schema.hierarchy.n_nodes), dtype=np.int64)


class Zeros(Baseline):
    """Answers 0 to everything, without a look at the data."""

    label: ClassVar[str] = "All zeros"

    def run(
        self, population: Population, workload: Workload, ledger: Ledger, rng: np.random.Generator
    ) -> Output:
        return AllZeros()


class Independent(Baseline):
    """Noisy one-way marginals, and no relation between columns."""

    engine: Engine = "native"

    label: ClassVar[str] = "Independent columns"

    def run(
        self, population: Population, workload: Workload, ledger: Ledger, rng: np.random.Generator
    ) -> Output:
        exact = one_way_marginals(population)
        share = ledger.total / len(exact)
        noisy = [ledger.gaussian(counts, share, f"column {c}") for c, counts in enumerate(exact)]
        measured = [NoisyMarginal((c,), m.counts, m.sigma) for c, m in enumerate(noisy)]
        total = noisy_total(noisy)
        model = estimate(self.engine, population.schema.column_sizes, measured, total, steps=1000)
        columns = model.generate(round(total), rng)
        return SyntheticRecords(as_population(population.schema, columns))


class ScaledSample(Output):
    records: Population

    def __init__(self, records: Population, scale: float) -> None:
        self.records = records
        self._scale = scale

    def answer(self, workload: Workload) -> np.ndarray:
        leaves = np.rint(count_leaves(self.records, workload) * self._scale).astype(np.int64)
        return workload.schema.hierarchy.aggregate(leaves)


class Sample(Baseline):
    """A survey: each real person is kept with one chance, and counts are scaled up."""

    percent: float = Field(10, gt=0, le=100)

    accounting: ClassVar[Accounting] = "none"

    def title(self) -> str:
        return f"{self.percent:g}% sample"

    def run(
        self, population: Population, workload: Workload, ledger: Ledger, rng: np.random.Generator
    ) -> Output:
        kept = np.flatnonzero(rng.random(len(population)) < self.percent / 100)
        return ScaledSample(population.take(kept), 100 / self.percent)

    def unprotected(self) -> tuple[str, ...]:
        return ("The records are real people's, with no noise.",)
