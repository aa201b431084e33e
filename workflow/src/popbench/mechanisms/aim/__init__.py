"""AIM (McKenna et al. 2022), aimed at the workload's feature sets crossed with the region."""

import math
from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from popbench import limits
from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.mechanisms.aim.demand import MOST_COLUMNS, demand
from popbench.mechanisms.base import Mechanism, SyntheticRecords
from popbench.mechanisms.graphical.engines import Engine, estimate
from popbench.mechanisms.graphical.marginals import as_population
from popbench.privacy.ledger import Ledger
from popbench.queries.workload import Workload

_MOST_CANDIDATES = 2_000_000


class AIM(Mechanism):
    # The engine fits the released model. The models that steer each round are always native,
    # because private-pgm would compile again for every one.
    engine: Engine = "native"
    max_model_cells: PositiveInt = 80 * 2**20 // 8  # its authors' 80 MB
    rounds_per_column: PositiveInt = 16  # sets the first rounds' noise; fewer are run
    steps_per_round: PositiveInt = 100
    steps: PositiveInt = 1000

    label: ClassVar[str] = "AIM"
    seconds_per_release: ClassVar[float] = 70.0

    def check_limits(self, schema: Schema, workload: Workload | None) -> None:
        asked = demand(workload or Workload(schema, ()))
        candidates = sum(
            math.comb(len(columns), order) for columns in asked for order in range(MOST_COLUMNS + 1)
        )
        fix = "Ask about fewer sets of features, or use mst."
        limits.check("Marginals for AIM to weigh", candidates, _MOST_CANDIDATES, fix)

    def run(
        self, population: Population, workload: Workload, ledger: Ledger, rng: np.random.Generator
    ) -> SyntheticRecords:
        from popbench.mechanisms.aim.rounds import measure_adaptively

        options = (self.max_model_cells, self.rounds_per_column, self.steps_per_round)
        steering, measured, total = measure_adaptively(population, workload, ledger, rng, *options)
        model = (
            steering.fit(self.steps)
            if self.engine == "native"
            else estimate(self.engine, population.schema.column_sizes, measured, total, self.steps)
        )
        return SyntheticRecords(as_population(population.schema, model.generate(round(total), rng)))
