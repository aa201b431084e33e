"""How large a release will be, from public facts alone."""

import math

from popbench import limits
from popbench.queries.workload import Workload

# Bytes, as measured on census blocks.
_IN_CSV, _FOR_MARGINS_IN_CSV, _IN_PARQUET, _MEASURED = 8, 6, 3, 0.7


def expected_size(workload: Workload, is_parquet: bool, margins: bool, is_measured: bool) -> str:
    """A sentence. In Parquet, a region is taken to fill the square root of a table's rows."""
    schema, regions = workload.schema, workload.schema.hierarchy
    path = sum(len(code) + 1 for code in regions.path(regions.n_levels - 1, 0))
    each = path + _IN_CSV + _FOR_MARGINS_IN_CSV * margins
    rows, size = 0, 0.0
    for table in workload.tables:
        n_rows, n_nodes = math.prod(table.shown.row_shape), table.n_nodes(schema)
        labels = sum(sum(map(len, a.labels)) / len(a.labels) + 1 for a in table.shown.axes)
        n_areas = sum(len(g.names) for g in schema.areas) * (n_nodes == regions.n_nodes)
        fix = "Declare fewer `areas`; `popbench query --areas` sums them for one table at a time."
        limits.check(f"Rows × areas in '{table.name}'", n_rows * n_areas, limits.ROWS, fix)
        rows += n_rows * (n_nodes + n_areas)
        size += n_rows * n_areas * (each + labels) + is_measured * _MEASURED * table.size * n_nodes
        if is_parquet:
            size += math.sqrt(n_rows) * n_nodes * _IN_PARQUET * (1 + margins)
        else:
            size += n_rows * n_nodes * (each + labels)
    if not is_parquet:
        described = sum(map(len, map(workload.describe, range(min(len(workload), 100)))))
        answers = sum(regions.level(depth).stop for depth in workload.depths.tolist())
        size += answers * (each + described / min(len(workload), 100))
        rows += answers
    amount = f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{math.ceil(size / 1e6):,} MB"
    if is_parquet:
        return (
            f"The tables have {rows:,} rows. Without their zeros, expect about {amount} of files."
        )
    advice = " `--format parquet` leaves out the zeros." if size >= 1e8 else ""
    return f"Expect up to {rows:,} rows of counts, about {amount}, beside any records.{advice}"
