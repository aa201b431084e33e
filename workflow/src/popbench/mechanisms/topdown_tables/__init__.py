"""The statistics office's method: whole tables, least squares, then integers from the top down."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field, PositiveFloat

from popbench import limits
from popbench.data.population import Population
from popbench.data.schema import Schema
from popbench.errors import PopbenchError
from popbench.mechanisms.base import Mechanism
from popbench.mechanisms.topdown_tables.design import design_for
from popbench.mechanisms.topdown_tables.least_squares import Estimate, least_squares
from popbench.mechanisms.topdown_tables.measuring import measure
from popbench.mechanisms.topdown_tables.planning import plan_shares
from popbench.mechanisms.topdown_tables.tallies import tables_for
from popbench.privacy.ledger import Ledger
from popbench.queries.workload import Workload

if TYPE_CHECKING:
    from popbench.mechanisms.topdown_tables.output import ReleasedTables

MOST_TABLES = 200
MOST_CELLS = 100_000  # in one table
MOST_COUNTS = 50_000_000  # cells × regions


class TopDownTables(Mechanism):
    # How much each level's mean error counts, from the root to the leaves.
    level_weights: list[PositiveFloat] | None = Field(None, min_length=1)

    label: ClassVar[str] = "TopDown (tables)"
    needs_tables: ClassVar[bool] = True
    gives_margins: ClassVar[bool] = True
    keeps_constraints: ClassVar[bool] = True
    seconds_per_release: ClassVar[float] = 3.0

    def check_limits(self, schema: Schema, workload: Workload | None) -> None:
        n_levels = schema.hierarchy.n_levels
        if self.level_weights and len(self.level_weights) != n_levels:
            raise PopbenchError(
                f"level_weights has {len(self.level_weights)} weights, but the hierarchy has "
                f"{n_levels} levels, the root included. Give one weight for each."
            )
        if workload is None:
            return
        if not workload.tables:
            raise PopbenchError(
                "topdown_tables measures whole tables, and this workload has none. List them "
                "under `tables:` in the workload, or use topdown_zcdp for single queries."
            )
        tables = tables_for(workload)
        what = "Tables for topdown_tables, where a query outside the tables counts as one"
        fix = "Choose a workload of tables with --workload, or publish fewer."
        limits.check(what, len(tables), MOST_TABLES, fix)
        largest = max(tables, key=lambda table: table.size)
        what = f"Cells in the table '{largest.name}' for topdown_tables"
        limits.check(what, largest.size, MOST_CELLS, "Use wider groups.")
        counts = sum(table.size for table in tables) * schema.hierarchy.n_nodes
        fix = "Use fewer tables or wider groups, or drop the finest level of the hierarchy."
        limits.check("Cells × regions for topdown_tables", counts, MOST_COUNTS, fix)

    def run(
        self, population: Population, workload: Workload, ledger: Ledger, rng: np.random.Generator
    ) -> "ReleasedTables":
        return self._released(self._estimate(population, workload, ledger), rng)

    def run_with_margins(
        self, population: Population, workload: Workload, ledger: Ledger, rng: np.random.Generator
    ) -> "ReleasedTables":
        from popbench.mechanisms.topdown_tables.intervals import TableMargins

        estimate = self._estimate(population, workload, ledger)
        released = self._released(estimate, rng)
        released.margins = TableMargins(estimate, released.counts, released.finder)
        return released

    def _estimate(self, population: Population, workload: Workload, ledger: Ledger) -> Estimate:
        key = f"topdown_tables {self.level_weights}"
        if key not in workload.cache or workload.cache[key][0].schema != population.schema:
            self.check_limits(population.schema, workload)
            design = design_for(population.schema, tables_for(workload))
            workload.cache[key] = design, plan_shares(design, self.level_weights)
        design, shares = workload.cache[key]
        return least_squares(design, measure(population, design, shares * ledger.remaining, ledger))

    def _released(self, estimate: Estimate, rng: np.random.Generator) -> "ReleasedTables":
        # These need numba, which a dry run should not wait for.
        from popbench.mechanisms.topdown_tables.integers import whole_counts
        from popbench.mechanisms.topdown_tables.non_negative import non_negative
        from popbench.mechanisms.topdown_tables.output import ReleasedTables

        return ReleasedTables(whole_counts(estimate.design, non_negative(estimate, rng), rng))
