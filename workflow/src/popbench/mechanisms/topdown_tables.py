"""The statistics office's method: whole tables, least squares, then integers from the top down."""

from typing import ClassVar

from popbench.data.schema import Query
from popbench.errors import PopbenchError
from popbench.mechanisms.engine.presets import Preset
from popbench.queries.tables import Table
from popbench.queries.tallies import loose_queries
from popbench.queries.workload import Workload


class TopDownTables(Preset):
    """The engine without a prior."""

    label: ClassVar[str] = "TopDown (tables)"
    measures_only_counts: ClassVar[bool] = True
    needs_tables: ClassVar[bool] = True
    seconds_per_release: ClassVar[float] = 5.0

    def to_measure(self, workload: Workload) -> tuple[list[Table], list[Query]]:
        """A query that is in no table is a table of one cell."""
        if not workload.tables:
            raise PopbenchError(
                "topdown_tables measures whole tables, and this workload has none. List them "
                "under `tables:` in the workload, or use topdown_zcdp for single queries."
            )
        loose = (
            Table(workload.describe(i), (), workload.queries[i]) for i in loose_queries(workload)
        )
        return [*workload.tables, *loose], []
