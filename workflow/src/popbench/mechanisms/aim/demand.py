"""What a workload asks of AIM, as sets of columns and how much each matters."""

import math
from collections import defaultdict

from popbench.mechanisms.graphical.marginals import Clique
from popbench.queries.workload import Workload

MOST_COLUMNS = 5  # in a marginal that AIM measures


def demand(workload: Workload) -> dict[Clique, float]:
    """A query counts once, and a table by its priority.

    AIM scores whole marginals in L1, which is already the sum of a table's cells' errors.
    """
    region = workload.schema.region_column
    asked: dict[Clique, float] = defaultdict(float)
    for table in workload.tables:
        features = sorted({*(axis.feature for axis in table.axes), *dict(table.universe)})
        asked[(*features, *[region] * (table.depth != 0 or not features))] += table.priority
    in_tables = {row for table in workload.tables for row in (*table.cells, *table.rows)}
    for query in workload.queries:
        if query not in in_tables:
            cells = math.prod(workload.schema.sizes[f] for f, _ in query) if in_tables else 1
            asked[(*dict(query), region)] += 1 / cells
    return asked or {(feature, region): 1.0 for feature in range(region)}
