"""AIM (McKenna et al. 2022), aimed at the workload's feature sets crossed with the region."""

from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from popbench.data.population import Population
from popbench.mechanisms.base import Mechanism, SyntheticRecords
from popbench.mechanisms.graphical.engines import Engine, estimate
from popbench.mechanisms.graphical.marginals import as_population
from popbench.privacy.ledger import Ledger
from popbench.queries.workload import Workload


class AIM(Mechanism):
    # The engine fits the released model. The models that steer each round are always native,
    # because private-pgm would compile again for every one.
    engine: Engine = "native"
    max_model_cells: PositiveInt = 500_000
    rounds_per_column: PositiveInt = 16  # sets the first rounds' noise; fewer are run
    steps_per_round: PositiveInt = 100
    steps: PositiveInt = 1000

    label: ClassVar[str] = "AIM"
    seconds_per_release: ClassVar[float] = 45.0

    def run(
        self, population: Population, workload: Workload, ledger: Ledger, rng: np.random.Generator
    ) -> SyntheticRecords:
        from popbench.mechanisms.aim.rounds import measure_adaptively

        limits = (self.max_model_cells, self.rounds_per_column, self.steps_per_round)
        steering, measured, total = measure_adaptively(population, workload, ledger, rng, *limits)
        model = (
            steering.fit(self.steps)
            if self.engine == "native"
            else estimate(self.engine, population.schema.column_sizes, measured, total, self.steps)
        )
        return SyntheticRecords(as_population(population.schema, model.generate(round(total), rng)))
