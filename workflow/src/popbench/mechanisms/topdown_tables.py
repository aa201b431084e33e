"""The statistics office's method: whole tables, least squares, then integers from the top down."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from popbench.data.schema import Query, Schema
from popbench.errors import PopbenchError
from popbench.mechanisms.engine.design import Design
from popbench.mechanisms.engine.presets import Preset
from popbench.queries.derivation import follows_from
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


# The 2020 Census's production settings for the person table, from the nation to the block. Each
# level has its share of ρ, and of that the parts for the total and for Hispanic origin by race.
# The full table takes the rest, with the few percent that the Census spread over other margins.
_PRODUCTION = np.array(
    [
        (0.025, 0.00, 0.03),
        (0.351, 0.92, 0.00),
        (0.109, 0.76, 0.01),
        (0.168, 0.38, 0.47),
        (0.306, 0.42, 0.26),
        (0.040, 0.00, 0.01),
    ]
)


class CensusShares(TopDownTables):
    """The same estimator with the Census's shares of the budget, in place of planned ones.

    What the Census spent on a level that is absent, or on a total that is exact, is shared out.
    """

    label: ClassVar[str] = "TopDown (Census's shares)"
    measures_only_counts: ClassVar[bool] = True
    measures_areas: ClassVar[bool] = False

    def check_limits(self, schema: Schema, workload: Workload | None) -> None:
        super().check_limits(schema, workload)
        tables = sorted(self.to_measure(workload)[0], key=lambda t: t.size) if workload else []
        last = schema.hierarchy.n_levels - 1
        is_fit = all(
            t.finest(schema) == last and follows_from(schema, t, tables[-1]) for t in tables
        )
        if last >= len(_PRODUCTION) or not is_fit:
            raise PopbenchError(
                "topdown_census has shares for at most five levels below the root, and needs one "
                "table that all the others are sums of, with no `down_to`. Use topdown_tables."
            )

    def shares(self, design: Design, cuts: Sequence[int] = ()) -> np.ndarray:
        """The levels are matched from the finest. The second largest table stands for race."""
        (full,), n_levels = design.finest, design.regions.n_levels
        by_size = sorted(range(design.n_published), key=lambda i: design.tallies[i].size)
        race = [full, *(i for i in by_size if i != full and design.tallies[i].size > 1)][-1]
        level, total, of_race = _PRODUCTION[-n_levels:].T
        is_unknown = [design.free(depth).start == 0 for depth in range(n_levels)]
        shares = np.zeros((len(design.tallies) + 1, n_levels))
        shares[design.n_published] = level * total * is_unknown
        shares[race] += level * of_race
        shares[full] += level * (1 - total - of_race)
        return shares / shares.sum()
