"""Yardsticks that give an error its meaning."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import Field

from popbench.data.population import Population
from popbench.mechanisms.base import Mechanism, Output, Range, SyntheticRecords
from popbench.mechanisms.graphical.engines import Engine, estimate
from popbench.mechanisms.graphical.marginals import as_population
from popbench.mechanisms.graphical.support import Support, measure_columns, people_in
from popbench.mechanisms.repair.placing import meet_totals, with_whole_weights
from popbench.mechanisms.totals import exact_totals
from popbench.mechanisms.traditional import Traditional
from popbench.privacy.ledger import Accounting, Ledger
from popbench.queries.counting import count, count_leaves
from popbench.queries.published import Published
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
    reads_data: ClassVar[bool] = False
    # It stays the error of publishing nothing, even where totals are exact.
    keeps_constraints: ClassVar[bool] = True
    reads_weights: ClassVar[bool] = True

    def run(
        self, population: Population, workload: Workload, ledger: Ledger, rng: np.random.Generator
    ) -> Output:
        return AllZeros()


class Exact(Traditional):
    """The true tables, which show what an attack can do against no protection."""

    label: ClassVar[str] = "True tables"
    baseline: ClassVar[bool] = True

    def protect(
        self, population: Population, published: Published, rng: np.random.Generator
    ) -> np.ndarray:
        return count(population, published.queries)

    def true_range(self, counts: np.ndarray, queries: Workload) -> Range:
        return counts, counts

    def unprotected(self) -> tuple[str, ...]:
        return ("These are the true counts, with no protection at all.",)


class Independent(Baseline):
    """Noisy one-way marginals, and no relation between columns but the rules."""

    engine: Engine = "native"

    label: ClassVar[str] = "Independent columns"
    measures_only_counts: ClassVar[bool] = True

    def run(
        self, population: Population, workload: Workload, ledger: Ledger, rng: np.random.Generator
    ) -> Output:
        schema, sizes = population.schema, population.schema.column_sizes
        measured = measure_columns(population, ledger, ledger.total / len(sizes))
        total, zeros = people_in(measured, schema), Support(schema).rule_tables([])
        model = estimate(self.engine, sizes, measured + zeros, total, steps=1000)
        columns = model.generate(round(total), rng)
        return SyntheticRecords(as_population(schema, columns))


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
    keeps_constraints: ClassVar[bool] = True
    reads_weights: ClassVar[bool] = True

    def title(self) -> str:
        return f"{self.percent:g}% sample"

    def run(
        self, population: Population, workload: Workload, ledger: Ledger, rng: np.random.Generator
    ) -> Output:
        luck = rng.random(len(population))
        if population.schema.households and population.household is not None:  # kept whole
            luck = luck[np.unique(population.household, return_inverse=True)[1]]
        kept = np.flatnonzero(luck < self.percent / 100)
        sample, scale = population.take(kept), 100 / self.percent
        if sample.weight is not None:
            sample = replace(sample, weight=sample.weight * scale)
        if (totals := exact_totals(population, ledger)) is not None:
            return SyntheticRecords(meet_totals(sample, totals, rng))
        if sample.weight is not None:
            return SyntheticRecords(with_whole_weights(sample, rng))
        return ScaledSample(sample, scale)

    def unprotected(self) -> tuple[str, ...]:
        return ("The records are real people's, with no noise.",)
