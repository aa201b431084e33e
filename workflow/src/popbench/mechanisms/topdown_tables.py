"""The statistics office's method: whole tables, least squares, then integers from the top down."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from popbench.data.schema import Query
from popbench.errors import PopbenchError
from popbench.mechanisms.engine.design import Design
from popbench.mechanisms.engine.planning import Sensitivity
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

    def shares(
        self, design: Design, cuts: Sequence[int], sensitivity: Sensitivity | None
    ) -> np.ndarray:
        """The levels are matched from the finest.

        The tables that are sums of no other stand for the full table, and the largest of the rest
        for Hispanic origin by race.
        """
        tallies, shares = design.tallies, np.zeros((len(design.tallies) + 1, len(design.ranks)))
        published = [i for i in range(design.n_published) if tallies[i].size > 1]
        for depth in range(len(design.ranks)):
            level, total, of_race = _PRODUCTION[
                max(depth - design.regions.n_levels, -len(_PRODUCTION))
            ]
            here = [index for index in published if depth <= tallies[index].depth]
            full = [index for index in here if index in design.finest or not design.complete]
            race = sorted({*here} - {*full}, key=lambda index: tallies[index].size)[-1:] or full
            shares[full, depth] += level * (1 - total - of_race) / max(len(full), 1)
            shares[race, depth] += level * of_race / max(len(race), 1)
            if design.free(depth).start == 0:
                shares[design.n_published, depth] = level * (total if full else 1)
        return shares / (shares.sum() or 1)
