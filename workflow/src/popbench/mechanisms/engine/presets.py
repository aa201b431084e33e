"""What `topdown_tables` and `fusion` share: one objective, one plan and the same limits."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveFloat

from popbench import limits
from popbench.data.population import Population
from popbench.data.schema import Query, Schema
from popbench.errors import PopbenchError
from popbench.mechanisms.base import Mechanism, Output
from popbench.mechanisms.engine.design import Design
from popbench.mechanisms.engine.model.settings import Settings
from popbench.mechanisms.engine.parts import MOST_COUNTS
from popbench.mechanisms.engine.planning import Allocation, Sensitivity, allocate, plan_shares
from popbench.privacy.ledger import Ledger
from popbench.queries.tables import Table
from popbench.queries.workload import Workload

MOST_TABLES = 1000
MOST_CELLS = 100_000  # in one table
# A table of the population alone counts as this share of all rows. As one row among thousands,
# most of them empty, it would get next to no budget.
_SHARE_OF_THE_TOTAL = 1 / 8


class Preset(Mechanism):
    # How much each level's mean error counts, from the root to the leaves.
    level_weights: list[PositiveFloat] | None = Field(None, min_length=1)

    gives_margins: ClassVar[bool] = True
    keeps_constraints: ClassVar[bool] = True
    reads_counts: ClassVar[bool] = True
    measures_areas: ClassVar[bool] = True  # if not, declared areas are only summed

    @abstractmethod
    def to_measure(self, workload: Workload) -> tuple[list[Table], list[Query]]:
        """The tables, and the loose queries."""

    def settings(self) -> Settings | None:
        """The prior's, if there is one."""
        return None

    def shares(
        self, design: Design, cuts: Sequence[int], sensitivity: Sensitivity | None
    ) -> np.ndarray:
        """Of the budget, by tally and level."""
        return plan_shares(design, self.level_weights, cuts, sensitivity)

    def allocation(
        self,
        workload: Workload,
        sensitivity: Sensitivity | None = None,
        cuts: Sequence[int] = (),
        most_shared: int | None = None,
    ) -> Allocation:
        """The plan. For a release in parts, `cuts` are the depths between them."""
        tables, loose = self.to_measure(workload)
        rows = sum(math.prod(table.row_shape) for table in workload.tables)
        for index, table in enumerate(tables):
            if table in workload.tables and not table.partition:
                priority = table.priority * max(rows * _SHARE_OF_THE_TOTAL, 1)
                tables[index] = replace(table, priority=priority)
        design = Design.of(workload.schema.only_inhabited, tables, loose, most_shared)
        return allocate(design, self.shares(design, cuts, sensitivity), self.measures_areas)

    def check_limits(self, schema: Schema, workload: Workload | None) -> None:
        n_levels = schema.hierarchy.n_levels
        if self.level_weights and len(self.level_weights) != n_levels:
            raise PopbenchError(
                f"level_weights has {len(self.level_weights)} weights, but the hierarchy has "
                f"{n_levels} levels, the root included. Give one weight for each."
            )
        if workload is None:
            return
        tables = self.to_measure(workload)[0]
        fix = "Choose a workload of tables with --workload, or publish fewer."
        limits.check(f"Tables that {self.label} would measure", len(tables), MOST_TABLES, fix)
        largest = max(tables, key=lambda table: table.size)
        what = f"Cells in the table '{largest.name}' for {self.label}"
        limits.check(what, largest.size, MOST_CELLS, "Use wider groups.")
        counts = sum(table.size * table.n_nodes(schema) for table in tables)
        fix = (
            "Use fewer tables or wider groups, or stop large tables higher up with `down_to`. Or "
            "add a table of all the features and use `popbench release --format parquet`, which "
            "splits the work."
        )
        limits.check(f"Cells × regions for {self.label}", counts, MOST_COUNTS, fix)

    def run(
        self, population: Population, workload: Workload, ledger: Ledger, rng: np.random.Generator
    ) -> Output:
        return self._release(population, workload, ledger, rng, margins=False)

    def run_with_margins(
        self, population: Population, workload: Workload, ledger: Ledger, rng: np.random.Generator
    ) -> Output:
        return self._release(population, workload, ledger, rng, margins=True)

    def _release(
        self,
        population: Population,
        workload: Workload,
        ledger: Ledger,
        rng: np.random.Generator,
        margins: bool,
    ) -> Output:
        # This needs numba, which a dry run should not wait for.
        from popbench.mechanisms.engine import stages
        from popbench.mechanisms.engine.households import stages as in_households

        schema, unit, settings = population.schema, ledger.budget.unit, self.settings()
        key = f"plan of {self.label}, {self!r}, {unit}"
        if key not in workload.cache or workload.cache[key][0] != schema:
            self.check_limits(schema, workload)
            asked = replace(workload, schema=schema)
            workload.cache[key] = (
                schema,
                (
                    in_households.HouseholdPlan.of(asked, self.allocation, unit, bool(settings))
                    if schema.households
                    else self.allocation(asked)
                ),
            )
        release = in_households.release if schema.households else stages.release
        return release(population, workload.cache[key][1], settings, margins, ledger, rng)
