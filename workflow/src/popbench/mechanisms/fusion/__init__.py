"""One set of records that answers known and unknown queries. See docs/fusion.md."""

from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from popbench import limits
from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.mechanisms.base import Mechanism, Output, SyntheticRecords
from popbench.mechanisms.fusion.design import MOST_COUNTS, MOST_VALUES, NEVER_MERGED, Design
from popbench.privacy.ledger import Ledger
from popbench.queries.workload import Workload


class Fusion(Mechanism):
    components: PositiveInt = Design.components
    fits: PositiveInt = Design.fits
    steps: PositiveInt = Design.steps
    probes: PositiveInt = Design.probes

    label: ClassVar[str] = "Fusion"
    gives_margins: ClassVar[bool] = True
    keeps_constraints: ClassVar[bool] = True
    uses_prior: ClassVar[bool] = True
    seconds_per_release: ClassVar[float] = 20.0

    def design(self) -> Design:
        return Design(**self.model_dump())

    def check_limits(self, schema: Schema, workload: Workload | None) -> None:
        values = sum(min(size, NEVER_MERGED) for size in schema.sizes)
        what = f"Values of all features, counting at most {NEVER_MERGED} for each, for fusion"
        limits.check(what, values, MOST_VALUES, "Use wider bins or fewer features, or use mst.")

    def check_margins(self, workload: Workload) -> None:
        from popbench.mechanisms.fusion.counts.tracking import track

        tracked = track(workload, 1, np.random.default_rng(0)).workload
        counts = len(tracked) * workload.schema.hierarchy.n_nodes
        fix = "Use fewer tables or wider groups, drop the finest level, or drop --margins."
        limits.check("Counts × regions, for fusion's margins of error", counts, MOST_COUNTS, fix)

    def run(
        self, population: Population, workload: Workload, ledger: Ledger, rng: np.random.Generator
    ) -> Output:
        from popbench.mechanisms.fusion.stages import estimate, make_records

        found = estimate(population, workload, ledger, rng, self.design())
        return SyntheticRecords(make_records(found, self.design(), rng))

    def run_with_margins(
        self, population: Population, workload: Workload, ledger: Ledger, rng: np.random.Generator
    ) -> Output:
        from popbench.mechanisms.fusion.margins import FusionMargins
        from popbench.mechanisms.fusion.stages import estimate, make_records

        found = estimate(population, workload, ledger, rng, self.design(), check=True)
        assert found.checked is not None
        output = SyntheticRecords(records := make_records(found, self.design(), rng))
        output.margins = FusionMargins.of(records, found.tracked, found.settled, found.checked)
        return output
