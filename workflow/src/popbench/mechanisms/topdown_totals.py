"""Bring TopDown's separate answers into line with totals that are published exactly."""

import numpy as np

from popbench.mechanisms.consistency.families import whole_table
from popbench.mechanisms.consistency.levels import Levels
from popbench.mechanisms.topdown_tables.tallies import Tally
from popbench.queries.tables import Table
from popbench.queries.workload import Workload


def meet_totals(
    answers: np.ndarray,
    workload: Workload,
    levels: Levels,
    exact: list[np.ndarray],
    rng: np.random.Generator,
) -> None:
    """Make each table's cells, and those outside its universe, sum to the exact populations.

    Any other query is a table of one cell. A cell that an earlier table has
    settled stays as it is, unless the totals could then not be met.
    """
    settled = np.zeros(len(workload), dtype=bool)
    everyone, known = levels.joined(exact), np.concatenate(levels.nodes[: len(exact)])
    cells_of_tables = {cell for table in workload.tables for cell in table.cells}
    loose = [Table("", (), query) for query in workload.queries if query not in cells_of_tables]
    for table in (*workload.tables, *loose):
        tally = Tally(workload.schema, table)
        cells = workload.cells_of(table)[tally.cells]
        free = cells[~settled[cells]]
        left = everyone - answers[cells[settled[cells]]].sum(axis=0)
        nowhere_to_put = not (len(free) or tally.has_outside) and left[known].any()
        if left[known].min() < 0 or nowhere_to_put:
            free, left = cells, everyone
        settled[cells] = True
        outside = np.zeros((1, levels.n_nodes), dtype=np.int64)
        outside[0, known] = (left - answers[free].sum(axis=0))[known]
        if not len(free) or (outside.min() >= 0 and (tally.has_outside or not outside.any())):
            continue
        slots = np.vstack([answers[free], outside[: int(tally.has_outside)]])
        targets, totals = levels.split(slots), levels.split(left)[: len(exact)]
        answers[free] = levels.joined(whole_table(targets, totals, levels, rng))[: len(free)]
