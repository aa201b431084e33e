"""What a release's measurements say of a table: estimates, sums over areas, shares and changes."""

import numpy as np

from popbench.data.schema import Geography
from popbench.errors import PopbenchError
from popbench.mechanisms.engine.intervals import REACH, bounds, share_interval
from popbench.mechanisms.threads import one_thread
from popbench.queries.sensitivity.structure import covered
from popbench.queries.tables import Table
from popbench.queries.workload import Workload
from popbench.release.contents import Contents, Figures, TableCounts

_TO_THE_LEAVES = "Areas are sums of the finest regions, so ask for a table that reaches those."


def counts_in(
    areas: Geography, contents: Contents, counts: TableCounts, margins: bool
) -> TableCounts:
    """With areas in place of nodes. Their intervals allow for errors that cancel."""
    schema, table = contents.schema, counts.table
    if counts.n_nodes < schema.hierarchy.n_nodes:
        raise PopbenchError(f"'{table.name}' stops above the finest regions. {_TO_THE_LEAVES}")
    cells = (areas.members @ counts.cells[:, -schema.hierarchy.n_leaves :].T).T
    summed = TableCounts(schema, table, cells)
    if not margins or (found := _parts(contents, table, areas)) is None:
        return summed
    interval = bounds(found[0][0], found[1][0], summed.columns()["count"])
    return TableCounts(schema, table, cells, interval)


def unbiased_table(contents: Contents, table: Table, areas: Geography | None = None) -> Figures:
    """Down to the last level where the measurements give every count."""
    if table.summary:
        raise PopbenchError(
            f"'{table.name}' has a mean or a median, which has no unbiased estimate. Ask for a "
            "table of counts."
        )
    estimates, errors = _estimates(contents, table, areas)
    figures = {"estimate": estimates.round(3) + 0.0, "std_error": errors.round(3)}
    return Figures(contents.schema, table, figures)


def shares(
    contents: Contents, counts: TableCounts | Figures, areas: Geography | None
) -> dict[str, np.ndarray]:
    """Each count over its table's total in that place. It is blank where that is not positive."""
    table, shown = counts.table.shown, next(iter(counts.columns().values()))
    totals = table.without_margins(shown).sum(axis=0)
    share = np.clip(shown / np.where(totals > 0, totals, np.nan), 0, 1)
    low = high = np.full(shown.shape, np.nan)
    if (found := _parts(contents, table, areas)) is not None:
        low, high = (end[:, : counts.n_nodes] for end in share_interval(*found))
        low, high = np.where(share < low, share, low), np.where(share > high, share, high)
    return {"share": share.round(6), "share_low": low.round(6), "share_high": high.round(6)}


def changes(
    now: tuple[Contents, Table],
    before: tuple[Contents, Table],
    places: int,
    areas: Geography | None,
) -> dict[str, np.ndarray]:
    """The two releases have independent noise, so their variances add."""
    regions = [contents.schema.hierarchy for contents, _ in (now, before)]
    if regions[0] != regions[1] or now[1].shown.row_labels != before[1].shown.row_labels:
        what = "regions" if regions[0] != regions[1] else f"rows of '{now[1].name}'"
        raise PopbenchError(
            f"The two releases have different {what}, so there is no change to give. They need "
            "the same ones, in the same order."
        )
    both = np.full((2, 2, len(now[1].shown.rows), places), np.nan)
    for own, (contents, table) in zip(both, (now, before), strict=True):
        found = np.array(_estimates(contents, table.shown, areas))[..., :places]
        own[..., : found.shape[-1]] = found
    change, reach = both[0, 0] - both[1, 0], REACH * np.hypot(*both[:, 1])
    ends = {"change": change, "change_low": change - reach, "change_high": change + reach}
    return {name: values.round(1) + 0.0 for name, values in ends.items()}


def _parts(
    contents: Contents, table: Table, areas: Geography | None
) -> tuple[np.ndarray, np.ndarray] | None:
    if contents.measured is None:
        return None
    whole, members = covered(contents.schema, table.shown), areas.members if areas else None
    with one_thread():
        return contents.measured.parts_of(whole, table.shown.rows, members)


def _estimates(contents: Contents, table: Table, areas: Geography | None) -> tuple[np.ndarray, ...]:
    """(rows, places) estimates and standard errors, or a refusal that says why there are none."""
    schema, hierarchy = contents.schema, contents.schema.hierarchy
    if contents.measured is None:
        raise PopbenchError(
            "The release keeps no noisy measurements, so it has no unbiased estimates and no "
            "changes. Releases by fusion and topdown_tables keep them from format version 2 on, "
            "unless their counts are weighted."
        )
    if areas and (parts := _parts(contents, table, areas)) is not None:
        return parts[0][0], np.sqrt(parts[1][0])
    with one_thread():
        found = contents.measured.unbiased(Workload(schema, table.rows))
    unknown = np.flatnonzero(np.isnan(found[0]).any(axis=0))
    depth = min([table.finest(schema) + 1, *hierarchy.depths[unknown[:1]]]) - 1
    if depth < 0:
        raise PopbenchError(
            f"'{table.name}' has no unbiased estimate, since it is not a sum of cells of one table "
            f"that was measured. The release holds {contents.table_names}. Ask for part of one of "
            "those. Fusion keeps single queries only with --margins."
        )
    if areas:
        raise PopbenchError(f"No measured table gives '{table.name}' for areas. {_TO_THE_LEAVES}")
    return tuple(each[:, : hierarchy.level(depth).stop] for each in found)
