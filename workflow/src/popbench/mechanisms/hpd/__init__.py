"""Hierarchical product distributions (Liu and Wu 2022), with real households."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from popbench.data.population import Population
from popbench.mechanisms.base import Mechanism, SyntheticRecords
from popbench.mechanisms.hpd.settings import Network, Settings
from popbench.privacy.ledger import Ledger
from popbench.queries.workload import Workload


class HPD(Mechanism):
    components: PositiveInt = 1000
    rounds: PositiveInt = 100
    steps: PositiveInt = 5  # after each round; see benchmarks/hpd_steps.py
    learning_rate: PositiveFloat
    measure: Literal["cell", "table"] = "cell"
    selection_weight: float = Field(0.5, gt=0, lt=1)  # the paper's a
    totals_share: float = Field(0.1, gt=0, lt=1)  # for region totals and household sizes
    engine: Literal["native", "jax"] = "native"

    def network(self) -> Network | None:
        return None

    def settings(self) -> Settings:
        shared = {name: getattr(self, name) for name in HPD.model_fields}
        return Settings(**shared, network=self.network())

    def run(
        self, population: Population, workload: Workload, ledger: Ledger, rng: np.random.Generator
    ) -> SyntheticRecords:
        from popbench.mechanisms.hpd.households import sample_households
        from popbench.mechanisms.hpd.rounds import train

        chances, evidence = train(population, workload, ledger, rng, self.settings())
        return SyntheticRecords(sample_households(evidence.layout, chances, evidence.people, rng))


class HPDFixed(HPD):
    """Learns the tables directly."""

    learning_rate: PositiveFloat = 0.1

    label: ClassVar[str] = "HPD-Fixed"
    seconds_per_release: ClassVar[float] = 2.0


class HPDGen(HPD):
    """Learns a network that maps fixed Gaussian inputs to the tables."""

    learning_rate: PositiveFloat = 1e-4
    width: PositiveInt = 512
    inputs: PositiveInt = 512

    label: ClassVar[str] = "HPD-Gen"
    seconds_per_release: ClassVar[float] = 30.0

    def network(self) -> Network:
        return Network(self.inputs, self.width)
