"""One release that answers known and unknown queries and gives records. See docs/fusion.md."""

from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from popbench.data.population import Population
from popbench.mechanisms.base import Mechanism, Output
from popbench.mechanisms.fusion.design import Design
from popbench.privacy.ledger import Ledger
from popbench.queries.workload import Workload


class Fusion(Mechanism):
    components: PositiveInt = Design.components
    fits: PositiveInt = Design.fits
    steps: PositiveInt = Design.steps
    probes: PositiveInt = Design.probes

    label: ClassVar[str] = "Fusion"
    seconds_per_release: ClassVar[float] = 10.0

    def design(self) -> Design:
        return Design(**self.model_dump())

    def run(
        self, population: Population, workload: Workload, ledger: Ledger, rng: np.random.Generator
    ) -> Output:
        from popbench.mechanisms.fusion.stages import fuse

        return fuse(population, workload, ledger, rng, self.design())
