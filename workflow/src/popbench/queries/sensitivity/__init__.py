"""How many of a workload's queries one record can satisfy."""

from collections import Counter
from dataclasses import dataclass

from popbench.queries.sensitivity.structure import covered, most_cells
from popbench.queries.workload import Workload

# Counted in steps of the search, about a nanosecond each, so that every machine gets one answer.
WORK_LIMIT = 16_000_000_000


@dataclass(frozen=True)
class Sensitivity:
    bound: int  # proven: no possible record satisfies more queries
    attained: int  # some record satisfies this many
    loose: int  # the bound that treats each feature set or table on its own


def workload_sensitivity(workload: Workload) -> Sensitivity:
    if "sensitivity" not in workload.cache:
        workload.cache["sensitivity"] = prove_sensitivity(workload)
    return workload.cache["sensitivity"]


def prove_sensitivity(workload: Workload, work_limit: int = WORK_LIMIT) -> Sensitivity:
    """Less work can only leave the bound less tight; it is always a proof."""
    if workload.tables:
        return _with_tables(workload, work_limit)
    everyone = workload.queries.count(())
    if everyone == len(workload):
        return Sensitivity(everyone, everyone, everyone)
    from popbench.queries.sensitivity.russian_dolls import bracket

    bound, attained, loose = bracket(workload, work_limit)
    return Sensitivity(everyone + bound, everyone + attained, everyone + loose)


def _with_tables(workload: Workload, work_limit: int) -> Sensitivity:
    """Tables need no search. Only the queries beside them are searched, and the bounds add."""
    schema, tables = workload.schema, workload.tables
    bound, attained = most_cells(schema, tables)
    cells = Counter({cell for table in tables for cell in table.cells})
    others = tuple((Counter(workload.queries) - cells).elements())
    rest = prove_sensitivity(Workload(schema, others), work_limit)
    # Everyone is in a table without a universe, and tables on other features share no cell.
    sure = {frozenset(table.partition) for table in tables if not covered(schema, table)}
    attained = max(attained, rest.attained + len(sure))
    return Sensitivity(bound + rest.bound, attained, len(tables) + rest.loose)
