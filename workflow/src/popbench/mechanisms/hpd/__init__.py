"""Hierarchical product distributions (Liu and Wu 2022), with real households."""

import math
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from popbench import limits
from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.mechanisms.base import Mechanism, SyntheticRecords
from popbench.mechanisms.hpd.settings import Network, Settings
from popbench.privacy.ledger import Ledger
from popbench.queries.workload import Workload

_MOST_PARAMETERS = 200_000_000  # about 6 GB while it trains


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

    def check_limits(self, schema: Schema, workload: Workload | None) -> None:
        network = self.network()
        width = max(self.components, network.inputs + 2 * network.width if network else 0)
        fix = "Lower `components`, or drop the finest level of the hierarchy."
        limits.check("HPD's parameters", sum(schema.column_sizes) * width, _MOST_PARAMETERS, fix)
        if schema.households:
            from popbench.mechanisms.hpd import with_heads

            with_heads.check_limits(schema, self.settings())
        elif self.measure == "table" and workload:
            cells = max(math.prod(schema.sizes[f] for f in fs) for fs in workload.feature_sets)
            limits.check(
                "Cells × regions in a table that HPD may measure",
                cells * schema.hierarchy.n_leaves,
                limits.MODEL_CELLS,
                "Set `measure: cell`, or ask about fewer features at once.",
            )

    def run(
        self, population: Population, workload: Workload, ledger: Ledger, rng: np.random.Generator
    ) -> SyntheticRecords:
        from popbench.mechanisms.hpd import with_heads
        from popbench.mechanisms.hpd.households import sample_households
        from popbench.mechanisms.hpd.rounds import train

        if population.schema.households:
            fitted = with_heads.train(population, workload, ledger, rng, self.settings())
            return SyntheticRecords(with_heads.sample_households(*fitted, rng))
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
