"""One set of records that answers known and unknown queries: the engine, with a prior."""

from typing import ClassVar

from pydantic import PositiveInt

from popbench import limits
from popbench.data.rules import rules_of
from popbench.data.schema import Query, Schema
from popbench.mechanisms.engine.model.settings import NEVER_MERGED, Settings
from popbench.mechanisms.engine.parts import MOST_COUNTS
from popbench.mechanisms.engine.planning import typical_overlap
from popbench.mechanisms.engine.presets import MOST_CELLS, Preset
from popbench.queries.derivation import tables_among
from popbench.queries.tables import Table
from popbench.queries.tallies import loose_queries
from popbench.queries.workload import Workload

MOST_VALUES = 3_000
_TOTAL_PRIORITY = 7  # the plan does not know that the model makes the other errors smaller
_MOST_LOOSE = 100_000


class Fusion(Preset):
    components: PositiveInt = Settings.components
    fits: PositiveInt = Settings.fits
    steps: PositiveInt = Settings.steps
    probes: PositiveInt = Settings.probes

    label: ClassVar[str] = "Fusion"
    uses_prior: ClassVar[bool] = True
    seconds_per_release: ClassVar[float] = 20.0

    def settings(self) -> Settings:
        return Settings(self.components, self.fits, self.steps, self.probes)

    def to_measure(self, workload: Workload) -> tuple[list[Table], list[Query]]:
        """Records need every region's population, which a table of one cell then asks for."""
        schema, tables = workload.schema, list(workload.tables)
        plain = [schema.plainest(workload.queries[i]) for i in loose_queries(workload)]
        if whole := _as_few_tables(schema, plain):
            tables, plain = tables + whole, []
        rules = rules_of(schema)
        loose = [query for query in dict.fromkeys(plain) if query and rules.allows(query)]
        loose = loose[:: len(loose) // _MOST_LOOSE + 1]
        if loose:
            # An error in the population spreads to every query, by the share that satisfies it.
            overlap = typical_overlap(Workload(schema, tuple(loose)))
            tables.append(Table("total", (), priority=_TOTAL_PRIORITY * overlap))
        elif all(table.finest(schema) < schema.hierarchy.n_levels - 1 for table in tables):
            tables.append(Table("total", (), priority=1 / (1 + sum(t.size for t in tables))))
        return tables, loose

    def check_limits(self, schema: Schema, workload: Workload | None) -> None:
        values = sum(min(size, NEVER_MERGED) for size in schema.sizes)
        what = f"Values of all features, counting at most {NEVER_MERGED} for each, for fusion"
        limits.check(what, values, MOST_VALUES, "Use wider bins or fewer features, or use mst.")
        super().check_limits(schema, workload)


def _as_few_tables(schema: Schema, queries: list[Query]) -> list[Table]:
    """The whole tables that the queries make up, if they all do and those are few.

    A sketch gains nothing then, and tables give unbiased estimates.
    """
    tables = tables_among(schema, queries)
    cells = sum(table.size for table in tables)
    fits = cells <= min(MOST_CELLS, MOST_COUNTS // 2 // schema.hierarchy.n_nodes)
    return (
        tables if fits and cells == len(set(queries)) and len(tables) <= len(schema.sizes) else []
    )
